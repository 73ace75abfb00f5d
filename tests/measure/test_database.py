"""compile_commands.json as the source of a file's compiler and flags."""

import json
from pathlib import Path

import pytest
from support.programs import need

from loopwright.ir.errors import LoopwrightError
from loopwright.measure.units import from_home
from loopwright.tuning import explain
from loopwright.tuning.setup import settle

KERNEL = '#include "k.h"\nvoid f(REAL *a) { for (int i = 0; i < N; i++) a[i] += 1; }\n'


def lay_out(entries, folder="build"):
    for name, text in {"k.c": KERNEL, "inc/k.h": "enum { N = 9 };", f"{folder}/compile_commands.json": entries}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text if isinstance(text, str) else json.dumps(text))


def toolchain(path, **given):
    return settle([path], None, **{"threads": 1, "cc": None, "cflags": None, **given}).toolchain.for_file(path)


@pytest.mark.parametrize(("form", "folder"), [("command", "build"), ("arguments", "out")])
def test_a_file_and_its_header_get_the_listed_compiler_and_flags(form, folder, home):
    words = ["ccache", need("clang"), "-DREAL=float", "-I", "../inc", "-MD", "-MF", "k.d", "-o", "k.o", "-c", "../k.c"]
    command = " ".join(words) if form == "command" else words
    lay_out([{"directory": str(home / folder), "file": "../k.c", form: command}], folder)
    for path in ("k.c", "inc/k.h"):
        assert (toolchain(path).family.name, toolchain(path).flags) == ("clang", ("-DREAL=float", "-Iinc"))
    assert f"taken from {folder}/compile_commands.json" in str(explain("k.c").notes)
    assert toolchain("k.c", cflags="-O1").flags == ("-O1",)
    assert toolchain("unlisted.c").flags == ("-O3", "-march=native")


@pytest.mark.parametrize("text", ["[", "{}x", "[1]", '[{"file": "k.c"}]', '[{"directory": ".", "arguments": []}]'])
def test_a_broken_database_is_an_error(text):
    lay_out(text)
    with pytest.raises(LoopwrightError, match=r"build/compile_commands\.json is no valid list"):
        toolchain("k.c")


def test_an_option_is_not_taken_for_a_shorter_one_that_it_starts_with(home):
    own = ["-include-pch", "/usr/k.pch", "-includek.h"]
    assert from_home(own, home, False, []) == ("-include-pch", "/usr/k.pch", "-include", "k.h")

"""Putting the user's paths back where a compiler has seen those of an overlay."""

from __future__ import annotations

import os
import re
from pathlib import Path, PurePath
from typing import Iterator, Mapping, Sequence

from loopwright.deploy.invocation import Role
from loopwright.deploy.launcher.call import Call

# The first versions that have -ffile-prefix-map.
_MAPS_FILES_SINCE = {"gcc": 8, "gfortran": 8, "clang": 10, "cray": 10, "intel": 0}
_TIDYING = re.compile(r"-f(file|macro)-prefix-map=|-ffile-reproducible")


def prefix_maps(call: Call, stand_ins: Mapping[str, str], files: Sequence[str], compiler: str) -> Iterator[str]:
    """The flags for debug information and `__FILE__`. A compiler applies only one map, so each has the user's in it."""
    family, _, version = compiler.rpartition(" ")
    if family not in _MAPS_FILES_SINCE:
        return
    names = {stand_in: spelt for spelt, stand_in in stand_ins.items()}
    if family == "clang" and "" in stand_ins:  # Beside k.c, it finds ./k.h.
        names.update({stand_ins[""]: "./", **{stand_ins[""] + file: file for file in files if os.sep not in file}})
    if family == "clang" and int(version.partition(".")[0]) >= 15 and not any(map(_TIDYING.match, call.flags)):
        yield "-fno-file-reproducible"  # Any map would have it drop the ./ from __FILE__.
    for seen, spelt in names.items():
        in_macros, in_debug = (_mapped(call, kind, spelt) for kind in ("macro", "debug"))
        has_file_maps = int(version.partition(".")[0]) >= _MAPS_FILES_SINCE[family]
        if has_file_maps and in_macros == in_debug:
            yield f"-ffile-prefix-map={seen}={in_debug}"
            continue
        yield f"-fdebug-prefix-map={seen}={in_debug}"
        if has_file_maps and family != "gfortran":
            yield f"-fmacro-prefix-map={seen}={in_macros}"


def restored(messages: bytes, stand_ins: Mapping[str, str]) -> bytes:
    for spelt, stand_in in stand_ins.items():
        messages = messages.replace(os.fsencode(stand_in), os.fsencode(spelt))
    return messages


def mend_dependencies(call: Call, stand_ins: Mapping[str, str], more: Sequence[str]) -> None:
    """Name the real files in what -MD wrote. The first rule gets `more`, each with a rule for when it is gone."""
    escaped = {_for_make(spelt): _for_make(stand_in) for spelt, stand_in in stand_ins.items()}
    # In a link, a Makefile's $^ would hand them to the compiler.
    added = [] if call.links else [os.fsencode(_for_make(path)) for path in more if not re.search(r"[:;=%|\n]", path)]
    for path in filter(Path.is_file, map(Path, dependency_files(call))):
        written = path.read_bytes()
        rules = restored(written, escaped)
        if added and (end := re.search(rb"(?<!\\)\n", rules)):
            prerequisites, empty_rules = (b"".join(form % each for each in added) for form in (b" \\\n %s", b"%s:\n"))
            rules = rules[: end.start()] + prerequisites + rules[end.start() :] + empty_rules
        if rules != written:
            path.write_bytes(rules)


def dependency_files(call: Call) -> set[str]:
    options = call.invocation.words(Role.DEPENDENCIES)
    named = [match[1] for match in (re.match(r"-Wp,-M(?:M?D|F),([^,]+)", each) for each in options) if match]
    if named := named or call.invocation.values("-MF")[-1:]:
        return set(named)
    if not {"-MD", "-MMD"} & set(options):
        return set()
    if output := call.invocation.output:
        return {os.path.splitext(output)[0] + ".d"}
    prefixes = ("", "a-") if call.links else ("",)
    return {f"{prefix}{PurePath(source.words[0]).stem}.d" for source in call.sources for prefix in prefixes}


def _mapped(call: Call, kind: str, path: str) -> str:
    for old, _, new in (
        each.partition("=") for each in call.invocation.values("-ffile-prefix-map=", f"-f{kind}-prefix-map=")[::-1]
    ):
        if path.startswith(old):
            return new + path[len(old) :]
    return path


def _for_make(path: str) -> str:
    return re.sub(r"[ \t#]", r"\\\g<0>", path).replace("$", "$$")

"""Asking the user's compiler which lines count, and what macros make of them.

Compilers differ in what their preprocessed output keeps of comments and line breaks. So they are given the file's
directives with numbered lines between them, and each answer is found by its number.
"""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from loopwright.deploy.scratch import scratch_folder
from loopwright.deploy.tokens import BOM
from loopwright.ir.errors import LoopwrightError
from loopwright.source.fortran.lines import Line, Sort, Statement, split_lines, statements
from loopwright.source.fortran.options import Options

_TAG = "lw_probe_"
_PASSED_ON = ("-D", "-U", "-I", "-Wp,", "-fopenmp", "-fopenacc", "-qopenmp", "-mp", "-acc", "-O", "-march", "-ffast")


@dataclass(frozen=True, slots=True)
class Command:
    """A preprocessor directive, as in `#word rest`."""

    line: Line
    word: str
    rest: str


@dataclass(frozen=True, slots=True)
class Preprocessed:
    """`taken` are the commands after which lines are compiled."""

    statements: list[Statement]
    commands: list[Command] = field(default_factory=list)
    taken: frozenset[Line] = frozenset()


def preprocess(lines: Sequence[Line], options: Options) -> Preprocessed:
    items = list(_with_commands(lines))
    commands = [item for item in items if isinstance(item, Command)]
    if not options.preprocessed or not lines:
        if stray := next((command for command in commands if command.word.startswith(("if", "def", "inc"))), None):
            raise LoopwrightError("this file is not preprocessed", stray.line.span, "pass -cpp, as its build does")
        return Preprocessed(list(statements((item for item in items if isinstance(item, Line)), options)))

    origin = lines[0].in_main
    answers = _ask([part for command in commands for part in (command, "")], options, origin) if commands else []
    taken = frozenset(command.line for command, answer in zip(commands, answers, strict=True) if answer is not None)
    active, counts = [], True
    for item in items:
        if isinstance(item, Command):
            counts = item.line in taken
        elif counts:
            active.append(item)
    found = list(statements(active, options))
    code = [statement for statement in found if statement.sort is Sort.CODE]
    if not code:
        return Preprocessed(found)

    position = {line: at for at, line in enumerate(lines)}
    placed: list[tuple[int, Command | str]] = [(position[command.line], command) for command in commands]
    placed += [(position[statement.first], statement.written) for statement in code]
    answers = _ask([item for _, item in sorted(placed, key=lambda pair: pair[0])], options, origin)
    changed = {
        statement: replace(statement, expanded=answer or "continue")
        for statement, answer in zip(code, answers, strict=True)
        if answer is not None and "".join(answer.split()).lower() != statement.text
    }
    return Preprocessed([changed.get(statement, statement) for statement in found], commands, taken)


def _with_commands(lines: Iterable[Line]) -> Iterator[Line | Command]:
    rest = iter(lines)
    for line in rest:
        text = line.text.removeprefix(BOM)
        if not re.match(r"(?! {5}#)\s*#", text):
            yield line
            continue
        while (text.endswith("\\") or text.rfind("/*") > text.rfind("*/")) and (more := next(rest, None)):
            text = text.removesuffix("\\") + more.text
        match = re.match(r"\s*#\s*([a-z]*)(.*)", re.sub(r"/\*.*?\*/", " ", text))
        assert match
        yield Command(line, match[1], match[2].strip())


def _ask(items: Sequence[Command | str], options: Options, origin: Line) -> list[str | None]:
    """What becomes of each text among these commands; None if it is not compiled."""
    probe, count = [], 0
    for item in items:
        if isinstance(item, Command):
            probe.append(f"#{item.word} {item.rest}" if item.word not in ("", "line") else "")
        else:
            probe.append(f"{_TAG}{count} = {item} {_TAG}end")
            count += 1
    flags = [flag for flag in options.flags if flag.startswith(_PASSED_ON)]
    with scratch_folder() as folder:
        path = Path(folder, "probe.F90")
        path.write_bytes("\n".join([*probe, ""]).encode("latin-1"))
        command = [options.compiler, "-E", "-P", f"-I{Path(origin.path).parent}", *flags, str(path)]
        try:
            done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
        except OSError as error:
            raise LoopwrightError(f"cannot run the compiler {options.compiler}: {error.strerror}") from error
    if done.returncode:
        complaints = re.findall(r"(?i)error: *(.*)", done.stderr.decode(errors="replace"))
        raise LoopwrightError(f"{options.compiler} cannot preprocess {origin.path}: {''.join(complaints[:1])}")
    output = split_lines(origin.path, done.stdout.decode("latin-1"))
    joined = ";".join(statement.written for statement in statements(output, replace(options, fixed=False)))
    answers = dict(re.findall(rf"{_TAG}(\d+) *=(.*?){_TAG}end", joined))
    return [answer if (answer := answers.get(str(number))) is None else answer.strip() for number in range(count)]

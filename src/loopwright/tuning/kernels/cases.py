"""The sizes at which a kernel is timed and checked, and the C that calls it at those."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from itertools import cycle
from string import Template

from loopwright.algebra.signature import Argument, Signature
from loopwright.algebra.sizes import Size, described
from loopwright.algebra.tasks import Work
from loopwright.source.matlab.syntax import Role
from loopwright.tuning.errors import UsageError

Case = Mapping[Size, int]
SizeLike = int | str | Sequence[int | str] | Mapping[str, int | Sequence[int]]

USUAL_SIZE, USUAL_WITH_PRODUCTS = 3000, 1000
_LARGEST, _MOST_CASES = 2**31 - 1, 12
# Different sizes get different lengths, which leave remainders of every block, and include none and one.
_SMALL = ((0, 3), (2, 0), (1,), (7, 5, 3), (37, 29, 43, 19), (263, 277, 251, 257))
_ROLES = {Role.IN: "i", Role.OUT: "o", Role.INOUT: "b"}


def timed_cases(work: Work, given: SizeLike) -> list[Case]:
    """`given` holds N for all sizes, and NAME=N or NAME=ROWSxCOLUMNS for those of an operand.

    What is given several times makes as many cases, and what is given once holds in all.
    """
    by_name: dict[str, list[str]] = {}
    for text in _texts(given):
        by_name.setdefault(text.rpartition("=")[0], []).append(text)
    count = max(map(len, by_name.values()), default=1)
    if uneven := [texts for texts in by_name.values() if 1 < len(texts) < count]:
        raise UsageError(f"--size gives {count} cases, but only {', '.join(uneven[0])}", way_out="give one, or all")
    if count > _MOST_CASES:
        raise UsageError(f"--size gives {count} cases, and {_MOST_CASES} are the most")
    cases = [_case(work, [texts[number % len(texts)] for texts in by_name.values()]) for number in range(count)]
    return [case for number, case in enumerate(cases) if case not in cases[:number]]


def _case(work: Work, texts: Sequence[str]) -> Case:
    signature, named, general = work.signature, dict[Size, tuple[int, str]](), set[int]()
    arguments = {each.operand.name: each for each in signature.arguments}
    for text in texts:
        name, _, value = text.rpartition("=")
        lengths = _lengths(text, value)
        if not name and len(lengths) == 1:
            general.update(lengths)
            continue
        if name not in arguments:
            raise UsageError(f"--size {text} names no operand", way_out=f"there are {', '.join(arguments)}")
        for size, length in _by_size(arguments[name], lengths, text):
            earlier, cause = named.setdefault(size, (size.fixed or length, "the file" if size.fixed else text))
            if earlier != length:
                raise UsageError(f"--size {text} gives {length} to a size that {cause} makes {earlier}")
    has_products = any(len(task.extents) > 2 for task in work.tasks)
    rest = general.pop() if general else USUAL_WITH_PRODUCTS if has_products else USUAL_SIZE
    return {size: named[size][0] if size in named else size.fixed or rest for size in signature.extents}


def _texts(given: SizeLike) -> list[str]:
    if isinstance(given, Mapping):
        return [f"{name}={n if isinstance(n, int) else 'x'.join(map(str, n))}" for name, n in given.items()]
    words = [given] if isinstance(given, int | str) else given
    return [part for word in words for part in str(word).replace(" ", "").split(",")]


def _lengths(text: str, value: str) -> list[int]:
    parts = value.lower().split("x")
    lengths = [float(part) if re.fullmatch(r"[0-9]+(\.[0-9]+)?(e[0-9]{1,2})?", part) else 0.0 for part in parts]
    if len(lengths) > 2 or not all(1 <= length <= _LARGEST and length.is_integer() for length in lengths):
        raise UsageError(f"--size takes N, NAME=N or NAME=ROWSxCOLUMNS, each from 1 to {_LARGEST}, not {text!r}")
    return list(map(int, lengths))


def _by_size(argument: Argument, lengths: Sequence[int], text: str) -> list[tuple[Size, int]]:
    """One number is for each axis that is not of length one."""
    shape = argument.operand.shape
    if len(lengths) == 1 and any(shape):
        lengths = [lengths[0] if size else 1 for size in shape]
    pairs = list(zip(shape, cycle(lengths)))
    if any(not size and length != 1 for size, length in pairs):
        raise UsageError(f"--size {text} does not fit {argument.operand.name}, which is {described(shape)}")
    return [(size.root, length) for size, length in pairs if size]


def require_memory(work: Work, case: Case) -> None:
    """While the answers are recorded, a result is held up to three times."""
    results = {each.local for each in work.signature.arguments if each.is_result}
    elements = sum(
        math.prod(case[size.root] for size in array.shape if size) * (3 if name in results else 1)
        for name, array in work.arrays.items()
    )
    needed, there = elements * work.signature.real.size, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > there:
        reason = f"these sizes need {needed / 1e9:.3g} GB, and this machine has {there / 1e9:.3g} GB"
        raise UsageError(reason, way_out="give a smaller --size")


def caller(signature: Signature, timed_cases: Sequence[Case], weights: Sequence[float]) -> str:
    timed = timed_cases[0]
    small = [{size: size.fixed or n for size, n in zip(timed, cycle(lengths))} for lengths in _SMALL]
    cases, arguments = [*(case for case in small if case not in timed_cases), *timed_cases], signature.arguments

    def table(rows: Iterable[Sequence[int]]) -> str:
        return ", ".join("{" + ", ".join(map(str, row or [0])) + "}" for row in rows)

    passed = []
    for number, each in enumerate(arguments):
        passed += [f"loopwright_sizes[loopwright_case][{list(timed).index(size)}]" for size in each.lengths.values()]
        passed.append(f"{'*' if each.is_by_value else ''}loopwright_operands[{number}]")
    return Template(files(__package__).joinpath("caller.c.in").read_text()).substitute(
        prototype=signature.prototype(),
        cases=len(cases),
        weights=", ".join(map(repr, [*[0] * (len(cases) - len(weights)), *weights])),
        roles="".join(_ROLES[each.operand.role] for each in arguments),
        names=", ".join(f'"{each.operand.name}"' for each in arguments),
        size_count=len(timed) or 1,
        sizes=table(list(case.values()) for case in cases),
        operand_count=len(arguments),
        lengths=table([math.prod(case[size] for size in a.lengths.values()) for a in arguments] for case in cases),
        real=signature.real.name,
        call=f"{signature.name}({', '.join(passed)})",
    )

"""Which of the flags that a variant was tuned with a build gets."""

from __future__ import annotations

import re
import shlex
from typing import NamedTuple, Sequence

from loopwright.deploy.compilers import is_native
from loopwright.deploy.variant import Variant

_LEVEL = re.compile(r"-O(\d*|[szg]|fast)")
_CPU = re.compile(r"-(march|mcpu|tp)=.*|-x(Host|[A-Z][A-Z\d._-]+)")
_MACHINE = re.compile(
    rf"{_CPU.pattern}|-m(tune|prefer-vector-width|sve-vector-bits)=.*|-m(no-)?(avx|ss+e|fma|bmi|f16c|popcnt|lzcnt)[\w.-]*"
)
# These leave the meaning of a program, and how it calls others, as they are.
_OPTIMISING = re.compile(
    r"-f(no-)?(unroll-[\w-]+|tree-(loop-|slp-)?vectorize|(slp-)?vectorize|peel-loops|split-loops|prefetch-loop-arrays"
    r"|loop-[\w-]+|ivopts|inline-functions|schedule-insns2?|predictive-commoning|vect-cost-model=.*|align-loops.*)"
    r"|-ffp-contract=off"
)
_LOOSE = re.compile(
    r"-Ofast|-fast|-f(fast-math|unsafe-math-optimizations|associative-math|reciprocal-math|finite-math-only"
    r"|no-signed-zeros|no-math-errno|no-trapping-math|cx-limited-range|fp-model=(fast|aggressive))"
)
_DEBUGGING = re.compile(r"-O[0g]|-fsanitize=.*|--coverage|-ftest-coverage")


class Added(NamedTuple):
    """The flags that go `before` the build's own, which thus win, and those that go `after`."""

    before: Sequence[str] = ()
    after: Sequence[str] = ()
    dropped: Sequence[str] = ()
    notes: Sequence[str] = ()


def added_flags(variants: Sequence[Variant], own: Sequence[str], family: str, elsewhere: bool) -> Added:
    """`elsewhere`: the program is built for another machine than this one."""
    if not variants or _is_for_debugging(own):
        return Added()
    variant, notes = variants[0], []
    tuned = _tuned_flags(variant)
    if any(_generating(_tuned_flags(other)) != _generating(tuned) for other in variants):
        notes.append(f"its variants were tuned with different flags; it gets those of region {variant.key.label}")
    if loose := [flag for flag in tuned if _LOOSE.fullmatch(flag) and flag not in own and "-Ofast" not in own]:
        notes.append(f"{' '.join(loose)} was on for tuning, but can change results and is not added")

    is_akin = variant.key.platform.family == family
    machine, dropped = list(filter(_MACHINE.fullmatch, tuned)), []
    if elsewhere and any(map(is_native, machine)):
        native = variant.native if is_akin else list(filter(_CPU.fullmatch, variant.native))
        machine = [*native, *(flag for flag in machine if not is_native(flag))]
        dropped = list(filter(is_native, own)) if native else []
        if not native:
            notes.append("its variant does not record which CPU `native` stood for; give the build its own -march")
    own_cpu = [flag for flag in own if _CPU.fullmatch(flag) and flag not in dropped]
    if own_cpu and (cpu := [flag for flag in machine if _CPU.fullmatch(flag)]) and cpu[-1] != own_cpu[-1]:
        notes.append(f"the build's {own_cpu[-1]} stays, though its variant was tuned with {cpu[-1]}")
        machine = []
    optimising = [flag for flag in tuned if _OPTIMISING.fullmatch(flag) and is_akin]
    level = [] if _level(own) == ["-Ofast"] else [flag.replace("fast", "3") for flag in _level(tuned)]
    after = [] if level == _level(own) or _is_for_debugging(level) else level
    before = [flag for flag in (*machine, *optimising) if flag not in own]
    if "-include-pch" in own and (wanted := " ".join([*before, *after])):
        return Added(notes=[*notes, f"a precompiled header fixes the flags; give the whole build {wanted}"])
    return Added(before, after, dropped, notes)


def _tuned_flags(variant: Variant) -> list[str]:
    try:
        return shlex.split(variant.build.get("cflags") or variant.key.platform.flags)
    except ValueError:
        return []


def _generating(flags: Sequence[str]) -> set[str]:
    return {*_level(flags), *(flag for flag in flags if _MACHINE.fullmatch(flag) or _OPTIMISING.fullmatch(flag))}


def _level(flags: Sequence[str]) -> list[str]:
    return list(filter(_LEVEL.fullmatch, flags))[-1:]


def _is_for_debugging(flags: Sequence[str]) -> bool:
    if not _level(flags) and any(re.fullmatch(r"-g([1-3]|gdb\d?|dwarf.*)?", flag) for flag in flags):
        return True
    return any(map(_DEBUGGING.fullmatch, [*_level(flags), *(flag for flag in flags if not _LEVEL.fullmatch(flag))]))

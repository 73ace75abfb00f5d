"""How well a loop was compiled, and what vectors of the full width would gain."""

import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from loopwright.profile.assembly import Instruction, hot_loops
from loopwright.profile.samples import Address

_LEAST_SHARE = 0.2
_REGISTERS = {16: "%xmm", 32: "%ymm", 64: "%zmm"}
_ARITHMETIC = re.compile(r"(v?(?:add|sub|mul|div|sqrt|min|max|and|andn|or|xor|mov[ua]?|fn?m(?:add|sub)\d+))[sp]([sd])")
_INTEGER_ARITHMETIC = re.compile(r"v?movdq[ua]\d*|v?p(add|sub|mul|min|max)\w+")
_ITERATIONS = 100
_MANY_SPILLS = 0.25


@dataclass(frozen=True, slots=True)
class CompiledLoop:
    """An innermost loop of the binary, with this `share` of its nest's time.

    `vector_share` is of the instructions that compute or move data, and `vector_bytes` their mean width. llvm-mca
    gives the `cycles` of one pass, with all data in the first cache. Without those, `vector_gain` is only a bound.
    """

    share: float
    instructions: int
    vector_share: float
    vector_bytes: float
    spills: int
    gathers: int
    calls: int
    cycles: float | None
    vector_gain: float | None


def compiled_loops(samples: Mapping[Address, float], vector_bytes: int) -> tuple[CompiledLoop, ...]:
    return tuple(judged(code, share, vector_bytes) for code, share in hot_loops(samples) if share >= _LEAST_SHARE)


def judged(code: Sequence[Instruction], share: float, vector_bytes: int) -> CompiledLoop:
    work = [each for each in code if each.is_work]
    widths, calls = [each.width for each in work if each.width], sum(each.name.startswith("call") for each in code)
    # The instructions that use the least of a register tell how many passes one vector could replace.
    used = [each.width or each.real_bytes for each in work if each.width or each.real_bytes]
    passes = max(vector_bytes / min(used), 1) if used and not calls else None
    cycles = None if calls else _cycles([f"{each.name} {each.operands}" for each in code if each.name[0] != "j"])
    widened = cycles and passes and _cycles([_widened(each, vector_bytes) for each in code if each.name[0] != "j"])
    return CompiledLoop(
        share=share,
        instructions=len(code),
        vector_share=len(widths) / len(work) if work else 0.0,
        vector_bytes=fmean(widths or [0]),
        spills=sum(each.is_spill for each in code),
        gathers=sum("gather" in each.name or "scatter" in each.name for each in code),
        calls=calls,
        cycles=cycles,
        vector_gain=max(passes * cycles / widened, 1) if passes and cycles and widened else passes,
    )


def worsening(before: Sequence[Sequence[Instruction]], after: Sequence[Sequence[Instruction]]) -> str | None:
    """How the best loop that a change of a file has brought is worse than the best one that it has taken away."""

    def best(loops: Sequence[Sequence[Instruction]], others: Sequence[Sequence[Instruction]]) -> Sequence[Instruction]:
        def names(code: Sequence[Instruction]) -> tuple[tuple[str, int], ...]:
            return tuple((each.name, each.width) for each in code)

        surplus = Counter(map(names, loops)) - Counter(map(names, others))
        return max((code for code in loops if names(code) in surplus), key=_bytes_at_once, default=())

    old, new = best(before, after), best(after, before)
    if not (old and new):
        return None
    if 2 * _bytes_at_once(new) < _bytes_at_once(old):
        return "loses its vectors"
    is_spilling = sum(each.is_spill for each in new) > _MANY_SPILLS * len(new)
    is_as_wide = _bytes_at_once(new) <= _bytes_at_once(old)
    return "spills its registers" if is_spilling and is_as_wide and not any(each.is_spill for each in old) else None


def _bytes_at_once(code: Sequence[Instruction]) -> float:
    return fmean([each.width for each in code if each.is_work] or [0])


def _widened(instruction: Instruction, vector_bytes: int) -> str:
    name, operands = instruction.name, instruction.operands
    if found := _ARITHMETIC.fullmatch(name):
        name = f"{found[1]}{'up' if found[1].endswith('mov') else 'p'}{found[2]}"
        # These scalar forms name a register whose other lanes they keep.
        if found[1] in ("vsqrt", "vmov") and operands.count("%xmm") + ("(" in operands) == 3:
            operands = re.sub(r"%xmm\d+,(%xmm\d+)$", r"\1", operands)
    if found or _INTEGER_ARITHMETIC.fullmatch(name):
        operands = re.sub("%[xy]mm", _REGISTERS[vector_bytes], operands)
    return f"{name} {operands}"


def _cycles(lines: Sequence[str]) -> float | None:
    if not (program := shutil.which("llvm-mca")):
        return None
    command = [program, "-mcpu=native", f"-iterations={_ITERATIONS}", "-all-views=false", "-summary-view"]
    done = subprocess.run(command, input="\n".join(lines) + "\n", capture_output=True, text=True)
    found = None if "error" in done.stderr else re.search(r"Total Cycles: +(\d+)", done.stdout)
    return int(found[1]) / _ITERATIONS if found else None

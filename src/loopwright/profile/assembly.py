"""The innermost loops of an x86-64 binary, and what their instructions are."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from loopwright.profile.samples import Address
from loopwright.profile.symbols import linked_address

_LINE = re.compile(r"^ *([0-9a-f]+):\t(?:(?:cs|ds|data16|notrack|bnd|rep\w*) )*(\S+) *([^#<\n]*)", re.MULTILINE)
_WIDTHS = {"%zmm": 64, "%ymm": 32, "%xmm": 16}
_SCALAR = re.compile(
    r"v?(?!v?p|v?broadcast)(\w+s(?P<kind>[sd])[lq]?|cvt\w*s(?P<from>[sd])2si[lq]?|mov[dq])|v?p(insr|extr)\w"
)
_NO_ACCESS = ("lea", "nop", "prefetch")


@dataclass(frozen=True, slots=True)
class Instruction:
    """As objdump prints it, in AT&T's syntax. `is_spill`: it uses a fixed place on the stack."""

    address: int
    name: str
    operands: str
    is_spill: bool

    @property
    def width(self) -> int:
        """The bytes that it works on, if it is a vector instruction, and else 0."""
        if _SCALAR.fullmatch(self.name):
            return 0
        return next((size for register, size in _WIDTHS.items() if register in self.operands), 0)

    @property
    def real_bytes(self) -> int:
        """The size of its operands, if it works on single real numbers, and else 0."""
        found = _SCALAR.fullmatch(self.name)
        return {"s": 4, "d": 8}.get(found["kind"] or found["from"], 0) if found else 0

    @property
    def is_work(self) -> bool:
        """It computes in vector registers, or loads or stores data. Counting, copying and clearing do not count."""
        uses_memory = "(" in self.operands and not self.name.startswith(_NO_ACCESS)
        is_idle = re.match("v?mov", self.name) or ("xor" in self.name and len(set(self.operands.split(","))) == 1)
        return not self.is_spill and (uses_memory or ("mm" in self.operands and not is_idle))

    @property
    def jumps_to(self) -> int | None:
        return int(self.operands, 16) if self.name[0] == "j" and re.fullmatch("[0-9a-f]+", self.operands) else None


def hot_loops(samples: Mapping[Address, float]) -> Iterator[tuple[Sequence[Instruction], float]]:
    """Each with the share of the `samples` that lies in it and in no loop inside, the hottest first."""
    functions: dict[tuple[str, range], list[Instruction]] = {}
    shares = defaultdict[tuple[Instruction, ...], float](float)
    symbols = {file: _functions(file) for file in {address.file for address in samples}}
    for address, share in samples.items():
        at = linked_address(address) or 0
        if extent := next((each for each in symbols[address.file] if at in each), None):
            if (key := (address.file, extent)) not in functions:
                functions[key] = _disassembled(*key)
            shares[_loop_around(functions[key], at)] += share / sum(samples.values())
    return iter(sorted(((loop, share) for loop, share in shares.items() if loop), key=lambda pair: -pair[1]))


def innermost_loops(file: str) -> Iterator[Sequence[Instruction]]:
    for text in re.split(r"^[0-9a-f]+ <.*>:$", _listing(file), flags=re.MULTILINE):
        code = _instructions(text)
        ends = (each.address for each in code if each.jumps_to is not None and each.jumps_to <= each.address)
        loops = dict.fromkeys(filter(None, (_loop_around(code, end) for end in ends)))
        yield from (loop for loop in loops if not any(set(other) < set(loop) for other in loops))


def _loop_around(code: Sequence[Instruction], at: int) -> tuple[Instruction, ...]:
    jumps = ((each.jumps_to, each.address) for each in code)
    loops = [(first, last) for first, last in jumps if first is not None and code[0].address <= first <= at <= last]
    first, last = min(loops, key=lambda loop: loop[1] - loop[0], default=(0, 0))
    return tuple(each for each in code if first <= each.address <= last)


def _functions(file: str) -> list[range]:
    rows = re.findall(r"^([0-9a-f]+) ([0-9a-f]+) [tTwW] ", _output(["nm", "--print-size", file]), re.MULTILINE)
    return [range(int(start, 16), int(start, 16) + int(size, 16)) for start, size in rows]


def _disassembled(file: str, extent: range) -> list[Instruction]:
    return _instructions(_listing(file, f"--start-address={extent.start}", f"--stop-address={extent.stop}"))


def _listing(file: str, *limits: str) -> str:
    text = _output(["objdump", "--disassemble", "--no-show-raw-insn", *limits, file])
    return text if "x86-64" in text else ""


def _instructions(text: str) -> list[Instruction]:
    """Of one function."""
    bases = "rsp|rbp" if "%rsp,%rbp" in text else "rsp"
    return [
        Instruction(int(address, 16), name, operands.strip(), bool(re.search(rf"\(%({bases})\)", operands)))
        for address, name, operands in _LINE.findall(text)
    ]


def _output(command: Sequence[str]) -> str:
    if not shutil.which(command[0]):
        return ""
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace").stdout

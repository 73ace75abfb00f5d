"""The lines that pass between a program and the tuner. Every number is 16 hexadecimal digits.

program:  loopwright 1 NAME SECRET
          integer NAME DEFAULT LOW HIGH STEP | real NAME DEFAULT LOW HIGH | word NAME DEFAULT WORD...
          start
          costs TURN COST...    each is `c` and the bits of a real, or `t` and nanoseconds
          bye                   which may end an unfinished line of costs
tuner:    run TURN STEPS VALUE...
          best VALUE...
          done
          refused REASON
"""

import math
import re
import struct
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import cast

from loopwright.online.parameters import Integer, Parameter, Real, Values, Word

VERSION = "1"
LONGEST_LINE = 8192
MOST_PARAMETERS = 64
MOST_STEPS = 256
DONE = "done"
_NUMBER = re.compile("[0-9a-f]{16}")
_LONGEST_NAME = 63
_C_INT = range(-(1 << 31), 1 << 31)
# Within these, no ratio of two costs overflows. Programs also report the largest real for a failure.
_LEAST_COST, _GREATEST_COST = 1e-100, 1e100


class Breach(Exception):
    """A reason to send a program away. It is told the reason."""


@dataclass(frozen=True, slots=True)
class Costs:
    """The cost of each step of a turn, or None if a step failed."""

    turn: int
    steps: tuple[float, ...] | None
    are_seconds: bool


def words_of(line: bytes) -> list[str]:
    if not re.fullmatch(b"[ -~]*", line):
        raise Breach("that is not loopwright's protocol")
    return line.decode().split()


def read_greeting(words: Sequence[str]) -> tuple[str, str]:
    """The name of the search, and the secret."""
    match words:
        case ["loopwright", version, name, secret] if version == VERSION and len(name) <= _LONGEST_NAME:
            return name, secret
        case ["loopwright", version, *_] if version != VERSION:
            raise Breach("the library is of another version; copy it again with `loopwright online library`")
    raise Breach("that is not loopwright's protocol")


def read_parameter(words: Sequence[str]) -> Parameter:
    match words:
        case [_, name, *_] if len(name) > _LONGEST_NAME:
            pass
        case ["integer", name, *numbers] if len(numbers) == 4:
            default, low, high, step = integers = list(map(_integer, numbers))
            if low <= high and step > 0 and all(each in _C_INT for each in integers):
                return Integer(name, default, low, high, step)
        case ["real", name, *numbers] if len(numbers) == 3:
            reals = list(map(_real, numbers))
            if reals[1] <= reals[2] and all(map(math.isfinite, reals)):
                return Real(name, *reals)
        case ["word", name, index, *rest]:
            listed = tuple(" ".join(rest).replace(",", " ").split())
            if len(set(listed)) < len(listed):
                raise Breach(f"{name} lists a word twice")
            if 0 <= _integer(index) < len(listed):
                return Word(name, listed[_integer(index)], listed)
    raise Breach("a declaration cannot be read")


def read_costs(words: Sequence[str]) -> Costs:
    if len(words) < 3 or words[0] != "costs" or any(word[0] not in "ct" for word in words[2:]):
        raise Breach("a line of costs cannot be read")
    costs = [_real(word[1:]) if word[0] == "c" else _integer(word[1:]) / 1e9 for word in words[2:]]
    steps = tuple(cost if abs(cost) >= _LEAST_COST else 0.0 for cost in costs)
    works = all(abs(cost) <= _GREATEST_COST for cost in costs)
    return Costs(_integer(words[1]), steps if works else None, all(word[0] == "t" for word in words[2:]))


def run_line(turn: int, steps: int, parameters: Sequence[Parameter], values: Values) -> str:
    return " ".join([f"run {turn:016x} {steps:016x}", *map(_digits, parameters, values)])


def best_line(parameters: Sequence[Parameter], values: Values) -> str:
    return " ".join(["best", *map(_digits, parameters, values)])


def refusal_line(breach: Breach) -> str:
    return f"refused {breach}"


def _digits(parameter: Parameter, value: Hashable) -> str:
    number = parameter.words.index(cast(str, value)) if isinstance(parameter, Word) else value
    return struct.pack(">d" if isinstance(parameter, Real) else ">q", number).hex()


def _bytes(word: str) -> bytes:
    if not _NUMBER.fullmatch(word):
        raise Breach("a number cannot be read")
    return bytes.fromhex(word)


def _integer(word: str) -> int:
    return int.from_bytes(_bytes(word), signed=True)


def _real(word: str) -> float:
    return float(struct.unpack(">d", _bytes(word))[0])

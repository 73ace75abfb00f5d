"""What a reader hands on: the regions of a file, as meaning tied to text."""

from __future__ import annotations

from dataclasses import dataclass

from loopwright.ir.errors import Refusal, Span
from loopwright.ir.stmt import Body

Distinct = tuple[frozenset[str], ...]


@dataclass(frozen=True, slots=True)
class Passage:
    """One statement of the source, with the directives that belong to it.

    `span.start` and `span.end` index the text of the region. `inner` holds the runs of statements directly inside
    this one (a loop's body, the sides of a branch), for use when it cannot be taken whole.
    `fixed` says why its text cannot be wrapped in a block of generated code, if it cannot: it declares a name, shares
    a macro with its neighbour, or belongs to a directive that must stay attached.
    `threaded`: it runs inside a parallel construct of the user's.
    """

    span: Span
    code: Body
    inner: tuple[tuple[Passage, ...], ...] = ()
    fixed: Refusal | None = None
    threaded: bool = False


@dataclass(frozen=True, slots=True)
class Region:
    """A marked stretch of a file, or one or more neighbouring nests of a file without marks.

    `span` covers the region in the file, markers included. `text` is an equivalent of that stretch in which the
    markers are comments and the passages are ready to be replaced.
    The passages mean what they say in any build where every one of `conditions` holds for the preprocessor, and each
    pair in `spellings` expands to the same tokens. `symbols` names the macros and enumerators whose value may change.
    The `addressless` macros, which the function uses elsewhere, must expand to no `&`.
    `is_block`: its marker says `block=`. The marker's hints are `short`, the counters of loops that run few times, and
    `distinct`, sets of arrays that share no memory with each other.
    `callees` pairs each function of another file that is inlined here with that file.
    `pure`: it is in a procedure that may keep no state.
    """

    name: str
    span: Span
    function: str
    text: str
    passages: tuple[Passage, ...]
    conditions: tuple[str, ...] = ()
    spellings: tuple[tuple[str, str], ...] = ()
    symbols: frozenset[str] = frozenset()
    is_block: bool = False
    short: frozenset[str] = frozenset()
    distinct: Distinct = ()
    addressless: tuple[str, ...] = ()
    callees: tuple[tuple[str, str], ...] = ()
    pure: bool = False


@dataclass(frozen=True, slots=True)
class Form:
    """How a Fortran file is written. `module` is a name for generated helpers that no other file will use.

    `kinds` are those of `0`, `0.0` and `0d0` under the flags that it was read with.
    """

    fixed: bool
    line_length: int
    preprocessed: bool
    module: str
    kinds: tuple[int, int, int] = (4, 4, 8)


@dataclass(frozen=True, slots=True)
class Dialect:
    """What generated code must respect in a file.

    No name in the file or its headers starts with `prefix`, in either case. `c89`: declarations must open a block.
    `wrapping`: signed overflow is defined, as under `-fwrapv`. The language is C, unless `cpp` or `fortran` is set.
    """

    prefix: str = "lw_"
    c89: bool = False
    wrapping: bool = False
    cpp: bool = False
    fortran: Form | None = None


@dataclass(frozen=True, slots=True)
class SourceFile:
    """`text` is the file decoded as Latin-1, so that one character is one byte.

    `refused` pairs the name of each region that could not be read with the reason. `notes` are for standard error.
    `inputs` are all the files that were read: this one and those that it includes.
    """

    path: str
    text: str
    dialect: Dialect
    regions: tuple[Region, ...]
    marked: bool
    refused: tuple[tuple[str, Refusal], ...] = ()
    notes: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()

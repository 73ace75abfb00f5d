"""The arguments and flags that several commands share."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loopwright.cli.output import destination

DEFAULT_STORE = Path(".loopwright")

File = Annotated[str, Argument(metavar="FILE", help="A C, C++ or Fortran source file.")]
Files = Annotated[
    list[str] | None, Argument(metavar="[FILE]...", help="The program's files, or with --build those to look into.")
]
Names = Annotated[
    list[str] | None, Argument(metavar="[NAME]...", help="An id or its start, a file, a region, or FILE:REGION.")
]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="OUT", callback=destination, help="Write here, not to standard output."),
]
Region = Annotated[str | None, Option(metavar="NAME", help="Only the region with this name.")]
Threads = Annotated[int, Option(min=1, max=4096, metavar="N", help="Threads that a variant may use, through OpenMP.")]
Reassociate = Annotated[bool, Option("--reassociate", help="Allow floating-point sums to be regrouped.")]
Target = Annotated[str, Option(metavar="cpu|cuda", help="With cuda, variants may run on an NVIDIA GPU.")]
Compiler = Annotated[
    str | None,
    Option("--cc", metavar="CC", help="The compiler (default: $CC, $CXX or $FC, else gcc, g++ or gfortran)."),
]
Flags = Annotated[
    str | None, Option(metavar="FLAGS", help="Flags for compiling and linking (default: -O3 -march=native).")
]
Build = Annotated[str | None, Option(metavar="CMD", help="Shell command that builds the program.")]
Run = Annotated[str | None, Option(metavar="CMD", help="Shell command that runs the program.")]
Recipe = Annotated[
    str | None, Option(metavar="FILE", help="A Locus or Python recipe, or the name of a library recipe.")
]
Metrics = Annotated[
    list[str] | None,
    Option(
        metavar="REGEX",
        help="Judge by the number that its first group finds in the output, by FILE.py:NAME, or by a counter such as "
        "cycles. Repeat it to list the trade-offs; the first one steers, and `time` names the time.",
    ),
]
Maximize = Annotated[bool | None, Option("--maximize/--minimize", help="Which way the metric is better.")]
Pin = Annotated[bool, Option("--pin/--no-pin", show_default=False, help="Keep timed runs on their cores (default).")]
CacheState = Annotated[str, Option(metavar="warm|cold", help="With cold, the caches are emptied before timed calls.")]
Copies = Annotated[int, Option(metavar="N", help="Time a variant while N copies run at once, as on a full node.")]
Tags = Annotated[list[str] | None, Option("--tag", metavar="KEY=VALUE", help="Tell apart variants of one region.")]
Store = Annotated[Path, Option(metavar="DIR", help="The folder of stored variants.")]
NearestStore = Annotated[
    Path | None, Option(metavar="DIR", help="The store (default: .loopwright, here or in a folder above).")
]
HistoryAt = Annotated[
    str | None,
    Option(
        "--history",
        metavar="URL",
        envvar="LOOPWRIGHT_HISTORY",
        help="The history of trials: postgresql://... or a SQLite file (default: history.db in the store).",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Others = Annotated[
    list[str] | None, Option("--with", metavar="FILE", help="Another C file of the program, which defines callees.")
]
Budget = Annotated[
    str | None, Option(metavar="TIME", help="Time for the whole search (default: 60s, or no limit with --trials).")
]
Trials = Annotated[
    int | None, Option(min=1, metavar="N", help="Try at most N variants of each region, with those of earlier runs.")
]
Strategy = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="model (default), random, exhaustive, simplex, annealing, pro, opentuner, hyperopt, optuna or a plug-in.",
    ),
]
Seed = Annotated[int | None, Option(metavar="N", help="Seed for the search.")]
Afresh = Annotated[bool, Option("--afresh", help="Measure again what earlier runs have measured.")]


def standard_input() -> int | None:
    """What the program's runs receive. None if ours is closed."""
    return sys.stdin.fileno() if sys.stdin else None

"""The compiler's own profile-guided build: build with counters, run, and build again."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from loopwright.measure.build import Binary, step
from loopwright.measure.outcome import Cause, Failed, TrialFailed, or_raise
from loopwright.measure.process import never
from loopwright.measure.program import Program
from loopwright.measure.run import Limits
from loopwright.measure.sources import Texts, texts_of
from loopwright.measure.toolchain import Toolchain


def obstacle(toolchain: Toolchain) -> str | None:
    family = toolchain.family
    if not (family.counting and family.guided):
        return f"the table of compilers has no flags for a profile-guided build with {family.name}"
    if family.merger and not _merger(toolchain).is_file():
        return f"a profile-guided build with {toolchain.title} needs its own {family.merger[0]}, from the llvm package"
    return None


@contextmanager
def guided_build(program: Program, texts: Texts) -> Iterator[Binary]:
    """Of the whole program, with these texts. There can be one at a time. Raises `TrialFailed`."""
    family, counts = program.toolchain.family, program.new_folder("counts")
    texts = {**texts_of(program.compiled), **texts}
    with (
        _built(program, texts, family.counting, counts) as counting,
        program.run(counting, {}, Limits(), timed=False) as run,
    ):
        if failed := run.failure:
            raise TrialFailed(failed)
    if not (raw := [str(path) for path in counts.rglob("*") if path.is_file()]):
        raise TrialFailed(Failed(Cause.CRASHED, "the program wrote no profile, as when it ends by _exit or a signal"))
    merge = [str(_merger(program.toolchain)), *family.merger[1:], *raw] if family.merger else None
    if merge and (failed := step(merge, counts, counts, never)):
        raise TrialFailed(failed)
    with _built(program, texts, family.guided, counts) as binary:
        yield binary


@contextmanager
def _built(program: Program, texts: Texts, flags: Sequence[str], counts: Path) -> Iterator[Binary]:
    binary = or_raise(program.build_with(texts, [flag.replace("{}", str(counts)) for flag in flags]))
    try:
        yield binary
    finally:
        binary.discard()


def _merger(toolchain: Toolchain) -> Path:
    """It has to be of the compiler's own version."""
    question = [*toolchain.driver, f"-print-prog-name={toolchain.family.merger[0]}"]
    return Path(subprocess.run(question, capture_output=True, text=True, check=False).stdout.strip())

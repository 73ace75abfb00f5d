"""One way in to the regions of a file, whatever its language."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Iterable, Sequence, Union

from loopwright.deploy import staleness
from loopwright.deploy.fortran.form import Form
from loopwright.deploy.languages import Language, is_fixed_form, language_of

if TYPE_CHECKING:
    from loopwright.deploy.fortran.staleness import Source as FortranSource

Source = Union[staleness.Source, "FortranSource"]


def source_of(path: Path, text: str, include_dirs: Sequence[Path], forced: Sequence[Path], form: Form | None) -> Source:
    """A Fortran file has the form that its suffix implies, unless `form` is given."""
    if language_of(path) is Language.FORTRAN:
        from loopwright.deploy.fortran import staleness as fortran

        return fortran.Source(path, text, form or Form(is_fixed_form(path)), include_dirs)
    return staleness.Source(path, text, include_dirs, forced)


def fingerprint(
    path: str | Path,
    text: str,
    start: int,
    end: int,
    include_dirs: Sequence[str | Path] = (),
    symbols: Iterable[str] = (),
    generated: str = "",
    forced_includes: Sequence[Path] = (),
    form: Form | None = None,
) -> dict[str, str]:
    """Return a hash for each thing that the region `text[start:end]` relies on.

    The names in `generated`, the variant's own code, count as used too.
    """
    source = source_of(Path(path), text, [Path(each) for each in include_dirs], forced_includes, form)
    return source.fingerprint(start, end, symbols, generated)

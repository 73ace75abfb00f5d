"""Code that is tried as it stands: a stored variant's, or what someone tuned by hand."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from loopwright.measure.build import Commands
from loopwright.tuning.plan import Plan
from loopwright.tuning.rewrite import Rewrite


@dataclass(frozen=True)
class Given(Rewrite):
    """`text` replaces the whole region. Nothing is proved of it, and probes go around all of it.

    `needs` is what it needs at file scope, and `probing` is what the probes need. `commands` are None for the
    user's own build.
    """

    text: str = ""
    needs: tuple[str, ...] = ()
    probing: tuple[str, ...] = ()
    title: str = ""
    commands: Commands | None = None

    @staticmethod
    def of(plan: Plan, text: str, needs: Sequence[str], title: str, commands: Commands | None = None) -> Given:
        """`plan` takes its region as a whole."""
        (piece,) = plan.rewrite(plan.nests).pieces
        inner = plan.printer.replacement(text, not piece.text.declares)
        pieces = (replace(piece, text=replace(piece.text, text=inner, title=title)),)
        probing = plan.helpers(plan.original(0))
        return Given(
            plan.region,
            plan.printer,
            pieces,
            text=text,
            needs=tuple(needs),
            probing=probing,
            title=title,
            commands=commands,
        )

    @property
    def recipe(self) -> str:
        return self.title

    @property
    def unproved(self) -> tuple[str, ...]:
        return (self.title,)

    def code(self, probe: int | None = None) -> str:
        return self.text if probe is None else super().code(probe)


def helpers_of(rewrite: Rewrite, code: str) -> tuple[str, ...]:
    """What a file needs for `code`, which is the rewrite's with or without probes."""
    if isinstance(rewrite, Given):
        return rewrite.needs if code == rewrite.text else (*rewrite.needs, *rewrite.probing)
    return rewrite.printer.helpers_for(code)

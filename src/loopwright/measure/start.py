"""Starting the processes of one run: the timed copy of the program, and the others beside it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from loopwright.measure import copies, cuda, process
from loopwright.measure.build import Binary
from loopwright.measure.placement import Seats
from loopwright.measure.probe import Board, Orders, Setting
from loopwright.measure.process import Ending, GiveUp
from loopwright.measure.run import last_words
from loopwright.measure.stdin import Input


@dataclass(frozen=True, slots=True)
class Starter:
    """The `variables` overrule the binary's own, and those the `environment`."""

    command: Callable[[Binary], Sequence[str]]
    environment: Mapping[str, str]
    variables: Mapping[str, str]
    input: Input
    seats: Seats
    has_copies: bool

    def start(self, binary: Binary, board: Board, stop: GiveUp, events: Sequence[str] = (), copy: int = 0) -> Ending:
        cores = self.seats.cores[copy] if self.seats.cores else []
        environment = {
            **self.environment,
            **binary.folder.environment(),
            **(copies.unbound() if self.has_copies and not cores else {}),
            cuda.REPORT: str(board.folder / cuda.REPORT),
            **board.environment,
            **dict(binary.variables),
            **self.variables,
        }
        with self.input.opened() as stdin:
            return process.run(
                self.command(binary),
                folder=binary.folder.home,
                environment=environment,
                log=board.folder / "output",
                errors=board.folder / "errors",
                stdin=stdin,
                give_up=stop,
                needs_notice=lambda: board.ranks > 1,
                cores=cores,
                events=events,
                look=(lambda _: None) if copy else self.seats.look,
            )

    def beside(
        self, copy: int, twin: Binary, timed: Board, orders: Mapping[int, Orders], setting: Setting, stop: GiveUp
    ) -> str | None:
        """Run a further copy, and say what went wrong. The other arguments are those of the timed one."""
        (folder := timed.folder / f"copy-{copy}").mkdir()
        plain = {region: Orders(last_call=each.last_call) for region, each in orders.items()}
        try:
            ending = self.start(twin, Board(folder, plain, replace(setting, copy=copy, spare=())), stop, copy=copy)
        finally:
            if setting.meeting:
                setting.meeting.leave(copy)
        return f"a copy of the program {ending}:\n{last_words(folder)}".rstrip(":\n") if ending.status else None

"""How a race is run, what it measured, and the files that keep both."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

OURS, BASELINE = "loopwright", "gcc"
PEERS = (BASELINE, "Graphite", "Clang", "Polly", "Pluto")
FULL_BUDGET, SHORT_BUDGET = 60, 10


@dataclass(frozen=True, slots=True)
class Settings:
    """`budget` is in seconds. With none, the first guess is raced."""

    suite: str
    budget: int | None
    threads: int
    reassociate: bool
    peers: tuple[str, ...]
    rounds: int
    clock: str
    size: int | None

    @property
    def name(self) -> str:
        budget = f"{self.budget}s" if self.budget else "first-guess"
        threads = f"-{self.threads}-threads" * (self.threads > 1)
        return f"{self.suite}-{budget}{threads}" + "-reassociate" * self.reassociate


@dataclass(frozen=True, slots=True)
class Entry:
    """A contender's times, or its `failure` in a few words. A `quoted` time comes from a ratio measured elsewhere."""

    seconds: list[float] = field(default_factory=list)
    failure: str = ""
    detail: str = ""
    quoted: bool = False


@dataclass(frozen=True, slots=True)
class Limit:
    """The least time that the machine's peak or its bandwidth allows, whichever is longer."""

    seconds: float
    bound: str


@dataclass(frozen=True, slots=True)
class Result:
    name: str
    kind: str
    language: str
    settings: Settings
    machine: str
    recipe: str
    entries: Mapping[str, Entry]
    limit: Limit | None

    def seconds(self, contender: str) -> float:
        """The median. Whoever failed or did not take part leaves the user with gcc's time."""
        entry = self.entries.get(contender)
        return median((self.entries[BASELINE] if entry is None or entry.failure else entry).seconds)

    def speedup(self, contender: str = OURS, over: str = BASELINE) -> float:
        return self.seconds(over) / self.seconds(contender)

    @property
    def best_peer(self) -> str:
        return min(PEERS, key=self.seconds)

    @property
    def lead(self) -> float:
        return self.speedup(over=self.best_peer)


def save(result: Result, folder: Path) -> None:
    draft = folder / f"{result.name}.draft"
    draft.write_text(json.dumps(asdict(result), indent=1))
    draft.replace(draft.with_suffix(".json"))


def load(folder: Path) -> dict[str, Result]:
    return {path.stem: _read(path) for path in sorted(folder.glob("*.json"))}


def _read(path: Path) -> Result:
    fields = json.loads(path.read_text())
    fields["settings"] = Settings(**fields["settings"] | {"peers": tuple(fields["settings"]["peers"])})
    fields["entries"] = {name: Entry(**entry) for name, entry in fields["entries"].items()}
    fields["limit"] = fields["limit"] and Limit(**fields["limit"])
    return Result(**fields)

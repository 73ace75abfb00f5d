"""Every trial ever made, failed ones too."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from loopwright.deploy import Key, Platform
from loopwright.search import Trace
from loopwright.store.files import create_store


@dataclass(frozen=True, slots=True)
class Record:
    """One trial. `outcome` is its kind, such as "timed" or "crashed"; `seconds` holds each timing as it was taken."""

    key: Key
    trace: Trace
    outcome: str
    cause: str = ""
    seconds: tuple[float, ...] = ()
    time: datetime = field(default_factory=lambda: datetime.now(UTC))


class History:
    """The trials in `STORE/history.db`, which is created if need be. It holds no connection between calls."""

    def __init__(self, store: Path) -> None:
        from loopwright.store.database import Database  # SQLAlchemy is slow to import

        create_store(store)
        self._database = Database(store / "history.db")

    def add(self, record: Record) -> None:
        """The trial is committed when this returns."""
        self._database.insert(
            {
                **asdict(record.key),
                "trace": record.trace.to_json(),
                "outcome": record.outcome,
                "cause": record.cause,
                "seconds": record.seconds,
                "time": record.time.isoformat(),
            }
        )

    def records(self, key: Key) -> list[Record]:
        """Return the trials made under `key`, oldest first."""
        rows = self._database.select(key.file, key.region)
        return [record for record in map(_record, rows) if record.key == key]


def _record(row: Mapping[str, Any]) -> Record:
    key = Key(row["file"], row["region"], row["ordinal"], Platform(**row["platform"]), row["tags"])
    time = datetime.fromisoformat(row["time"])
    return Record(key, Trace.from_json(row["trace"]), row["outcome"], row["cause"], tuple(row["seconds"]), time)

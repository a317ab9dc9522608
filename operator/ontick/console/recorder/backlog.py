"""What the watch has shown and the database does not hold yet."""

from dataclasses import dataclass
from datetime import datetime

from ontick.console.current import CurrentTask
from ontick.console.recorder.cron_jobs import CronJob

_MAX_BYTES = 64 << 20


@dataclass(frozen=True, slots=True)
class Changed:
    time: datetime
    task: CurrentTask
    previous: CurrentTask | None = None
    """The version that this replica saw before."""
    listed: datetime | None = None
    """When this replica began to watch, or found that versions had gone back. This version is
    newer than any that was seen before then, whatever its number."""


@dataclass(frozen=True, slots=True)
class Removed:
    time: datetime
    uid: str


@dataclass(frozen=True, slots=True)
class Listed:
    time: datetime
    namespace: str | None
    uids: set[str]
    version: int
    listed: datetime
    """As for `Changed`."""


@dataclass(frozen=True, slots=True)
class Overdue:
    time: datetime
    task: CurrentTask


@dataclass(frozen=True, slots=True)
class Followed:
    """A version of the CronJob that a task follows."""

    time: datetime
    uid: str
    cron_job: CronJob


Sighting = Changed | Removed | Listed | Overdue | Followed


class Backlog:
    """Sightings in order.

    While the database is away it keeps every version of every task, up to a limit. Then it keeps
    only the newest version of each, and the runs in between become gaps with their counts.
    """

    def __init__(self, max_bytes: int = _MAX_BYTES) -> None:
        self._max_bytes = self._limit = max_bytes
        self._waiting: list[Sighting] = []
        self._taken: list[Sighting] = []
        self._bytes = 0

    @property
    def oldest(self) -> datetime | None:
        sightings = self._taken or self._waiting
        return sightings[0].time if sightings else None

    def add(self, sighting: Sighting) -> None:
        self._waiting.append(sighting)
        self._bytes += size_of(sighting)
        if self._bytes > self._limit:
            self._keep_newest()

    def next_batch(self, size: int) -> list[Sighting]:
        """The oldest sightings. They are the same ones until `batch_stored` is called."""
        if not self._taken:
            self._taken = self._waiting[:size]
            del self._waiting[:size]
            self._bytes -= sum(map(size_of, self._taken))
        return self._taken

    def batch_stored(self) -> None:
        self._taken = []

    def _keep_newest(self) -> None:
        newest = {each.task.uid: each for each in self._waiting if isinstance(each, Changed)}
        self._waiting = [
            each
            for each in self._waiting
            if not isinstance(each, Changed) or newest[each.task.uid] is each
        ]
        self._bytes = sum(map(size_of, self._waiting))
        # One version of each task may be over the limit by itself.
        self._limit = max(self._max_bytes, 2 * self._bytes)


def size_of(sighting: Sighting) -> int:
    return len(sighting.task.body) if isinstance(sighting, Changed) else 0

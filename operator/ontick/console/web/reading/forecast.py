"""The minutes in which each task will start, worked out in the background."""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from datetime import datetime, timedelta

from ontick.console.current import CurrentTask, CurrentTasks
from ontick.console.web.reading.fleet import model_of
from ontick.views.timeline import Entry, start_minutes, timing_of

log = logging.getLogger(__name__)

SPAN = timedelta(hours=24)

_HOUR = timedelta(hours=1)
_PAUSE_SECONDS = 1
_TURN_SECONDS = 0.005

Minutes = frozenset[int]
"""Counted from 1970."""


def minute_of(time: datetime) -> int:
    return int(time.timestamp()) // 60


class Forecast:
    def __init__(self, tasks: CurrentTasks, now: Callable[[], datetime]) -> None:
        self._tasks, self._now = tasks, now
        self._minutes: dict[str, Minutes] = {}
        self._versions: dict[str, int] = {}
        # Tasks that start in the same minutes share one set, which keeps counting them quick.
        self._by_timing: dict[Hashable, Minutes] = {}
        self._shared: dict[Minutes, Minutes] = {}
        self.complete = False
        """Whether every task has been looked at once."""

    def starts(self, uids: Iterable[str]) -> dict[int, list[tuple[int, int]]]:
        """For each minute, the groups of these tasks that start in it: a number, and the size."""
        groups = defaultdict(list)
        for number, (minutes, tasks) in enumerate(Counter(map(self._minutes.get, uids)).items()):
            group = number, tasks
            for minute in minutes or ():
                groups[minute].append(group)
        return groups

    def starts_in(self, uid: str, minute: int) -> bool:
        return minute in self._minutes.get(uid, ())

    async def keep_current(self) -> None:
        revision = hour = None
        while True:
            this_hour = self._now().replace(minute=0, second=0, microsecond=0)
            if hour != this_hour:
                self._versions, self._by_timing, self._shared = {}, {}, {}
            if (revision, hour) != (self._tasks.revision, this_hour):
                revision, hour, loaded = self._tasks.revision, this_hour, self._tasks.loaded
                await self._refresh(hour)
                self.complete = loaded
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _refresh(self, hour: datetime) -> None:
        tasks, turn = list(self._tasks.entries.values()), time.monotonic()
        for task in tasks:
            if self._versions.get(task.uid) != task.version:
                self._versions[task.uid] = task.version
                try:
                    self._minutes[task.uid] = self._minutes_of(task, hour)
                except Exception:  # One odd task must not end the console.
                    log.exception("Cannot chart %s/%s", task.namespace, task.name)
                    self._minutes[task.uid] = frozenset()
                if time.monotonic() - turn > _TURN_SECONDS:
                    await asyncio.sleep(_TURN_SECONDS)  # Requests need several turns of the loop.
                    turn = time.monotonic()
        for uid in self._minutes.keys() - {task.uid for task in tasks}:
            del self._minutes[uid]
            self._versions.pop(uid, None)

    def _minutes_of(self, task: CurrentTask, hour: datetime) -> Minutes:
        if not (timing := timing_of(Entry.of(model_of(task)))):
            return frozenset()
        if timing not in self._by_timing:
            starts = start_minutes(timing, hour, hour + SPAN + 2 * _HOUR)
            minutes = frozenset(map(minute_of, starts))
            self._by_timing[timing] = self._shared.setdefault(minutes, minutes)
        return self._by_timing[timing]

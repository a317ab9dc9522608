"""The current tasks, sorted and with their problems, ready for a page to filter."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import ValidationError

from ontick.api.status import Problem
from ontick.api.task import ScheduledTask
from ontick.console.current import UNREADABLE, CurrentTask, CurrentTasks
from ontick.console.web.access.visibility import Visible

UNSEEN = "Unseen"
"""In place of the phase of a task that no operator has seen."""

_SHORTEST_PAUSE = 0.1
_CPU_SHARE = 0.02
_RECHECK = timedelta(seconds=5)  # A task becomes overdue without changing.


@dataclass(frozen=True, slots=True)
class Member:
    task: CurrentTask
    uid: str
    full_name: str
    phase: str
    problems: tuple[Problem, ...]
    """The most urgent first."""

    @classmethod
    def of(cls, task: CurrentTask, now: datetime) -> "Member":
        name = f"{task.namespace}/{task.name}"
        return cls(task, task.uid, name, task.phase or UNSEEN, task.health.problems(now))


class Fleet:
    """A page for 10,000 tasks cannot afford to work this out for each request."""

    def __init__(self, tasks: CurrentTasks, now: Callable[[], datetime]) -> None:
        self._tasks, self._now = tasks, now
        self._members: dict[str, Member] = {}
        self._by_namespace: dict[str, list[Member]] = {}

    @property
    def namespaces(self) -> frozenset[str]:
        return frozenset(self._by_namespace)

    def oldest_task(self, namespace: str) -> datetime | None:
        if self._tasks.stale:  # The tasks in memory may be those of a namespace that is gone.
            return None
        return min((m.task.created for m in self._by_namespace.get(namespace, ())), default=None)

    def members(self, visible: Visible, namespace: str | None = None) -> list[Member]:
        """Sorted by namespace and name."""
        found: list[Member] = []
        for each, members in self._by_namespace.items():
            if namespace not in (None, each):
                continue
            if visible.namespaces is None:
                found += members
            elif since := visible.since(each):
                found += [member for member in members if member.task.created >= since]
        return found

    def known_at(self) -> datetime:
        """The last time at which the tasks were known to be as they are in memory."""
        return self._now() - (self._tasks.silence if self._tasks.stale else timedelta(0))

    async def keep_current(self) -> None:
        revision, checked = None, self._now()
        while True:
            before = time.thread_time()
            if revision != self._tasks.revision or abs(self._now() - checked) > _RECHECK:
                revision, checked = self._tasks.revision, self._now()
                self.refresh()
            await asyncio.sleep(max((time.thread_time() - before) / _CPU_SHARE, _SHORTEST_PAUSE))

    def refresh(self) -> None:
        now, members, grouped = self.known_at(), {}, defaultdict(list)
        for task in self._tasks.entries.values():
            member, problems = self._members.get(task.uid), task.health.problems(now)
            if not member or member.task is not task or member.problems != problems:
                member = Member.of(task, now)
            members[task.uid] = member
            grouped[task.namespace].append(member)
        self._members = members
        self._by_namespace = {
            namespace: sorted(grouped[namespace], key=lambda member: member.full_name)
            for namespace in sorted(grouped)
        }


def model_of(task: CurrentTask) -> ScheduledTask:
    """One task with a status that cannot be read must not break a page that lists many."""
    try:
        return task.parse()
    except ValidationError:
        message = "The console cannot read this task's status"
        status = {"message": message, "observedGeneration": task.generation}
        unreadable = {"spec": {"image": UNREADABLE}, "status": status}
        return ScheduledTask.model_validate(task.json() | unreadable)


def has_spec(task: ScheduledTask) -> bool:
    """False if its spec could not be read, and was replaced."""
    return task.spec.image != UNREADABLE

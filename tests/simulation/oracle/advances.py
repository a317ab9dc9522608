"""Every advance of a task's `lastSuccessfulSlot` is run or counted by each task that follows it."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.simulation.cluster.objects import TASKS, key, uid
from tests.simulation.oracle.slots import is_excluded
from tests.simulation.timeline import instant, seconds_of


class Advance(NamedTuple):
    uid: str
    number: int
    slot: float
    succeeded: float
    written: float


class Advances:
    """All that have been, by namespace and name, and so across tasks that were created again."""

    def __init__(self, storage):
        self._storage, self._counts = storage, Counter()
        self.by_task = defaultdict(list)

    def check_write(self, write):
        before, after = (each.get("lastSuccessfulSlot", "") for each in (write.before, write.after))
        write.require(before <= after, "lastSuccessfulSlot moved back")
        listed = write.after.get("advances", {"count": 0, "recent": []})
        new = listed["count"] - self._counts[uid(write.task)]
        write.require((new > 0) == (before < after), "counted an advance that was none, or not one")
        write.require(new <= write.counted("succeeded"), "counted more advances than successes")
        write.require(not new or listed["recent"][-1]["slot"] == after, "listed another slot")
        for each in listed["recent"][-new:] if new else ():
            self._counts[uid(write.task)] += 1
            times = seconds_of(each["slot"]), seconds_of(each["time"]), write.now
            advance = Advance(uid(write.task), self._counts[uid(write.task)], *times)
            self.by_task[key(write.task)].append(advance)

    def current_uid(self, namespace, name):
        task = self._storage.get(TASKS, namespace, name)
        return task and uid(task)


class FollowerLedger:
    """In place of a `SlotLedger`, for a task that follows the same other task all its life."""

    def __init__(self, task, advances):
        self._followed = key(task)[0], task["spec"]["trigger"]["afterTask"]
        self._advances, self._all = advances, advances.by_task[self._followed]
        self._created = seconds_of(task["metadata"]["creationTimestamp"])
        self._since, self._seen = {}, Counter()
        """By UID of the followed task: after when its advances are owed, and how many were seen."""
        self._dealt_with, self._last_claim = 0, 0

    @property
    def open_slots(self):
        """The advances of a task that was deleted are owed only if the follower had seen them."""
        current = self._advances.current_uid(*self._followed)
        owed = [each for each in self._owed() if each.uid == current or self._was_seen(each)]
        return [each.slot for each in owed[self._dealt_with :]]

    def follow_edit(self, old, new, now):
        pass

    def check(self, write):
        claimed = [seconds_of(run["scheduledTime"]) for run in write.first_claims("Schedule")]
        self._dealt_with += len(claimed) + write.counted("skipped", "missed")
        self._dealt_with += write.runs_from_nowhere
        seen = write.after.get("upstream", {"waiting": []})
        if "uid" in seen:
            edited = seconds_of(write.after.get("scheduledSince", instant(0)))
            self._since.setdefault(seen["uid"], max(self._created + 1, edited))
            self._seen[seen["uid"]] = seen["count"]
        possible = [e for e in self._all if self._was_seen(e) and e.written >= self._created]
        taken_in, least = (
            self._dealt_with + len(seen["waiting"]),
            filter(self._was_seen, self._owed()),
        )
        write.require(len(list(least)) <= taken_in, "lost an advance")
        write.require(taken_in <= len(possible), "accounted for an advance twice")
        for slot in claimed:
            write.require(not write.paused, "claimed a slot while suspended")
            write.require(not is_excluded(write.spec["trigger"], slot), "claimed an excepted slot")
            write.require(slot in (each.slot for each in possible), "claimed what was no advance")
            write.require(slot > self._last_claim, f"repeated or went back to {instant(slot)}")
            self._last_claim = slot

    def _owed(self):
        return [e for e in self._all if e.succeeded > self._since.get(e.uid, self._created + 1)]

    def _was_seen(self, advance):
        return advance.number <= self._seen[advance.uid]

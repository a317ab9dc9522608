"""Every slot ends as exactly one run, or is counted as skipped or missed."""

import math

from tests.simulation.oracle.write import is_paused
from tests.simulation.timeline import instant, seconds_of

_CRON_PERIODS = {"* * * * *": 60, "*/2 * * * *": 120}
# Every minute of Sunday, which onExcept moves to the Monday on which a world begins.
_CRON_PERIODS["* * * * SUN"] = 60
_WEEK = 7 * 86400


def is_valid(trigger):
    return trigger.get("timeZone", "UTC") == "UTC"


def slots_between(trigger, after, until):
    """The slots of the few triggers that simulated users write, by plain arithmetic."""
    if "at" in trigger:
        return [slot for slot in [seconds_of(trigger["at"])] if after < slot <= until]
    if "every" not in trigger and "cron" not in trigger:
        return []
    period = int(trigger["every"][:-1]) if "every" in trigger else _CRON_PERIODS[trigger["cron"]]
    last = int(min(until, seconds_of(trigger["notAfter"])))
    slots = range((int(after) // period + 1) * period, last + 1, period)
    return [slot for slot in slots if not is_excluded(trigger, slot)]


def is_excluded(trigger, slot):
    """Simulated users except only ranges of times, and count weeks from a Monday."""
    interval = trigger.get("weekInterval")
    if interval and (slot - seconds_of(trigger["notBefore"])) // _WEEK % interval:
        return True
    ranges = (map(seconds_of, each.split("/")) for each in trigger.get("except", ()))
    return any(start <= slot < end for start, end in ranges)


def _meaning(trigger):
    """A range of `except` changes nothing if it lies within another, such as a policy's day off."""
    ranges = {tuple(map(seconds_of, each.split("/"))) for each in trigger.get("except", ())}
    inner = {a for a in ranges for b in ranges - {a} if b[0] <= a[0] and a[1] <= b[1]}
    return trigger | {"except": ranges - inner}


class SlotLedger:
    """One task's slots, ticked off in order as its status accounts for them."""

    def __init__(self, task):
        self._created = self._dealt_with = seconds_of(task["metadata"]["creationTimestamp"])
        if "at" in task["spec"].get("trigger", {}):  # It may be up to 10 seconds in the past.
            self._dealt_with -= 11
        self._trigger = None
        """The last valid trigger that an operator saw."""
        self._owed = []
        """Slots from before an edit that the new trigger names too."""
        self._was_paused = self._seen_paused = False
        self._edited = self._resumed = self._last_claim = -math.inf

    @property
    def open_slots(self):
        return self._due(math.inf)

    def _due(self, until):
        owed = [slot for slot in self._owed if slot <= until]
        return owed + slots_between(self._trigger or {}, self._dealt_with, until)

    def follow_edit(self, old, new, now):
        if old.get("trigger") != new.get("trigger"):
            self._edited = now
        if self._seen_paused and is_paused(old) and not is_paused(new):
            self._resumed = now

    def check(self, write):
        trigger, passed_over = write.spec.get("trigger", {}), write.counted("skipped", "missed")
        claimed = [seconds_of(run["scheduledTime"]) for run in write.first_claims("Schedule")]
        write.require(not (claimed and write.paused), "claimed a slot while suspended")
        self._seen_paused = write.paused
        self._was_paused |= write.paused or bool(write.accepted("suspend"))
        if not is_valid(trigger):
            write.require(not claimed and not passed_over, "used a slot of an invalid trigger")
            self._trigger = self._trigger or {}
            return

        first_sight = self._trigger is None
        edited = not first_sight and _meaning(trigger) != _meaning(self._trigger)
        resumed = self._was_paused and not write.paused
        since = seconds_of(write.after.get("scheduledSince", instant(0)))
        if first_sight:
            self._trigger = trigger
            if "at" not in trigger:  # No operator saw the `at` that it may have been created with.
                self._dealt_with = self._created
        if edited and (dropped := self._keep_shared(trigger, write.request.sent)) is not None:
            edited, passed_over = False, passed_over - dropped
        if (first_sight or edited) and "at" in trigger:
            passed_over -= self._born_too_late(write, max(since, self._dealt_with))
        self._tick_off(write, passed_over + write.runs_from_nowhere, claimed)

        if edited:
            self._start_over(write, since, self._edited, claimed)
        elif resumed and write.spec.get("catchUp") != "All" and self.open_slots:
            self._resume(write, since, claimed)
        self._trigger = trigger
        self._was_paused = write.paused

    def _keep_shared(self, trigger, now):
        """If the new trigger names some of the due slots too, keep those and count the others."""
        due, named = self._due(now), slots_between(trigger, now - 3600, now)
        if not (shared := [slot for slot in due if slot in named]):
            return None
        self._trigger, self._owed, self._dealt_with = trigger, shared, now
        return len(due) - len(shared)

    def _born_too_late(self, write, since):
        """Whether a new `at` had passed when it was first seen, and is news to the status."""
        slot = seconds_of(write.spec["trigger"]["at"])
        last = seconds_of(write.before.get("lastScheduleTime", instant(0)))
        if slot > since or slot == last:
            return False
        given_up = self._due(since)
        return given_up[-1:] != [slot] or write.after["lastSkipped"]["reason"] == "AlreadyPast"

    def _tick_off(self, write, without_run, claimed):
        if pause := self._trigger.get("afterEachRun"):  # Its slots depend on how its runs go.
            for slot in claimed:
                earliest = self._last_claim + int(pause[:-1])
                write.require(
                    earliest <= slot <= write.now, f"{instant(slot)} cuts the pause short"
                )
                self._last_claim = slot
            return
        due = self._due(write.now)
        count = without_run + len(claimed)
        write.require(0 <= count <= len(due), f"accounted for {count} slots, of {len(due)} due")
        write.require(
            due[without_run:count] == claimed,
            f"claimed {[*map(instant, claimed)]} after passing over {without_run} of the open "
            f"slots {[*map(instant, due)]}",
        )
        if count:
            self._owed, self._dealt_with = self._owed[count:], max(self._dealt_with, due[count - 1])

    def _resume(self, write, since, claimed):
        """A timed suspension ends at its time, however much later an operator looks."""
        until = write.before.get("suspendedUntil")
        if not until or seconds_of(until) > write.request.sent or "specSuspension" in write.before:
            self._start_over(write, since, self._resumed, claimed)
            return
        end = seconds_of(until)
        write.require(all(slot >= end for slot in claimed), "claimed a slot of a suspension")
        write.require(not self._due(end - 1), "left the slots of a suspension uncounted")

    def _start_over(self, write, since, changed, claimed):
        """No slot from before an edit or a resumption runs, and none goes uncounted."""
        write.require(not claimed, "claimed a slot from before an edit or a resumption")
        write.require(
            changed - 0.001 <= since <= write.now, "scheduledSince is not when it changed"
        )
        uncounted = self._due(since)
        write.require(not uncounted, f"lost the slots {[*map(instant, uncounted)]}")
        self._dealt_with, self._last_claim = max(self._dealt_with, since), -math.inf

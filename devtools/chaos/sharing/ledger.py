"""What became of each slot of each CronJob, as watches from outside show it."""

import math
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from devtools.cluster.client import Object
from ontick.api.names import CRON_JOB_MARK_ANNOTATION, CRONJOB_SLOT_ANNOTATION, RUN_LABEL


def seconds_of(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


@dataclass
class Story:
    """Of one name, which several CronJobs and tasks may have in turn."""

    periods: list[tuple[float, int]] = field(default_factory=list)
    """From when on the slots were so many seconds apart."""
    jobs: defaultdict[int, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """By slot and by UID: who made the Job."""
    accounted: set[int] = field(default_factory=set)
    excused: list[tuple[float, float]] = field(default_factory=list)
    """The times for which no task answers: it had gone, or had yet to see a new schedule."""
    unseen_since: float | None = None
    cron_job: tuple[str, int] | None = None
    status: Object = field(default_factory=dict)
    events: list[tuple[float, str]] = field(default_factory=list)

    def around(self, slot: int) -> Iterator[str]:
        """What was seen from the slot's reservation on, to explain a failure."""
        near = ((time - slot, text) for time, text in self.events if -35 < time - slot < 90)
        return (f"  {seconds:+7.2f}s {text}" for seconds, text in near)

    def slots(self, until: float) -> Iterator[int]:
        ends = [since for since, _ in self.periods[1:]] + [until]
        for (since, period), end in zip(self.periods, ends, strict=True):
            yield from range((int(since) // period + 1) * period, int(min(end, until)) + 1, period)

    def fate(self, slot: int) -> str:
        if makers := list(self.jobs.get(slot, {}).values()):
            return f"run by {makers[0]}" if len(makers) == 1 else "doubled"
        if slot in self.accounted:
            return "counted"
        excused = any(start <= slot <= end for start, end in self.excused)
        return "left to the CronJob with no task" if excused else "lost"


class Ledger:
    def __init__(self) -> None:
        self.stories = defaultdict[str, Story](Story)
        self.lock = threading.Lock()

    def see_cron_job(self, change: str, cron_job: Object, now: float) -> None:
        metadata = cron_job["metadata"]
        story = self.stories[metadata["name"]]
        story.cron_job = None if change == "DELETED" else (metadata["uid"], metadata["generation"])
        spec, last = cron_job["spec"], cron_job["status"].get("lastScheduleTime")
        mark = metadata.get("annotations", {}).get(CRON_JOB_MARK_ANNOTATION)
        text = f"CronJob {change} {spec['schedule']} suspend={spec['suspend']} {last} {mark}"
        story.events.append((now, text))
        period = 60 * int(cron_job["spec"]["schedule"].split()[0].removeprefix("*/"))
        if not story.periods or story.periods[-1][1] != period:
            story.periods.append((now, period))
            story.unseen_since = min(now - 1, story.unseen_since or math.inf)

    def see_job(self, change: str, job: Object, now: float) -> None:
        metadata = job["metadata"]
        slot = metadata.get("annotations", {}).get(CRONJOB_SLOT_ANNOTATION)
        if slot and change != "MODIFIED":
            maker = "the task" if RUN_LABEL in metadata.get("labels", {}) else "the CronJob"
            story = self.stories[metadata["ownerReferences"][0]["name"]]
            story.jobs[int(seconds_of(slot))][metadata["uid"]] = maker
            story.events.append((now, f"Job {change} {metadata['name']}, made by {maker}"))

    def see_task(self, change: str, task: Object, now: float) -> None:
        story, status = self.stories[task["metadata"]["name"]], task.get("status", {})
        mode = task["spec"]["cronJobRef"]["mode"]
        story.events.append((now, f"Task {change} {mode}: {status.get('message')}"))
        before, story.status = story.status, {} if change == "DELETED" else status
        if change == "DELETED":  # Its open slots go with it, and so does a run that has no Job yet.
            last = seconds_of(status["lastScheduleTime"]) if "lastScheduleTime" in status else 0
            story.unseen_since = min(last, story.unseen_since or math.inf)
            return
        for run in (*status.get("history", ()), *status.get("deadLetters", ())):
            if run.get("reason") != "HandedBack":
                story.accounted.add(int(seconds_of(run["scheduledTime"])))
        if grown := _counted(status) - _counted(before):
            passed = story.slots(seconds_of(status["lastSkipped"]["scheduledTime"]))
            unrun = [slot for slot in passed if story.fate(slot) == "lost"]
            story.accounted.update(unrun[-grown:])
        following = status.get("following", {})
        up_to_date = story.cron_job == (following.get("uid"), following.get("generation"))
        if story.unseen_since is not None and up_to_date and "seenBefore" in following:
            story.excused.append((story.unseen_since, now))
            story.unseen_since = None

    def fates(self, until: float) -> dict[tuple[str, int], str]:
        with self.lock:
            stories = [(name, story) for name, story in self.stories.items() if story.periods]
            return {(name, slot): s.fate(slot) for name, s in stories for slot in s.slots(until)}

    def totals(self, until: float) -> Counter[str]:
        return Counter(self.fates(until).values())


def _counted(status: Object) -> int:
    return sum(status.get("counts", {}).get(what, 0) for what in ("skipped", "missed"))

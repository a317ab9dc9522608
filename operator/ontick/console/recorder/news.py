"""How a task's list of problems has changed between two looks. No I/O and no clock.

The operator judges what is wrong. This adds only what a list cannot show: how many runs failed
and slots were missed, and what came and went between the looks.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from ontick.api.model import Json
from ontick.api.reasons import ProblemType, RunState, SkipReason
from ontick.api.status import Problem, Run
from ontick.console.current import CurrentTask
from ontick.console.notify.events import DELETED, Began, Detail, Ended, News
from ontick.console.recorder import upgrade
from ontick.console.recorder.changes import Changes, Seen
from ontick.core.runs.run_messages import describe_end

_FAILING, _MISSING, _OVERDUE = ProblemType.FAILING, ProblemType.MISSING_SLOTS, ProblemType.OVERDUE


def news_of(
    task: CurrentTask, source: Json, changes: Changes, *, announce: bool
) -> tuple[list[News], Seen]:
    """The news in order, and `changes.seen` with a record of it.

    Without `announce` the task is older than the console, so only ends will be announced.
    """
    seen = changes.seen
    if source["metadata"].get("deletionTimestamp"):
        ends: list[News] = [Ended(kind, deletion(task.uid, seen.time)) for kind in seen.problems]
        return ends, upgrade.with_problems(seen, {})
    if not task.health.seen:  # With no status, nothing is known to have ended.
        return [], seen
    look = _Look(task, source, changes)
    reasons = {kind: problem.reason for kind, problem in look.problems.items()}
    news = look.news() if announce else look.old_news(look.problems)
    return list(news), upgrade.with_problems(seen, reasons, look.not_listed_yet)


def overdue_news(task: CurrentTask, seen: Seen, now: datetime) -> tuple[list[News], Seen]:
    """Only the passing of time opens Overdue. An old version from a slow watch must not."""
    problem = next((each for each in task.health.problems(now) if each.type == _OVERDUE), None)
    if not problem or _OVERDUE in seen.problems:
        return [], seen
    detail = Detail(
        time=now,
        reason=problem.reason,
        message=problem.message,
        task_uid=task.uid,
        about=task.about,
    )
    record = {"problems": seen.problems | {_OVERDUE: problem.reason}}
    began = Began(_OVERDUE, detail, times=int(seen.overdue != problem.since))
    return [began], seen.model_copy(update=record)


def deletion(uid: str, now: datetime) -> Detail:
    message = "The task was deleted, or the console no longer covers it"
    return Detail(time=now, reason=DELETED, message=message, task_uid=uid)


@dataclass(frozen=True)
class _Look:
    task: CurrentTask
    source: Json
    changes: Changes

    @property
    def status(self) -> Json:
        status: Json = self.source["status"]
        return status

    @cached_property
    def before(self) -> dict[ProblemType, str]:
        return upgrade.announced(self.changes.seen) | self.changes.seen.problems

    @cached_property
    def not_listed_yet(self) -> dict[ProblemType, Problem]:
        return upgrade.not_listed_yet(self.changes.seen, self.status)

    @cached_property
    def problems(self) -> dict[ProblemType, Problem]:
        found = {each.type: each for each in self.task.health.problems(self.changes.seen.time)}
        if _OVERDUE not in self.before:
            found.pop(_OVERDUE, None)
        return self.not_listed_yet | found

    def old_news(self, kinds: Iterable[ProblemType]) -> Iterator[News]:
        for kind in kinds:
            problem = self.problems.get(kind)
            yield Began(kind, self._of(problem) if problem else self._detail(kind, kind), times=0)

    def news(self) -> Iterator[News]:
        yield from self.old_news(self.before.keys() - self.changes.seen.problems.keys())
        yield from self._failures()
        yield from self._missed_slots()
        for kind, problem in self.problems.items():
            if kind not in (_FAILING, _MISSING) and problem.reason != self.before.get(kind):
                yield Began(kind, self._of(problem))
        for kind, reason in self.before.items():
            if kind not in self.problems:
                end = self._detail(reason, f"Its reason was {reason}")
                yield Ended(kind, self._recovery() if kind == _FAILING else end)

    def _failures(self) -> Iterator[News]:
        failed = self._ended(RunState.FAILED)
        whole = [run for run in failed if not run.partial]
        unlisted = self.changes.unrecorded.get("failed", 0)
        times, problem = len(failed) + unlisted, self.problems.get(_FAILING)
        if problem and (whole or unlisted or _FAILING not in self.before):
            yield Began(_FAILING, self._of(problem), max(times, 1))
        elif (whole or unlisted) and (_FAILING in self.before or self._failed_and_recovered):
            yield Began(_FAILING, self._failure(whole[-1] if whole else None), times)
            if _FAILING not in self.before:
                yield Ended(_FAILING, self._recovery())
        elif partial := [run for run in failed if run.partial]:
            yield Began(_FAILING, self._failure(partial[-1]), len(partial))

    @property
    def _failed_and_recovered(self) -> bool:
        """Failures that expect.failuresInARow may have allowed are no news."""
        in_a_row = (self.source["spec"].get("expect") or {}).get("failuresInARow", 1)
        return in_a_row == 1 and not self.status.get("consecutiveFailures")

    def _missed_slots(self) -> Iterator[News]:
        times, problem = self.changes.missed, self.problems.get(_MISSING)
        if problem and (times or _MISSING not in self.before):
            yield Began(_MISSING, self._of(problem), times)
        elif times:
            last = self.status.get("lastSkipped") or {}
            if last.get("reason") not in [reason for reason in SkipReason if not reason.deliberate]:
                last = {}
            reason, message = last.get("reason", "Missed"), last.get("message", "Slots were missed")
            yield Began(_MISSING, self._detail(reason, message, listed=False), times)

    def _of(self, problem: Problem) -> Detail:
        runs = (*self.status.get("active", ()), *self.status.get("deadLetters", ()))
        found = next(
            (run for run in (*runs, *self.changes.ended) if run["id"] == problem.run), None
        )
        run = Run.model_validate(found) if found else None
        if problem.type == _FAILING and run and run.state == RunState.FAILED and run.reason:
            told = {"reason": problem.reason, "message": f"{problem.message} ({run.reason})"}
            return self._failure(run).model_copy(update=told)
        return self._detail(problem.reason, problem.message, run=problem.run, slot=_slot(run))

    def _failure(self, run: Run | None) -> Detail:
        if not run:
            return self._detail(RunState.FAILED, "A run that is no longer listed failed")
        last = run.attempts[-1] if run.attempts else None
        ended = last and last.reason and run.reason  # With deadLetterLimit 0, no status shows it.
        message = f"{describe_end(run)} ({run.reason})" if ended else f"Run {run.id} failed"
        if run.partial:
            message += ". It had other parameters, so it does not count for the task's health"
        return self._detail(
            (last and last.reason) or RunState.FAILED,
            message,
            listed=not run.partial,
            run=run.id,
            slot=_slot(run),
            attempt=last and last.number,
            output=last and last.message,
        )

    def _recovery(self) -> Detail:
        if whole := [run for run in self._ended(RunState.SUCCEEDED) if not run.partial]:
            run = whole[-1]
            message = f"Run {run.id} succeeded"
            return self._detail(RunState.SUCCEEDED, message, run=run.id, slot=_slot(run))
        if self.changes.unrecorded.get("succeeded"):
            return self._detail(RunState.SUCCEEDED, "A run that is no longer listed succeeded")
        message = "No run has succeeded, but its failures were dismissed or no longer count"
        return self._detail("Dismissed", message)

    def _ended(self, state: RunState) -> list[Run]:
        """In the order of their ends."""
        runs = [Run.model_validate(run) for run in self.changes.ended if run["state"] == state]
        return sorted(runs, key=lambda run: run.end_time or self.changes.seen.time)

    def _detail(self, reason: str, message: str, **more: Any) -> Detail:
        whose = {
            "time": self.changes.seen.time,
            "task_uid": self.task.uid,
            "about": self.task.about,
        }
        return Detail(reason=reason, message=message, **whose, **more)


def _slot(run: Run | None) -> str | None:
    return run.to_json()["scheduledTime"] if run else None

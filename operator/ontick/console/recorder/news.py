"""Which of a task's changes somebody may want to be told of. No I/O and no clock."""

from datetime import datetime
from typing import NamedTuple

from ontick.api.model import Json
from ontick.api.reasons import ConditionType, RunState
from ontick.api.scalars import format_instant
from ontick.console.current import CurrentTask
from ontick.console.notify.events import Detail, Event, News
from ontick.console.recorder.changes import RESULTS, Changes, Seen


class _Outcome(NamedTuple):
    result: str
    run: Json | None
    runs: int = 1


def news_of(task: CurrentTask, status: Json, changes: Changes) -> tuple[list[News], Seen]:
    """The news in order, and `changes.seen` with a record of it."""
    news, seen = [], changes.seen
    failing = seen.failing
    for outcome in _outcomes(changes, status.get("lastResult")):
        if outcome.result == RunState.FAILED:
            news.append(News(Event.FAILED, _describe_run(outcome.run), outcome.runs))
            failing = True
        elif outcome.result == RunState.SUCCEEDED and failing:
            news.append(News(Event.RECOVERED, _describe_run(outcome.run)))
            failing = False

    if changes.missed:
        slots = changes.slots
        last = slots.skipped if slots and not slots.deliberate else {}
        detail = Detail(reason=last.get("reason"), message=last.get("message"))
        news.append(News(Event.MISSED, detail, changes.missed))
    if task.stalled and task.stalled != seen.stalled:
        news.append(News(Event.STALLED, _describe_condition(status, ConditionType.STALLED)))
    if task.unmet_expectation and task.unmet_expectation != seen.unmet_expectation:
        news.append(
            News(
                Event.EXPECTATION_MISSED,
                _describe_condition(status, ConditionType.MEETS_EXPECTATIONS),
            )
        )

    told = {
        "failing": failing,
        "stalled": task.stalled,
        "unmet_expectation": task.unmet_expectation,
    }
    return news, seen.model_copy(update=told)


def overdue_news(task: CurrentTask, since: datetime) -> News:
    what = "its slot, which was due at" if task.phase else "the task, which was created at"
    message = f"No operator has looked at {what} {format_instant(since)}. Check that one is running"
    return News(Event.OVERDUE, Detail(message=message))


def _outcomes(changes: Changes, last_result: str | None) -> list[_Outcome]:
    """In the order of their ends. Of runs that are not listed, only the last has a known place."""
    ended = sorted(changes.ended, key=lambda run: (_end(run), run["state"] == last_result))
    outcomes = [_Outcome(run["state"], run) for run in ended]
    last = []
    for result, name in RESULTS.items():
        if runs := changes.unrecorded.get(name):
            if result == last_result and not (ended and ended[-1]["state"] == last_result):
                last.append(_Outcome(result, None, runs))
            else:
                outcomes.insert(0, _Outcome(result, None, runs))
    return outcomes + last


def _end(run: Json) -> float:
    return datetime.fromisoformat(run["endTime"]).timestamp() if "endTime" in run else 0


def _describe_run(run: Json | None) -> Detail:
    if run is None:
        return Detail()
    attempt = (run.get("attempts") or [{}])[-1]
    if "endTime" not in attempt:
        return Detail(run=run["id"])
    return Detail(
        run=run["id"],
        reason=run.get("reason"),
        attempt=attempt["number"],
        attempt_reason=attempt.get("reason"),
        exit_code=attempt.get("exitCode"),
        output=attempt.get("message"),
    )


def _describe_condition(status: Json, kind: str) -> Detail:
    condition = next(each for each in status["conditions"] if each["type"] == kind)
    return Detail(reason=condition["reason"], message=condition["message"])

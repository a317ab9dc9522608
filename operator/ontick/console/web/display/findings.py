"""What is wrong with a task, in a sentence for each problem."""

from dataclasses import dataclass
from datetime import datetime

from ontick.api.reasons import ConditionType, Phase
from ontick.api.task import ScheduledTask
from ontick.console.current import CurrentTask
from ontick.console.web.reading.fleet import Problem, model_of
from ontick.views.run_words import last_line, outcome
from ontick.views.task_words import doubt


@dataclass(frozen=True)
class Finding:
    problem: Problem
    text: str
    since: datetime | None = None
    output: str = ""
    """The last line of the container's own message."""
    run: int | None = None


def explain(problem: Problem, current: CurrentTask, now: datetime) -> Finding:
    task = model_of(current)
    if problem == Problem.OVERDUE:
        text = doubt(task, now) or "a slot is due, and no operator has looked at it"
        return Finding(problem, text[0].upper() + text[1:], current.overdue_since(now))
    if problem == Problem.FAILING:
        return _failure(task)
    kind = {
        Problem.STALLED: ConditionType.STALLED,
        Problem.UNMET: ConditionType.MEETS_EXPECTATIONS,
    }.get(problem)
    for condition in task.status.conditions:
        if condition.type == kind:
            return Finding(problem, condition.message, condition.last_transition_time)
    return Finding(problem, task.status.message or "", task.status.last_schedule_time)


def _failure(task: ScheduledTask) -> Finding:
    status = task.status
    notes = [f"{count} in a row"] if (count := status.consecutive_failures or 0) > 1 else []
    notes += ["the task is held"] if status.phase == Phase.HELD else []
    note = f" ({'; '.join(notes)})" if notes else ""
    for run in status.dead_letters[:1]:
        for attempt in run.attempts[-1:]:
            text = f"Run {run.id} failed with {outcome(attempt)}{note}"
            return Finding(Problem.FAILING, text, run.end_time, last_line(attempt.message), run.id)
    return Finding(Problem.FAILING, f"The last run failed{note}")

"""`/tasks/{namespace}/{name}`: what a task waits for, what is to come, and its past."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from http import HTTPStatus
from itertools import islice
from statistics import fmean
from typing import Any

from aiohttp import web
from sqlalchemy import Connection, Row

from ontick.api.reasons import RunState
from ontick.api.scalars import format_duration
from ontick.api.task import ScheduledTask
from ontick.console.web.backend import Backend
from ontick.console.web.causes import causes_of
from ontick.console.web.display.axes import TimeAxis, ValueAxis
from ontick.console.web.display.clock import Clock
from ontick.console.web.display.marks import marks
from ontick.console.web.display.rendering import clock_of, render
from ontick.console.web.errors import RequestError
from ontick.console.web.parameters import Parameters
from ontick.console.web.reading import history
from ontick.console.web.reading.fleet import Member, has_spec, model_of
from ontick.console.web.reading.history import ResultGroup, RunFilter, StoredRun, TaskName
from ontick.console.web.visit import Visit
from ontick.views.advice import helpful_commands
from ontick.views.facts import Fact, declared, order_facts, progress
from ontick.views.task_words import is_observed
from ontick.views.timeline import next_start, starts_after

_RUNS_SHOWN = 15
_GAPS_SHOWN = 50
_SLOTS_SHOWN = 5


@dataclass(frozen=True)
class Past:
    runs: list[StoredRun]
    recent: list[Row[Any]]
    result_groups: list[ResultGroup]
    gaps: Sequence[Row[Any]]

    @property
    def results(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for group in self.result_groups:
            total[group.state] += group.runs
        return total

    @property
    def success_rate(self) -> str | None:
        """Rounded down, so that 100% means no failure. Cancelled runs count for neither side."""
        succeeded, failed = self.results[RunState.SUCCEEDED], self.results[RunState.FAILED]
        return f"{1000 * succeeded // (succeeded + failed) / 10:g}%" if succeeded + failed else None

    @property
    def mean_duration(self) -> float | None:
        good = (each for each in self.result_groups if each.state == RunState.SUCCEEDED)
        return _mean([(each.mean_duration, each.runs) for each in good])

    @property
    def recent_duration(self) -> float | None:
        return _mean([(run.duration, 1) for run in self.recent if run.state == RunState.SUCCEEDED])

    @property
    def mean_lateness(self) -> float | None:
        return _mean([(each.mean_lateness, each.runs) for each in self.result_groups])

    @property
    def worst_lateness(self) -> float:
        return max((each.worst_lateness or 0 for each in self.result_groups), default=0)


async def task_page(visit: Visit) -> web.Response:
    backend, clock = visit.backend, clock_of(visit.request)
    named, current = await visit.named_task(Parameters(visit.request))
    past = await backend.database.read(lambda connection: _read(connection, named, clock.now))
    if not (current or past.runs or past.gaps):
        message = f"There is no task {named.namespace}/{named.name}, and no recorded run of one."
        raise RequestError(HTTPStatus.NOT_FOUND, message)

    present: dict[str, Any] = {"phase": "Deleted", "task": None}
    if current:
        task, member = model_of(current), Member.of(current, backend.fleet.known_at())
        present = {
            "phase": member.phase,
            "task": task,
            "labels": current.labels,
            "about": current.about,
            "causes": (await causes_of(visit, [member]))[member.uid],
            "observed": is_observed(task),
            "next_start": next_start(task, clock.now),
            "facts": list(_facts(backend, named, task, clock)),
            "coming": list(islice(starts_after(task, clock.now), _SLOTS_SHOWN)),
            "commands": list(helpful_commands(task, clock.now)) or _everyday_commands(task),
        }
    return render(
        visit.request,
        visit.user,
        "task.html",
        named=named,
        past=past,
        losses=await backend.losses(),
        last_words=await visit.last_words(past.runs),
        recent=tuple(run.state for run in past.recent),
        plot=_plot(past, clock) if past.result_groups else None,
        retention=format_duration(backend.settings.retention),
        gaps_shown=_GAPS_SHOWN,
        **present,
    )


def _read(connection: Connection, task: TaskName, now: datetime) -> Past:
    wanted = RunFilter(namespace=task.namespace, task=task.name)
    return Past(
        history.find_runs(connection, task.visible, wanted, _RUNS_SHOWN)[0],
        history.recent_results(connection, task),
        history.result_groups(connection, task, now),
        history.gaps_of(connection, task, _GAPS_SHOWN),
    )


def _facts(backend: Backend, named: TaskName, task: ScheduledTask, clock: Clock) -> Iterator[Fact]:
    if has_spec(task):
        yield from declared(task, name_utc=True)
    neighbours = [member.task for member in backend.fleet.members(named.visible, named.namespace)]
    follows = task.spec.trigger.after_task if task.spec.trigger else None
    upstream = next((model_of(each) for each in neighbours if each.name == follows), None)
    followers = [each.name for each in neighbours if each.after_task == named.name]
    for label, text in (*progress(task, clock.now), *order_facts(task, upstream, followers)):
        yield label, clock.localise(text)


def _everyday_commands(task: ScheduledTask) -> list[tuple[str, str]]:
    name = task.metadata.name
    commands = [(f"ontick run {name}", "run it now")]
    if task.status.next_run_time:
        commands += [
            (f"ontick skip {name}", "skip its next slot"),
            (f"ontick suspend {name} --for 2h", "start no scheduled run for two hours"),
        ]
    return commands


def _plot(past: Past, clock: Clock) -> dict[str, object]:
    first = min(past.result_groups[0].time, clock.now - timedelta(minutes=1))
    longest = max(group.longest_duration or 0 for group in past.result_groups)
    x = TimeAxis(first - (clock.now - first) / 50, clock.now, clock.zone)
    duration, lateness = ValueAxis.of_seconds(longest), ValueAxis.of_seconds(past.worst_lateness)
    durations = ((each, each.mean_duration, each.longest_duration) for each in past.result_groups)
    delays = ((each, each.mean_lateness, each.worst_lateness) for each in past.result_groups)
    return {
        "x": x,
        "duration": duration,
        "duration_marks": marks(durations, x, duration, clock),
        "lateness": lateness,
        "lateness_marks": marks(delays, x, lateness, clock),
    }


def _mean(weighted: list[tuple[float | None, int]]) -> float | None:
    known = [(value, weight) for value, weight in weighted if value is not None]
    return fmean([value for value, _ in known], [weight for _, weight in known]) if known else None

"""`/tasks/{namespace}/{name}`: what a task waits for, what is to come, and its past."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from itertools import islice
from typing import Any

from aiohttp import web
from sqlalchemy import Connection, Row

from ontick.api.reasons import RunState
from ontick.api.scalars import format_duration
from ontick.api.task import ScheduledTask
from ontick.console.web.access.visibility import BEGINNING
from ontick.console.web.backend import Backend
from ontick.console.web.causes import causes_of
from ontick.console.web.display.clock import Clock
from ontick.console.web.display.plot import plot_of
from ontick.console.web.display.rendering import clock_of, render
from ontick.console.web.errors import RequestError
from ontick.console.web.parameters import Filters, period_of
from ontick.console.web.reading import history
from ontick.console.web.reading.activity import Activity, ActivityFilter, find_activity
from ontick.console.web.reading.figures import Figures, figures_of, mean
from ontick.console.web.reading.fleet import Member, has_spec, model_of
from ontick.console.web.reading.history import RunFilter, StoredRun
from ontick.console.web.reading.tenancy import TaskName
from ontick.console.web.visit import Visit
from ontick.views.advice import helpful_commands
from ontick.views.facts import Fact, declared, order_facts, progress
from ontick.views.task_words import is_observed
from ontick.views.timeline import next_start, starts_after

_RUNS_SHOWN = 15
_GAPS_SHOWN = 50
_ACTIVITY_SHOWN = 10
_SLOTS_SHOWN = 5


@dataclass(frozen=True)
class Past:
    runs: list[StoredRun]
    recent: list[Row[Any]]
    figures: Figures
    gaps: Sequence[Row[Any]]
    activity: list[Activity]

    @property
    def recent_duration(self) -> float | None:
        return mean([(run.duration, 1) for run in self.recent if run.state == RunState.SUCCEEDED])


async def task_page(visit: Visit) -> web.Response:
    backend, clock = visit.backend, clock_of(visit.request)
    given = Filters(visit.request, "since")
    named, current = await visit.named_task(given)
    since, _ = period_of(given, clock.now, clock.zone, None)
    chosen = since if since > BEGINNING else None
    past = await backend.database.read(lambda c: _read(c, named, chosen, clock.now))
    if not (current or past.runs or past.gaps or past.activity):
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
        plot=plot_of(past.figures, clock) if past.figures.groups else None,
        period=given.query.get("since"),
        mistakes=given.mistakes,
        status=given.status,
        retention=format_duration(backend.settings.retention),
        gaps_shown=_GAPS_SHOWN,
        **present,
    )


def _read(connection: Connection, task: TaskName, since: datetime | None, now: datetime) -> Past:
    runs = RunFilter(namespace=task.namespace, task=task.name, before_replays=True)
    activity = ActivityFilter(namespace=task.namespace, task=task.name)
    return Past(
        history.find_runs(connection, task.visible, runs, _RUNS_SHOWN)[0],
        history.recent_results(connection, task),
        figures_of(connection, task, since, now),
        history.gaps_of(connection, task, _GAPS_SHOWN),
        find_activity(connection, task.visible, activity, _ACTIVITY_SHOWN)[0],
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

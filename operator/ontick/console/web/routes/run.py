"""`/tasks/{namespace}/{name}/runs/{id}`: one run and its attempts. The script loads the logs."""

from datetime import datetime

from aiohttp import web

from ontick.api.reasons import LossReason, RunState
from ontick.api.status import Run
from ontick.api.task import ScheduledTask
from ontick.console.storage.tables import UNKNOWN
from ontick.console.web.display.axes import TimeAxis
from ontick.console.web.display.clock import Clock
from ontick.console.web.display.rendering import clock_of, render
from ontick.console.web.parameters import RUN_NAME, Parameters
from ontick.console.web.reading import history
from ontick.console.web.reading.fleet import model_of
from ontick.console.web.reading.history import StoredAttempt, StoredRun
from ontick.console.web.reading.output import quotes_container
from ontick.console.web.reading.story import story_of
from ontick.console.web.visit import Visit
from ontick.views.advice import commands_for_run, commands_to_repeat

_LANES = 12


async def run_page(visit: Visit) -> web.Response:
    given, clock = Parameters(visit.request, *RUN_NAME), clock_of(visit.request)
    named, current = await visit.named_task(given)
    (stored,) = await visit.redacted([await visit.named_run(given, named)])
    may_read = bool(await visit.with_readable_logs([stored]))
    attempts = await visit.backend.database.read(
        lambda connection: history.attempts_of(connection, stored)
    )

    story = await visit.backend.database.read(lambda c: story_of(c, named, stored))
    if not may_read:
        attempts = list(map(_without_output, attempts))

    commands, waiting, about, defaults, listed = [], None, None, {}, None
    fate = "TaskGone" if not current or current.uid != stored.task_uid else "StatusLost"
    if current and current.uid == stored.task_uid and not stored.former:
        task, about = model_of(current), current.about
        given_values = stored.run.parameters or {}
        defaults = {
            each.name: each.default
            for each in task.spec.parameters or ()
            if each.default and each.name not in given_values
        }
        if listed := next((run for run in task.status.runs() if run.id == stored.run_id), None):
            commands, fate = list(commands_for_run(task, listed)), "Listed"
        elif stored.state == RunState.FAILED:
            commands = list(commands_to_repeat(task, stored.run, clock.now))
            fate = _fate(task, stored.run)
        if task.status.waiting_run == stored.run_id:
            waiting = task.status.message
    is_open = stored.state not in (*history.RESULTS, UNKNOWN)  # An end may have no known time.
    return render(
        visit.request,
        visit.user,
        "run.html",
        stored=stored,
        run=stored.run,
        is_open=is_open,
        attempts=attempts,
        time_line=_time_line(stored, attempts[-_LANES:], clock, is_open=is_open),
        may_read=may_read,
        about=about,
        defaults=defaults,
        waiting=waiting,
        story=story,
        fate=fate,
        listed=listed,
        commands=commands,
    )


def _fate(task: ScheduledTask, run: Run) -> str:
    """Why a failed run is no longer a dead letter, as far as the status shows."""
    if (task.status.last_run_id or 0) < run.id or not task.status.counts.failed:
        return "StatusLost"
    for lost in task.status.lost_runs or ():
        if lost.reason != LossReason.MISSED and lost.first <= run.scheduled_time <= lost.last:
            return "Dropped"
    return "DroppedOrDismissed" if task.status.counts.dropped_dead_letters else "Dismissed"


def _without_output(stored: StoredAttempt) -> StoredAttempt:
    if not quotes_container(stored.attempt.to_json()):
        return stored
    return stored._replace(attempt=stored.attempt.model_copy(update={"message": None}))


def _time_line(
    stored: StoredRun, attempts: list[StoredAttempt], clock: Clock, *, is_open: bool
) -> dict[str, object] | None:
    spans: list[tuple[StoredAttempt, datetime, datetime]] = [
        (each, start, each.attempt.end_time or (clock.now if is_open else start))
        for each in attempts
        if (start := each.attempt.start_time)
    ]
    if not spans:
        return None
    end = max(spans[-1][2], stored.run.next_attempt_time or spans[-1][2])
    return {"x": TimeAxis(spans[0][1], end, clock.zone), "spans": spans}

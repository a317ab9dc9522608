"""With `--actions`: the buttons of a task, and replaying a list of runs."""

import asyncio
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import web

from ontick.api.limits import MAX_NOTE
from ontick.api.reasons import RunState
from ontick.console.web.acting import Outcome, Press, RunSeen
from ontick.console.web.display.rendering import clock_of, render
from ontick.console.web.errors import RequestError, wrong_parameter
from ontick.console.web.forms import read_own_form
from ontick.console.web.parameters import RUN_FILTERS, Parameters, object_name, run_filter
from ontick.console.web.reading import history
from ontick.console.web.reading.fleet import model_of
from ontick.console.web.reading.history import StoredRun
from ontick.console.web.routes import periods
from ontick.console.web.visit import Visit
from ontick.views.pauses import suspensions

_ABOUT_A_RUN = ("cancel", "replay", "dismiss")
_PLAIN = ("run", "resume", "skip", "cancel skip")
_VALUE = "value."
_MOST_REPLAYS, _REPLAYS_AT_ONCE = 200, 16


class Planned(NamedTuple):
    run: StoredRun
    key: str | None
    """The value of its checkbox. None if it cannot be replayed."""
    remark: str = ""


async def press_button(visit: Visit) -> web.Response:
    form, given = await _read(visit), Parameters(visit.request)
    namespace, name = (given.require(part, object_name) for part in ("namespace", "name"))
    await visit.visible_in(namespace)
    press = _press(visit, form, namespace, name, form.get("uid", ""))
    action = form.get("action", "")
    if action in _ABOUT_A_RUN:
        run = _run_seen(form.get("run", ""))
        press = replace(press, request=f"{action} {run.id}", run=run)
    elif action == "pause":
        press = replace(press, request=shlex.join(["suspend", form.get("for", "").strip()]))
    elif action in _PLAIN:
        fields = (each for each in form.items() if each[0].startswith(_VALUE) and action == "run")
        values = tuple(f"{field.removeprefix(_VALUE)}={value}" for field, value in fields)
        press = replace(press, request=action, values=values)
    else:
        raise wrong_parameter("action", "is none of this page's buttons")
    outcome = await visit.backend.requests.make(press)
    return _answer(visit, [(press, outcome)], outcome.status)


async def replay_plan(visit: Visit) -> web.Response:
    """The failed runs that a list's filters name, and what replaying would do to each."""
    _require_enabled(visit)
    given, clock = Parameters(visit.request, *RUN_FILTERS), clock_of(visit.request)
    wanted = run_filter(given, clock.now, clock.zone, periods.RUNS_PERIOD)
    wanted = replace(wanted, state=RunState.FAILED, after=None)
    visible = await periods.visible_for(visit, wanted)
    found, more = await visit.backend.database.read(
        lambda connection: history.find_runs(connection, visible, wanted, _MOST_REPLAYS)
    )
    plan = [_planned(visit, run) for run in reversed(found)]
    return render(visit.request, visit.user, "replay.html", plan=plan, more=more, query=given.query)


def _planned(visit: Visit, stored: StoredRun) -> Planned:
    current = visit.backend.tasks.get(stored.namespace, stored.task)
    if not current or current.uid != stored.task_uid:
        return Planned(stored, None, "its task was deleted")
    task, seen = model_of(current), RunSeen.of(stored.run)
    if seen[:2] not in (RunSeen.of(run)[:2] for run in task.status.dead_letters):
        return Planned(stored, None, "it was dismissed or dropped; its page says what can be done")
    paused = next(suspensions(task, visit.backend.now()), None)
    key = f"{stored.namespace} {stored.task} {stored.task_uid} {seen}"
    return Planned(stored, key, f"its task is suspended {paused}" if paused else "")


async def replay_many(visit: Visit) -> web.Response:
    form, turn = await _read(visit), asyncio.Semaphore(_REPLAYS_AT_ONCE)
    keys = list(dict.fromkeys(value for field, value in form.items() if field == "run"))
    if not 0 < len(keys) <= _MOST_REPLAYS:
        raise wrong_parameter("run", f"choose from 1 to {_MOST_REPLAYS} runs")
    presses = []
    for key in keys:
        if not (found := re.fullmatch(r"([-a-z0-9]{1,63}) ([a-z0-9][-a-z0-9.]*) (\S+) (.*)", key)):
            raise wrong_parameter("run", "is not as the page sent it")
        await visit.visible_in(found[1])
        run, press = _run_seen(found[4]), _press(visit, form, found[1], found[2], found[3])
        presses.append(replace(press, request=f"replay {run.id}", run=run))

    async def make(press: Press) -> tuple[Press, Outcome]:
        async with turn:
            return press, await visit.backend.requests.make(press)

    return _answer(visit, await asyncio.gather(*map(make, presses)), HTTPStatus.OK)


def _require_enabled(visit: Visit) -> None:
    if not visit.backend.requests.enabled:
        raise RequestError(HTTPStatus.FORBIDDEN, "This console has no buttons. See --actions.")


async def _read(visit: Visit) -> Mapping[str, str]:
    _require_enabled(visit)
    return await read_own_form(visit.request)


def _press(visit: Visit, form: Mapping[str, str], namespace: str, name: str, uid: str) -> Press:
    if not (nonce := form.get("form")):
        raise wrong_parameter("form", "is missing; load the page again")
    if len(reason := form.get("reason", "").strip()) > MAX_NOTE:
        raise wrong_parameter("reason", f"is longer than {MAX_NOTE} characters")
    return Press(visit.user, nonce, namespace, name, uid, reason or None)


def _run_seen(text: str) -> RunSeen:
    if not (found := re.fullmatch(r"([0-9]{1,18}) (\S+) ([0-9]{1,18})", text)):
        raise wrong_parameter("run", "is not as the page sent it")
    return RunSeen(int(found[1]), found[2], int(found[3]))


def _answer(visit: Visit, done: list[tuple[Press, Outcome]], status: HTTPStatus) -> web.Response:
    return render(visit.request, visit.user, "answer.html", status=status, done=done)

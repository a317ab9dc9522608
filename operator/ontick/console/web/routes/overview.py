"""`/`: what needs attention, the coming starts, and every task."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from aiohttp import web

from ontick.api.reasons import Phase, ProblemType
from ontick.console.selector import Selector
from ontick.console.web.causes import causes_of
from ontick.console.web.display.rendering import clock_of, render
from ontick.console.web.display.starts import coming_starts
from ontick.console.web.parameters import Filters, instant, number, object_name, one_of
from ontick.console.web.reading import history
from ontick.console.web.reading.fleet import UNSEEN, Member, has_spec, model_of
from ontick.console.web.reading.forecast import minute_of
from ontick.console.web.reading.tenancy import TaskName
from ontick.console.web.visit import Visit
from ontick.views.following import trigger_in_force
from ontick.views.schedule_words import in_words
from ontick.views.timeline import next_start

ATTENTION = "Attention"

_PROBLEMS = (ATTENTION, *ProblemType)
_STATES = tuple(dict.fromkeys([*_PROBLEMS, *Phase, UNSEEN]))
# Beside Failing and MissingSlots, the phases Failed and Missed would only make people guess.
_PHASES = [each for each in _STATES if each not in (*_PROBLEMS, Phase.FAILED, Phase.MISSED)]
_PAGE_SIZE = 50
_PROBLEMS_SHOWN = 6


@dataclass(frozen=True)
class Row:
    member: Member
    schedule: str
    next_start: datetime | None
    results: tuple[str, ...]


async def overview(visit: Visit) -> web.Response:
    backend, clock = visit.backend, clock_of(visit.request)
    given = Filters(visit.request, "q", "namespace", "label", "state", "starts", "page")
    namespace, state = given.get("namespace", object_name), given.get("state", one_of(_STATES))
    visible = await visit.visible()
    if namespace and visible.since(namespace) is None:
        visible = await visit.visible_in(namespace)

    matching = _search(backend.fleet.members(visible, namespace), given)
    if minute := given.get("starts", instant):
        wanted = minute_of(minute)
        matching = [each for each in matching if backend.forecast.starts_in(each.uid, wanted)]
    troubled = [member for member in matching if member.problems]
    troubled.sort(key=lambda member: max(each.since for each in member.problems), reverse=True)
    for members in (matching, troubled):  # A program may have submitted thousands of one-offs.
        members.sort(key=lambda member: member.task.one_off)
    listed = _in_state(troubled if state in _PROBLEMS else matching, state)

    pages = max(math.ceil(len(listed) / _PAGE_SIZE), 1)
    page = min(given.get("page", number(10**6)) or 1, pages)
    shown, newest = listed[(page - 1) * _PAGE_SIZE :][:_PAGE_SIZE], troubled[:_PROBLEMS_SHOWN]
    pasts = [TaskName.within(visible, each.task.namespace, each.task.name) for each in shown]
    strips = await backend.database.read(
        lambda connection: [history.recent_results(connection, past) for past in pasts]
    )
    may_retry = (Phase.RUNNING, Phase.RETRYING)
    explained = [member for member in shown if member.problems or member.phase in may_retry]
    return render(
        visit.request,
        visit.user,
        "overview.html",
        status=given.status,
        query=given.query,
        mistakes=given.mistakes,
        state=state,
        states={"Problems": _PROBLEMS, "Phases": _PHASES},
        minute=minute,
        namespaces=sorted(each for each in backend.fleet.namespaces if visible.since(each)),
        sees_nothing=visible.namespaces == {},
        undelivered=backend.notify_troubles(),
        total=len(matching),
        phases=Counter([member.phase for member in matching]),
        troubled=len(troubled),
        newest=newest,
        losses=await backend.losses(),
        causes=await causes_of(visit, [*newest, *explained]),
        listed=len(listed),
        rows=[
            _row(member, tuple(result.state for result in strip), clock.now)
            for member, strip in zip(shown, strips, strict=True)
        ],
        page=page,
        pages=pages,
        starts=coming_starts(backend.forecast, listed, clock),
    )


def _row(member: Member, results: tuple[str, ...], now: datetime) -> Row:
    task = model_of(member.task)
    words = in_words(trigger_in_force(task), name_utc=True) if has_spec(task) else None
    return Row(member, words or task.status.schedule or "unknown", next_start(task, now), results)


def _search(members: list[Member], given: Filters) -> list[Member]:
    for word in dict.fromkeys(given.get("q", lambda text: text.lower().split()) or ()):
        members = [member for member in members if word in member.full_name]
    if selector := given.get("label", Selector.parse):
        members = [member for member in members if selector.matches(member.task.labels)]
    return members


def _in_state(members: list[Member], state: str | None) -> list[Member]:
    if state in (None, ATTENTION):
        return members
    if state in _PROBLEMS:
        return [each for each in members if any(p.type == state for p in each.problems)]
    return [member for member in members if member.phase == state]

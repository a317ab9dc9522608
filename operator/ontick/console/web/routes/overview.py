"""`/`: what needs attention, the coming starts, and every task."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from aiohttp import web

from ontick.api.reasons import Phase
from ontick.console.selector import Selector
from ontick.console.web.display.axes import TimeAxis, ValueAxis
from ontick.console.web.display.clock import Clock
from ontick.console.web.display.findings import explain
from ontick.console.web.display.rendering import clock_of, render
from ontick.console.web.parameters import Parameters, number, object_name, one_of
from ontick.console.web.reading import history
from ontick.console.web.reading.fleet import UNSEEN, Member, Problem, has_spec, model_of
from ontick.console.web.reading.forecast import SPAN, Forecast
from ontick.console.web.reading.history import TaskName
from ontick.console.web.visit import Visit
from ontick.views.following import trigger_in_force
from ontick.views.schedule_words import in_words

ATTENTION = "Attention"

_STATES = tuple(dict.fromkeys([ATTENTION, *Problem, *Phase, UNSEEN]))
_URGENCY = {problem: rank for rank, problem in enumerate(Problem)}
_PAGE_SIZE = 50
_PROBLEMS_SHOWN = 6
_BAR_MINUTES = 15
_CROWDS_SHOWN, _NAMES_SHOWN = 2, 3


@dataclass(frozen=True)
class Crowd:
    """The tasks that start in one minute."""

    time: datetime
    size: int
    names: list[str]


async def overview(visit: Visit) -> web.Response:
    backend, clock = visit.backend, clock_of(visit.request)
    given = Parameters(visit.request, "q", "namespace", "label", "state", "page")
    namespace, state = given.get("namespace", object_name), given.get("state", one_of(_STATES))
    page = given.get("page", number(10**6)) or 1
    visible = await visit.visible()
    if namespace and visible.since(namespace) is None:
        visible = await visit.visible_in(namespace)

    matching = _search(backend.fleet.members(visible, namespace), given)
    listed = _in_state(matching, state)
    troubled = [member for member in matching if member.problems]
    troubled.sort(key=lambda member: _URGENCY[member.problems[0]])

    pages = max(math.ceil(len(listed) / _PAGE_SIZE), 1)
    page = min(page, pages)
    shown = listed[(page - 1) * _PAGE_SIZE :][:_PAGE_SIZE]
    pasts = [TaskName.within(visible, each.task.namespace, each.task.name) for each in shown]
    strips = await backend.database.read(
        lambda connection: [history.recent_results(connection, past) for past in pasts]
    )
    known_at = backend.fleet.known_at()
    return render(
        visit.request,
        visit.user,
        "overview.html",
        query=given.query,
        state=state,
        states=_STATES,
        namespaces=sorted(each for each in backend.fleet.namespaces if visible.since(each)),
        total=len(matching),
        phases=Counter([member.phase for member in matching]),
        troubled=len(troubled),
        problems=[
            (member, explain(member.problems[0], member.task, known_at))
            for member in troubled[:_PROBLEMS_SHOWN]
        ],
        listed=len(listed),
        rows=[
            (member, _schedule(member), tuple(result.state for result in strip))
            for member, strip in zip(shown, strips, strict=True)
        ],
        page=page,
        pages=pages,
        starts=_coming_starts(backend.forecast, listed, clock),
    )


def _schedule(member: Member) -> str:
    task = model_of(member.task)
    return in_words(trigger_in_force(task)) if has_spec(task) else task.status.schedule or "unknown"


def _search(members: list[Member], given: Parameters) -> list[Member]:
    for word in dict.fromkeys(given.get("q", lambda text: text.lower().split()) or ()):
        members = [member for member in members if word in member.full_name]
    if selector := given.get("label", Selector.parse):
        members = [member for member in members if selector.matches(member.task.labels)]
    return members


def _in_state(members: list[Member], state: str | None) -> list[Member]:
    if state == ATTENTION:
        return [member for member in members if member.problems]
    if state:
        return [member for member in members if member.phase == state or state in member.problems]
    return members


def _coming_starts(forecast: Forecast, members: list[Member], clock: Clock) -> dict[str, Any]:
    """Each bar is the busiest minute of a quarter of an hour, as in `ontick timeline`."""
    first = int(clock.now.timestamp()) // 60 + 1
    last = first + SPAN // timedelta(minutes=1) - 1
    counts = forecast.starts([member.uid for member in members])
    bars: dict[int, tuple[int, int]] = {}
    for minute in range(first, last + 1):
        bar = minute - minute % _BAR_MINUTES
        if (size := counts.get(minute, 0)) > bars.get(bar, (0, 0))[0]:
            bars[bar] = size, minute

    def time_of(minute: int) -> datetime:
        return datetime.fromtimestamp(minute * 60, UTC)

    def crowd(size: int, minute: int) -> Crowd:
        names = (m.task.name for m in members if forecast.starts_in(m.uid, minute))
        return Crowd(time_of(minute), size, list(islice(names, _NAMES_SHOWN)))

    busiest = sorted(bars.values(), key=lambda bar: -bar[0])[:_CROWDS_SHOWN]
    start, end = first - first % _BAR_MINUTES, last - last % _BAR_MINUTES + _BAR_MINUTES
    x, peak = TimeAxis(time_of(start), time_of(end), clock.zone), max(busiest, default=(0, 0))[0]
    return {
        "complete": forecast.complete,
        "x": x,
        "y": ValueAxis.of_counts(peak),
        "peak": peak,
        "bar_width": x.width(timedelta(minutes=_BAR_MINUTES * 0.72)),
        "bars": [(x.at(time_of(at)), size, time_of(minute)) for at, (size, minute) in bars.items()],
        "crowds": [crowd(size, minute) for size, minute in busiest if size > 1],
    }

"""`/runs` and `/api/v1/runs`: the runs of a period, across namespaces."""

from http import HTTPStatus

from aiohttp import web

from ontick.api.model import Json
from ontick.api.scalars import format_duration
from ontick.console.web.display.links import Links
from ontick.console.web.display.rendering import clock_of, render
from ontick.console.web.parameters import (
    RUN_FILTERS,
    RUN_STATES,
    Filters,
    Parameters,
    exact_times,
    number,
    position_text,
    run_filter,
)
from ontick.console.web.reading import history
from ontick.console.web.reading.history import RunFilter, StoredRun
from ontick.console.web.visit import Visit
from ontick.core.schedule.zones import load_zone

_PAGE_SIZE = 50
_ITEMS, _MOST_ITEMS = 100, 500
_PERIODS = {"1h": "1 hour", "12h": "12 hours", "24h": "24 hours", "7d": "7 days"}
_PERIOD = "24h"


async def runs_page(visit: Visit) -> web.Response:
    given, clock = Filters(visit.request, *RUN_FILTERS), clock_of(visit.request)
    wanted = run_filter(given, clock.now, clock.zone, _PERIOD)
    if exact := exact_times(given, wanted):  # So that the address means the same in every zone.
        location = Links.from_page(visit.request.path).to("runs", given.query | exact)
        return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": location})
    found, following = await _find(visit, wanted, _PAGE_SIZE)
    visible = await visit.visible()
    period = _PERIOD if "since" in given.mistakes else given.query.get("since", _PERIOD)
    retention = format_duration(visit.backend.settings.retention)
    periods = _PERIODS | {retention: f"All that is kept ({retention})"}
    periods.setdefault(period, f"From {clock.text(wanted.since)}")
    until = wanted.until and wanted.until.astimezone(clock.zone)
    return render(
        visit.request,
        visit.user,
        "runs.html",
        status=given.status,
        query=given.query,
        mistakes=given.mistakes,
        sees_nothing=visible.namespaces == {},
        wanted=wanted,
        until=f"{until:%Y-%m-%dT%H:%M}" if until else "",
        namespaces=sorted(filter(visible.since, await visit.backend.namespaces())),
        states=RUN_STATES,
        period=period,
        periods=periods,
        retention=retention,
        runs=found,
        losses=await visit.backend.losses(),
        last_words=await visit.last_words(found),
        following=following,
    )


async def runs_json(visit: Visit) -> web.Response:
    given = Parameters(visit.request, *RUN_FILTERS, "limit")
    wanted = run_filter(given, visit.backend.now(), load_zone("UTC"), None)
    found, following = await _find(visit, wanted, given.get("limit", number(_MOST_ITEMS)) or _ITEMS)
    return web.json_response({"items": [_item(run) for run in found], "next": following})


async def _find(visit: Visit, wanted: RunFilter, limit: int) -> tuple[list[StoredRun], str | None]:
    visible = await (visit.visible_in(wanted.namespace) if wanted.namespace else visit.visible())
    found, end = await visit.backend.database.read(
        lambda connection: history.find_runs(connection, visible, wanted, limit)
    )
    return await visit.redacted(found), position_text(end) if end else None


def _item(run: StoredRun) -> Json:
    return run.body | {"namespace": run.namespace, "task": run.task, "taskUID": run.task_uid}

"""What the pages that list a period share."""

from http import HTTPStatus
from typing import Any

from aiohttp import web

from ontick.api.scalars import format_duration
from ontick.console.web.access.visibility import Visible
from ontick.console.web.display.clock import Clock
from ontick.console.web.display.links import Links
from ontick.console.web.parameters import Filters, exact_times
from ontick.console.web.reading.activity import ActivityFilter
from ontick.console.web.reading.history import RunFilter
from ontick.console.web.visit import Visit

PAGE_SIZE = 50
RUNS_PERIOD = "24h"
ITEMS, MOST_ITEMS = 100, 500

_PERIODS = {"1h": "1 hour", "12h": "12 hours", "24h": "24 hours", "7d": "7 days"}


def to_exact_times(
    visit: Visit, given: Filters, wanted: RunFilter | ActivityFilter
) -> web.Response | None:
    """A redirect, if the address would mean another period in another zone."""
    if not (exact := exact_times(given, wanted)):
        return None
    path = visit.request.path
    location = Links.from_page(path).to(path.removeprefix("/"), given.query | exact)
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": location})


async def form_values(
    visit: Visit, given: Filters, wanted: RunFilter | ActivityFilter, clock: Clock, default: str
) -> dict[str, Any]:
    """What the template needs for its form. `default` is the period if none is given."""
    visible = await visit.visible()
    period = default if "since" in given.mistakes else given.query.get("since", default)
    retention = format_duration(visit.backend.settings.retention)
    periods = _PERIODS | {retention: f"All that is kept ({retention})"}
    periods.setdefault(period, f"From {clock.text(wanted.since)}")
    until = wanted.until and wanted.until.astimezone(clock.zone)
    return {
        "query": given.query,
        "mistakes": given.mistakes,
        "sees_nothing": visible.namespaces == {},
        "wanted": wanted,
        "until": f"{until:%Y-%m-%dT%H:%M}" if until else "",
        "namespaces": sorted(filter(visible.since, await visit.backend.namespaces())),
        "period": period,
        "periods": periods,
        "retention": retention,
        "losses": await visit.backend.losses(),
    }


async def visible_for(visit: Visit, wanted: RunFilter | ActivityFilter) -> Visible:
    return await (visit.visible_in(wanted.namespace) if wanted.namespace else visit.visible())

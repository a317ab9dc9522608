"""`/activity` and `/api/v1/activity`: what people and tools did to tasks, across namespaces."""

from aiohttp import web

from ontick.api.model import Json
from ontick.api.scalars import format_instant
from ontick.console.web.display.rendering import clock_of, render
from ontick.console.web.parameters import (
    Filters,
    Parameters,
    activity_filter,
    number,
    page_end_text,
)
from ontick.console.web.reading.activity import Activity, ActivityFilter, find_activity
from ontick.console.web.routes import periods
from ontick.console.web.visit import Visit
from ontick.core.schedule.zones import load_zone

_FILTERS = ("namespace", "task", "kind", "since", "until", "next")
_PERIOD = "7d"


async def activity_page(visit: Visit) -> web.Response:
    given, clock = Filters(visit.request, *_FILTERS), clock_of(visit.request)
    wanted = activity_filter(given, clock.now, clock.zone, _PERIOD)
    if (redirect := periods.to_exact_times(visit, given, wanted)) is not None:
        return redirect
    found, following = await _find(visit, wanted, periods.PAGE_SIZE)
    return render(
        visit.request,
        visit.user,
        "activity.html",
        status=given.status,
        **await periods.form_values(visit, given, wanted, clock, _PERIOD),
        activity=found,
        following=following,
    )


async def activity_json(visit: Visit) -> web.Response:
    given = Parameters(visit.request, *_FILTERS, "limit")
    wanted = activity_filter(given, visit.backend.now(), load_zone("UTC"), None)
    limit = given.get("limit", number(periods.MOST_ITEMS)) or periods.ITEMS
    found, following = await _find(visit, wanted, limit)
    return web.json_response({"items": list(map(_item, found)), "next": following})


async def _find(
    visit: Visit, wanted: ActivityFilter, limit: int
) -> tuple[list[Activity], str | None]:
    visible = await periods.visible_for(visit, wanted)
    found, end = await visit.backend.database.read(
        lambda connection: find_activity(connection, visible, wanted, limit)
    )
    return found, page_end_text(end) if end else None


def _item(each: Activity) -> Json:
    task = {"namespace": each.namespace, "task": each.task, "taskUID": each.task_uid}
    return {"kind": each.kind, "time": format_instant(each.time)} | task | each.body

"""`/runs` and `/api/v1/runs`: the runs of a period, across namespaces."""

from dataclasses import replace

from aiohttp import web
from sqlalchemy import Connection

from ontick.api.model import Json
from ontick.console.pod_logs.reading import Placement
from ontick.console.web.display.rendering import clock_of, render
from ontick.console.web.parameters import (
    RUN_FILTERS,
    RUN_STATES,
    Filters,
    Parameters,
    number,
    position_text,
    run_filter,
)
from ontick.console.web.reading import history
from ontick.console.web.reading.figures import unrecorded_runs
from ontick.console.web.reading.history import RunFilter, StoredRun
from ontick.console.web.routes import periods
from ontick.console.web.visit import Visit
from ontick.core.schedule.zones import load_zone


async def runs_page(visit: Visit) -> web.Response:
    given, clock = Filters(visit.request, *RUN_FILTERS), clock_of(visit.request)
    wanted = replace(
        run_filter(given, clock.now, clock.zone, periods.RUNS_PERIOD), before_replays=True
    )
    if (redirect := periods.to_exact_times(visit, given, wanted)) is not None:
        return redirect
    found, following = await _find(visit, wanted, periods.PAGE_SIZE)
    visible = await periods.visible_for(visit, wanted)
    return render(
        visit.request,
        visit.user,
        "runs.html",
        status=given.status,
        **await periods.form_values(visit, given, wanted, clock, periods.RUNS_PERIOD),
        states=RUN_STATES,
        runs=found,
        unrecorded=await visit.backend.database.read(lambda c: unrecorded_runs(c, visible, wanted)),
        last_words=await visit.last_words(found),
        following=following,
    )


async def runs_json(visit: Visit) -> web.Response:
    given = Parameters(visit.request, *RUN_FILTERS, "limit")
    wanted = run_filter(given, visit.backend.now(), load_zone("UTC"), None)
    limit = given.get("limit", number(periods.MOST_ITEMS)) or periods.ITEMS
    found, following = await _find(visit, wanted, limit)

    def read(connection: Connection) -> list[Json]:
        placements = history.placements_of(connection, (run.id for run in found))
        return [_item(run, history.before_replays(connection, run), placements) for run in found]

    return web.json_response({"items": await visit.backend.database.read(read), "next": following})


async def _find(visit: Visit, wanted: RunFilter, limit: int) -> tuple[list[StoredRun], str | None]:
    visible = await periods.visible_for(visit, wanted)
    found, end = await visit.backend.database.read(
        lambda connection: history.find_runs(connection, visible, wanted, limit)
    )
    return await visit.redacted(found), position_text(end) if end else None


def _item(
    run: StoredRun, earlier: list[StoredRun], placements: dict[tuple[int, int], Placement]
) -> Json:
    def placed(attempt: Json) -> Json:
        node, digest = placements.get((run.id, attempt["number"]), (None, None))
        added = {"node": node, "imageDigest": digest}
        return attempt | {field: value for field, value in added.items() if value}

    item: Json = run.body | {"namespace": run.namespace, "task": run.task, "taskUID": run.task_uid}
    if "attempts" in item:
        item["attempts"] = list(map(placed, item["attempts"]))
    if earlier:  # Their attempts are the run's own, and may quote what a container wrote.
        item["beforeReplays"] = [
            {field: value for field, value in each.body.items() if field != "attempts"}
            for each in earlier
        ]
    return item

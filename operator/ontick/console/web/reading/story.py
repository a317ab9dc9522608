"""What a post-mortem needs of one run: who did what to it, and what had changed before it."""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from ontick.api.reasons import RunState
from ontick.console.pod_logs.reading import Placement
from ontick.console.web.reading import history
from ontick.console.web.reading.activity import Activity, accepted_request, edits_between
from ontick.console.web.reading.figures import Image
from ontick.console.web.reading.history import StoredRun
from ontick.console.web.reading.tenancy import TaskName

_EDITS_SHOWN = 10


class Setting(NamedTuple):
    """Of a run's last attempt."""

    image: Image | None
    node: str | None


@dataclass(frozen=True)
class Comparison:
    """A failed run beside the last success before it."""

    success: StoredRun
    before: Setting
    after: Setting
    edits: list[Activity]
    has_more_edits: bool


@dataclass(frozen=True)
class Story:
    rounds: list[StoredRun]
    """The run before each replay, and then as it stands."""
    placements: dict[int, Placement]
    """By the number of the attempt."""
    cancellation: Activity | None
    dismissal: Activity | None
    comparison: Comparison | None


def story_of(connection: Connection, task: TaskName, run: StoredRun) -> Story:
    placements = history.placements_of(connection, [run.id])
    failed, cancelled = run.state == RunState.FAILED, run.run.reason == RunState.CANCELLED.value
    return Story(
        rounds=[*history.before_replays(connection, run), run],
        placements={number: placement for (_, number), placement in placements.items()},
        cancellation=accepted_request(connection, run, "cancel") if cancelled else None,
        dismissal=accepted_request(connection, run, "dismiss") if failed else None,
        comparison=_comparison(connection, task, run) if failed else None,
    )


def _comparison(connection: Connection, task: TaskName, run: StoredRun) -> Comparison | None:
    if not (success := history.last_success(connection, task, run.time)):
        return None
    # An edit changes no attempt that has already started.
    start, end = (
        (each.run.attempts and each.run.attempts[-1].start_time) or each.time
        for each in (success, run)
    )
    edits = edits_between(connection, task, start, end, _EDITS_SHOWN + 1)
    before, after = _setting(connection, success), _setting(connection, run)
    return Comparison(success, before, after, edits[:_EDITS_SHOWN], len(edits) > _EDITS_SHOWN)


def _setting(connection: Connection, run: StoredRun) -> Setting:
    if not run.run.attempts:
        return Setting(None, None)
    attempt, placements = run.run.attempts[-1], history.placements_of(connection, [run.id])
    node, digest = placements.get((run.id, attempt.number), (None, None))
    return Setting(Image(attempt.image, digest) if attempt.image else None, node)

"""A task's results in a period, for its figures and its plot. And what the gaps count."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, bindparam, func, select, type_coerce

from ontick.api.reasons import RunState
from ontick.console.storage.tables import GapKind, gaps, runs
from ontick.console.web.access.visibility import BEGINNING, Visible
from ontick.console.web.reading.history import RESULTS, WORKED, RunFilter, placements_of
from ontick.console.web.reading.tenancy import TaskName, may_see, of_tenant, with_owner

_GROUPS = 90
_MOST_RUNS = 50_000  # A little over 30 days of a run each minute.
_OF_TASK = (*of_tenant(runs, "start"), runs.c.task == bindparam("name"))


class ResultGroup(NamedTuple):
    """The runs with one result in a short time. Durations and lateness are in seconds."""

    state: str
    runs: int
    time: datetime
    last_row: int
    mean_duration: float | None
    longest_duration: float | None
    mean_lateness: float | None
    worst_lateness: float | None


class Image(NamedTuple):
    name: str
    digest: str | None

    def differs_from(self, other: "Image") -> bool:
        """A tag can move, and then only the digest shows it."""
        moved = self.digest and other.digest and self.digest != other.digest
        return self.name != other.name or bool(moved)


class ImageChange(NamedTuple):
    time: datetime
    before: Image
    after: Image


@dataclass(frozen=True)
class Figures:
    since: datetime | None
    """When the period begins. None if nothing is known of the task."""
    groups: list[ResultGroup]
    image_changes: list[ImageChange]
    in_gaps: Counter[str]
    """By result: the runs of the period that only the task's counts showed."""
    left_out: int
    """The runs of gaps that began before the period. They may or may not be in it."""

    @property
    def results(self) -> Counter[str]:
        total = self.in_gaps.copy()
        for group in self.groups:
            total[group.state] += group.runs
        return total

    @property
    def success_rate(self) -> str | None:
        """Rounded down, so that 100% means no failure. Cancelled runs count for neither side."""
        succeeded, failed = self.results[RunState.SUCCEEDED], self.results[RunState.FAILED]
        return f"{1000 * succeeded // (succeeded + failed) / 10:g}%" if succeeded + failed else None

    @property
    def mean_duration(self) -> float | None:
        good = (each for each in self.groups if each.state == RunState.SUCCEEDED)
        return mean([(each.mean_duration, each.runs) for each in good])

    @property
    def mean_lateness(self) -> float | None:
        return mean([(each.mean_lateness, each.runs) for each in self.groups])

    @property
    def worst_lateness(self) -> float:
        return max((each.worst_lateness or 0 for each in self.groups), default=0)


def mean(weighted: list[tuple[float | None, int]]) -> float | None:
    known = [(value, weight) for value, weight in weighted if value is not None]
    return fmean([value for value, _ in known], [weight for _, weight in known]) if known else None


def figures_of(
    connection: Connection, task: TaskName, since: datetime | None, now: datetime
) -> Figures:
    """With no `since`, for all that is kept. The period is shortened if it has too many runs."""
    values = task._asdict() | {"start": max(since or BEGINNING, task.since)}
    times = select(runs.c.time).where(*_OF_TASK)
    if cut := connection.scalar(
        times.order_by(runs.c.time.desc()).offset(_MOST_RUNS).limit(1), values
    ):
        since = values["start"] = cut
    first = connection.scalar(times.order_by(runs.c.time).limit(1), values)
    groups = _groups(connection, values, first, now) if first else []

    is_whole = (gaps.c.since >= (since or BEGINNING)).label("is_whole")
    counted = (func.sum(gaps.c.counts[result.lower()].as_integer()) for result in RESULTS)
    query = select(is_whole, func.min(gaps.c.since), *counted).group_by("is_whole")
    query = query.where(*of_tenant(gaps, "start"), gaps.c.task == task.name, _IS_UNRECORDED)
    in_gaps, left_out, beginnings = Counter[str](), 0, [first]
    for whole, began, *counts in connection.execute(query, values):
        found = Counter({result: int(n) for result, n in zip(RESULTS, counts, strict=True) if n})
        if not whole:
            left_out += found.total()
        elif found:
            in_gaps.update(found)
            beginnings.append(began)
    since = since or min(filter(None, beginnings), default=None)
    return Figures(since, groups, list(_image_changes(connection, groups)), in_gaps, left_out)


# With an expression for the kind, the index by task is used.
_IS_UNRECORDED = gaps.c.kind + "" == GapKind.UNRECORDED


def _groups(
    connection: Connection, values: dict[str, object], first: datetime, now: datetime
) -> list[ResultGroup]:
    milliseconds = max(int((now - first).total_seconds() * 1000) // _GROUPS, 1)
    period = (type_coerce(runs.c.time, BigInteger) // milliseconds).label("period")
    measures = (each(value) for value in (WORKED, runs.c.lateness) for each in (func.avg, func.max))
    query = (
        select(period, runs.c.state, func.count(), func.min(runs.c.time), func.max(runs.c.id))
        .add_columns(*measures)
        .where(*_OF_TASK)
        .group_by("period", runs.c.state)
    )
    rows = connection.execute(query, values)
    found = [ResultGroup(*row[1:]) for row in rows if row.state in RESULTS]
    return sorted(found, key=lambda group: group.time)


def _image_changes(connection: Connection, groups: list[ResultGroup]) -> Iterator[ImageChange]:
    """It looks at one run of each group, which is as exact as the plot can show it."""
    rows = [group.last_row for group in groups]
    placements, images = placements_of(connection, rows), list[tuple[datetime, Image]]()
    query = select(runs.c.id, runs.c.time, runs.c.body).where(runs.c.id.in_(rows))
    for row, time, body in connection.execute(query.order_by(runs.c.time, runs.c.id)):
        if "image" in (attempt := (body.get("attempts") or [{}])[-1]):
            placement = placements.get((row, attempt["number"]))
            image = Image(attempt["image"], placement.digest if placement else None)
            if images and not image.digest and image.name == images[-1][1].name:
                continue  # Compare the next one with the last known digest.
            images.append((time, image))
    for (_, before), (time, after) in pairwise(images):
        if after.differs_from(before):
            yield ImageChange(time, before, after)


def unrecorded_runs(
    connection: Connection, visible: Visible, wanted: RunFilter
) -> Counter[tuple[str, str]]:
    """By namespace and task: the matching runs in gaps that touch the period."""
    results = [result.lower() for result in RESULTS if wanted.state in (None, result)]
    if not results:
        return Counter()
    first, *others = (func.coalesce(gaps.c.counts[name].as_integer(), 0) for name in results)
    task = (gaps.c.namespace, gaps.c.task, gaps.c.task_uid)
    query = select(
        *task, func.min(gaps.c.time).label("time"), func.sum(sum(others, first)).label("runs")
    )
    query = query.where(gaps.c.kind == GapKind.UNRECORDED, gaps.c.time >= wanted.since)
    query = query.where(gaps.c.since <= wanted.until) if wanted.until else query
    query = query.where(gaps.c.namespace == wanted.namespace) if wanted.namespace else query
    query = query.where(gaps.c.task == wanted.task) if wanted.task else query
    by_task = query.group_by(*task).subquery()
    found = Counter[tuple[str, str]]()
    for row in connection.execute(with_owner(select(by_task).where(by_task.c.runs > 0), by_task)):
        if may_see(visible, row):
            found[row.namespace, row.task] += int(row.runs)
    return found

"""The facts about a live CronJob that decisions rest on."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from pydantic_core import to_json

from ontick.api.model import Json
from ontick.api.names import ABOUT_ANNOTATIONS, CRON_JOB_MARK_ANNOTATION
from ontick.api.scalars import format_instant
from ontick.core.text import sentence
from ontick.core.workload.fields import time_of
from ontick.core.workload.job import Job


class Mark(NamedTuple):
    """Which task last moved a CronJob's lastScheduleTime, and to which slot.

    After a crash, this tells a slot that the task was given from one that the CronJob ran.
    """

    slot: datetime
    task_uid: str
    reserved_after: datetime | None = None
    """Set while the slots after this time are only reserved, and so can be given back."""
    task: str = ""
    """The task's name, along with `reserved_after`."""

    @property
    def taken_until(self) -> datetime:
        return self.reserved_after or self.slot

    def __str__(self) -> str:
        text = f"{format_instant(self.slot)} {self.task_uid}"
        if not self.reserved_after:
            return text
        return f"{text} reserved-after {format_instant(self.reserved_after)} {self.task}"


@dataclass(frozen=True, slots=True, kw_only=True)
class CronJob:
    name: str
    uid: str
    version: int
    generation: int
    created: datetime
    suspended: bool
    last_schedule_time: datetime | None = None
    last_successful_time: datetime | None = None
    mark: Mark | None = None
    spec: bytes | None = None
    """As JSON. It is most of a CronJob's size, so it is kept only while a task follows it."""
    about: dict[str, str] | None = None
    """Its owner, runbook and description, by annotation. Kept only along with `spec`."""
    active: tuple[Json, ...] = ()
    """The entries of its status.active. Kept only along with `spec`."""

    @property
    def current_mark(self) -> Mark | None:
        """Its mark, unless lastScheduleTime has been moved since."""
        return self.mark if self.mark and self.mark.slot == self.last_schedule_time else None

    @property
    def reservation(self) -> Mark | None:
        mark = self.current_mark
        return mark if mark and mark.reserved_after else None

    @property
    def own_last_slot(self) -> datetime | None:
        """Its lastScheduleTime, if its controller has set that."""
        return None if self.current_mark else self.last_schedule_time

    @property
    def left_off(self) -> datetime:
        """No slot up to this time is still to run."""
        mark = self.current_mark
        return mark.taken_until if mark else self.last_schedule_time or self.created


@dataclass(frozen=True, kw_only=True)
class CronJobFacts:
    visible: bool = True
    """Whether the operator has the rights to CronJobs in the task's namespace."""
    source: CronJob | None = None
    """The CronJob that the task follows. If it follows none, the one that has its name."""
    namesake: bool = False
    """Whether a CronJob has the task's name."""
    older_follower: str | None = None
    """The name of an older task that follows the same CronJob."""
    read_live: bool = False
    """Whether `source` comes from a live read, and not from the cache."""
    jobs: Sequence[Job] | None = None
    """The answer to the question `ListOwnedJobs`."""


def read_cron_job(raw: Json, *, with_spec: bool) -> CronJob:
    metadata, status = raw["metadata"], raw.get("status") or {}
    return CronJob(
        name=metadata["name"],
        uid=metadata["uid"],
        version=int(metadata["resourceVersion"]),
        generation=metadata.get("generation", 0),
        created=datetime.fromisoformat(metadata["creationTimestamp"]),
        suspended=bool(raw["spec"].get("suspend")),
        last_schedule_time=time_of(status, "lastScheduleTime"),
        last_successful_time=time_of(status, "lastSuccessfulTime"),
        mark=_read_mark((metadata.get("annotations") or {}).get(CRON_JOB_MARK_ANNOTATION, "")),
        spec=to_json(raw["spec"]) if with_spec else None,
        about=_read_about(metadata.get("annotations") or {}) if with_spec else None,
        active=tuple(status.get("active") or ()) if with_spec else (),
    )


def _read_about(annotations: dict[str, str]) -> dict[str, str] | None:
    texts = {name: annotations.get(name, "").strip() for name in ABOUT_ANNOTATIONS}
    return {name: sentence(text) for name, text in texts.items() if text} or None


def _read_mark(text: str) -> Mark | None:
    words = dict(zip(("slot", "uid", "state", "after", "task"), text.split(), strict=False))
    slot, after = time_of(words, "slot"), time_of(words, "after")
    return Mark(slot, words.get("uid", ""), after, words.get("task", "")) if slot else None

"""The facts about a live CronJob that decisions rest on."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from pydantic_core import to_json

from ontick.api.model import Json
from ontick.api.names import ABOUT_ANNOTATIONS, CRON_JOB_MARK_ANNOTATION
from ontick.api.scalars import format_instant
from ontick.core.cronjob.handover import slot_of
from ontick.core.text import sentence
from ontick.core.workload.fields import time_of
from ontick.core.workload.job import Job, read_job


class Mark(NamedTuple):
    """Which task last moved a CronJob's lastScheduleTime, and to which slot.

    After a crash, this tells a slot that the task was given from one that the CronJob ran.
    """

    slot: datetime
    task_uid: str

    def __str__(self) -> str:
        return f"{format_instant(self.slot)} {self.task_uid}"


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


@dataclass(frozen=True)
class OwnedJobs:
    """What a CronJob's own Jobs show."""

    last_slot: datetime | None = None
    unfinished: tuple[Job, ...] = ()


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
    jobs: OwnedJobs | None = None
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
    )


def _read_about(annotations: dict[str, str]) -> dict[str, str] | None:
    texts = {name: annotations.get(name, "").strip() for name in ABOUT_ANNOTATIONS}
    return {name: sentence(text) for name, text in texts.items() if text} or None


def read_owned_jobs(raws: Iterable[Json]) -> OwnedJobs:
    jobs = [(slot_of(raw), read_job(raw)) for raw in raws]
    return OwnedJobs(
        last_slot=max((slot for slot, _ in jobs if slot), default=None),
        unfinished=tuple(job for _, job in jobs if not job.ending),
    )


def _read_mark(text: str) -> Mark | None:
    time, _, task_uid = text.partition(" ")
    slot = time_of({"slot": time}, "slot")
    return Mark(slot, task_uid) if slot else None

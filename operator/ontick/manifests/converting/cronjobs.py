"""From a CronJob's manifest to the manifests that take its place."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import ValidationError

from ontick.api import names
from ontick.api.model import Json
from ontick.core.cronjob.conversion import convert, follow
from ontick.core.cronjob.handover import record_of
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.manifests import nested
from ontick.manifests.checks import schema
from ontick.manifests.checks.job_fields import check_fields
from ontick.manifests.checks.tasks import check_task
from ontick.manifests.converting import unknown_values
from ontick.manifests.faults import Fault, Path, unknown_top_level
from ontick.manifests.placeholders import is_excused

VERSIONS = ("batch/v1", "batch/v1beta1")
RENAMES: dict[Path, Path] = {
    ("spec", "schedule"): ("spec", "trigger", "cron"),
    ("spec", "timeZone"): ("spec", "trigger", "timeZone"),
    ("spec", "startingDeadlineSeconds"): ("spec", "maxLateness"),
    ("spec", "successfulJobsHistoryLimit"): ("spec", "historyLimit"),
    ("spec", "jobTemplate", "spec", "backoffLimit"): ("spec", "retry", "maxAttempts"),
}
"""The fields of a CronJob that a task has elsewhere."""

_PATCH_CURE = "if this is a Kustomize patch, convert its whole folder with `ontick convert -k`"


def is_cronjob(data: Json) -> bool:
    """Whether it is meant as one, even with its kind or its version misspelt."""
    group = str(data.get("apiVersion")).partition("/")[0]
    return str(data.get("kind")).lower() == "cronjob" and "." not in group


def followed_by(data: Json) -> tuple[str, str] | None:
    """The namespace and name of the CronJob that `data` follows, if it is such a task."""
    name = data.get("kind") == names.KIND and nested.get(data, ("spec", "cronJobRef", "name"))
    return (identity(data)[0], str(name)) if name else None


def identity(data: Json) -> tuple[str, str]:
    namespace, name = (nested.get(data, ("metadata", key)) for key in ("namespace", "name"))
    return str(namespace or ""), str(name or "")


@dataclass(frozen=True)
class Converted:
    objects: list[Json]
    """The task; or the suspended CronJob and then its task; or, after an error, the CronJob."""
    notes: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)


@dataclass(frozen=True)
class Converter:
    now: datetime
    default_zone: str | None = None
    follow: bool = False

    def convert(self, cronjob: Json, *, complete: bool = True) -> Converted:
        """A CronJob that is not `complete` is a Kustomize base, which overlays may fill in."""
        unknown = unknown_values.paths_in(cronjob)
        converted = self._convert(cronjob, unknown, complete)
        schedule = nested.get(cronjob, unknown_values.SCHEDULE)
        no_schedule = any(fault.path == unknown_values.SCHEDULE for fault in converted.faults)
        if not complete and no_schedule and isinstance(schedule, str | None):
            return self._convert(cronjob, [*unknown, unknown_values.SCHEDULE], complete)
        return converted

    def _convert(self, cronjob: Json, unknown: list[Path], complete: bool) -> Converted:
        spec, faults = _read(unknown_values.with_samples(cronjob, unknown))
        faults += unknown_values.values_that_must_be_known(cronjob)
        if self.follow and not identity(cronjob)[1]:
            faults.append(Fault(("metadata", "name"), "is required, for the task to refer to"))
        if faults or not spec:
            return Converted([cronjob], faults=faults)
        try:
            task_for = follow if self.follow else convert
            metadata = cronjob.get("metadata") or {}
            conversion = task_for(metadata, spec, default_zone=self.default_zone)
        except CronJobError as error:
            fault = Fault(("spec", *error.field.split(".")), error.cause)
            return Converted([cronjob], faults=[fault])

        task = unknown_values.without_samples(conversion.task, cronjob, unknown)
        faults = check_task(task, self.now)[1] if complete else []
        kept = [nested.put(cronjob, ("spec", "suspend"), True)] if self.follow else []
        notes = list(conversion.notes)
        if unknown and complete:
            notes.append("placeholders are kept; run `ontick validate` once they are filled in")
        return Converted([*kept, task], notes, [f for f in faults if not is_excused(f, task)])


def _read(cronjob: Json) -> tuple[CronJobSpec | None, list[Fault]]:
    spec, faults = read_spec(cronjob)
    for index, fault in enumerate(faults):
        if len(fault.path) == 2 and not nested.has(cronjob, fault.path):
            faults[index] = Fault(fault.path, f"{fault.message}; {_PATCH_CURE}")
    if spec and not faults:
        # A migration has suspended the CronJob so that its task can run, and not to stop that too.
        with suppress(ValidationError):
            if (record := record_of(cronjob)) and record.done:
                spec.suspend = record.was_suspended
    return spec, faults


def read_spec(cronjob: Json) -> tuple[CronJobSpec | None, list[Fault]]:
    """Its spec, and what the API server would refuse in the manifest."""
    spec, faults = schema.parse(CronJobSpec, cronjob.get("spec") or {}, ("spec",))
    if cronjob.get("apiVersion") not in VERSIONS:
        faults.append(Fault(("apiVersion",), f"must be {' or '.join(VERSIONS)}"))
    if cronjob["kind"] != "CronJob":
        faults.append(Fault(("kind",), "must be CronJob"))
    faults += unknown_top_level(cronjob)
    faults += check_fields(cronjob.get("metadata"), "ObjectMeta", ("metadata",))
    if spec:
        template = check_fields(spec.job_template, "JobTemplateSpec", ("spec", "jobTemplate"))
        faults += (f for f in template if not (_is_copied(f.path) and is_excused(f, cronjob)))
    return spec, faults


def _is_copied(path: Path) -> bool:
    """Whether this part of a Job template goes to the task unread."""
    field = next(step for step in reversed(path) if isinstance(step, str))
    return field not in ("spec", "template", "metadata", "containers", "initContainers")

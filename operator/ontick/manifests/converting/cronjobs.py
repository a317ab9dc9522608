"""From a CronJob's manifest to the manifests that take its place."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import ValidationError

from ontick.api import names
from ontick.api.model import Json
from ontick.api.spec import FollowMode
from ontick.core.cronjob.conversion import Conversion, convert
from ontick.core.cronjob.following import why_not_shareable
from ontick.core.cronjob.handover import record_of
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.manifests import nested
from ontick.manifests.checks import schema
from ontick.manifests.checks.job_fields import check_fields
from ontick.manifests.checks.tasks import check_task
from ontick.manifests.converting import unknown_values
from ontick.manifests.converting.followers import follow, in_mode, mode_of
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

_SUSPEND = ("spec", "suspend")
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


def full_name(data: Json) -> str:
    return "/".join(filter(None, identity(data)))


@dataclass(frozen=True)
class Converted:
    objects: list[Json]
    """The task; or the CronJob and then its task; or, after an error, the CronJob."""
    notes: list[str] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)


@dataclass(frozen=True)
class Converter:
    now: datetime
    default_zone: str | None = None
    mode: FollowMode | None = None
    """None for a copy."""

    def convert(self, cronjob: Json, *, complete: bool = True) -> Converted:
        """A CronJob that is not `complete` is a Kustomize base, which overlays may fill in."""
        unknown = unknown_values.paths_in(cronjob)
        converted = self._convert(cronjob, unknown, complete)
        schedule = nested.get(cronjob, unknown_values.SCHEDULE)
        no_schedule = any(fault.path == unknown_values.SCHEDULE for fault in converted.faults)
        if not complete and no_schedule and isinstance(schedule, str | None):
            return self._convert(cronjob, [*unknown, unknown_values.SCHEDULE], complete)
        return converted

    def change_mode(self, task: Json, cronjob: Json | None, *, complete: bool = True) -> Converted:
        """The CronJob, if the input has it, and then its follower, both as the mode needs them."""
        was, objects = mode_of(task), [each for each in (cronjob, task) if each]
        if self.mode is None or was is None:
            return Converted(objects)
        schedule = CronJobSpec(
            schedule=str(nested.get(cronjob or {}, ("spec", "schedule"))), job_template={}
        )
        if self.mode == FollowMode.SHARE and (cause := why_not_shareable(schedule)):
            return Converted(objects, [f"left in mode {was}: {cause}"])
        changed = in_mode(task, self.mode)
        if mode_of(changed.task) != self.mode:
            return Converted(objects, changed.notes)
        task, exclusive = changed.task, self.mode == FollowMode.EXCLUSIVE
        # Kustomize may get the CronJob from elsewhere. The check of its build settles the rest.
        if (was == FollowMode.EXCLUSIVE) == exclusive or not (cronjob or complete):
            return Converted([*objects[:-1], task], changed.notes)
        if cronjob is None:
            message = "this mode needs a change of the CronJob's suspend; add it to the input"
            return Converted(objects, faults=[Fault(("spec", "cronJobRef"), message)])
        # Whether the work is stopped moves to the object that will say so.
        source, target = (cronjob, task) if exclusive else (task, cronjob)
        stopped = nested.get(source, _SUSPEND) or (exclusive and nested.get(task, _SUSPEND))
        target = (
            nested.put(target, _SUSPEND, stopped) if stopped else nested.without(target, _SUSPEND)
        )
        if exclusive:
            return Converted([nested.put(cronjob, _SUSPEND, True), target], changed.notes)
        return Converted([target, nested.without(task, _SUSPEND)], changed.notes)

    def _convert(self, cronjob: Json, unknown: list[Path], complete: bool) -> Converted:
        sampled = unknown_values.with_samples(cronjob, unknown)
        if self.mode:
            sampled = unknown_values.without_unknown_attempts(sampled)
        spec, faults = _read(sampled)
        if not self.mode:
            faults += unknown_values.values_that_must_be_known(cronjob)
        elif not identity(cronjob)[1]:
            faults.append(Fault(("metadata", "name"), "is required, for the task to refer to"))
        if faults or not spec:
            return Converted([cronjob], faults=faults)
        try:
            conversion = self._task_for(cronjob.get("metadata") or {}, spec)
        except CronJobError as error:
            fault = Fault(("spec", *error.field.split(".")), error.cause)
            return Converted([cronjob], faults=[fault])

        task, kept = conversion.task, []
        if self.mode == FollowMode.EXCLUSIVE:
            kept = [nested.put(cronjob, _SUSPEND, True)]
            unknown = [path for path in unknown if path == _SUSPEND]
        elif self.mode:
            kept, unknown = [cronjob], []
        task = unknown_values.without_samples(task, cronjob, unknown)
        faults = check_task(task, self.now)[1] if complete else []
        notes = list(conversion.notes)
        if unknown and complete:
            notes.append("placeholders are kept; run `ontick validate` once they are filled in")
        return Converted([*kept, task], notes, [f for f in faults if not is_excused(f, task)])

    def _task_for(self, metadata: Json, spec: CronJobSpec) -> Conversion:
        if self.mode:
            return follow(metadata, spec, self.mode, default_zone=self.default_zone)
        return convert(metadata, spec, default_zone=self.default_zone)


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

"""The CronJobs of an input, for the tasks in the same input that follow them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from ontick.api.spec import TaskSpec, Trigger
from ontick.core.cronjob.following import followed_trigger, why_not_shareable
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.manifests import nested
from ontick.manifests.checks.expectations import check_expectations
from ontick.manifests.checks.trigger import check_trigger
from ontick.manifests.documents import Manifest
from ontick.manifests.faults import Fault

_REF = ("spec", "cronJobRef", "name")
_CONTAINERS = ("spec", "jobTemplate", "spec", "template", "spec", "containers")
_ABOUT_SLOTS = ("catchUp", "maxLateness", "onFailure", "prepareAhead")
_FROM_THE_CRON_JOB = ("cron", "every")


class FollowedCronJobs:
    def __init__(self) -> None:
        self._cron_jobs: dict[tuple[str, str], Manifest] = {}
        self._tasks: list[tuple[Manifest, TaskSpec, str]] = []

    def add_object(self, manifest: Manifest) -> None:
        if (manifest.group, manifest.kind) == ("batch", "CronJob"):
            self._cron_jobs[manifest.metadata("namespace"), manifest.metadata("name")] = manifest

    def add_task(self, task: Manifest, spec: TaskSpec | None) -> None:
        if spec and spec.cron_job_ref:
            self._tasks.append((task, spec, spec.cron_job_ref.name))

    def followed_by(self, task: Manifest, spec: TaskSpec) -> Manifest | None:
        """A manifest without a namespace may be applied to any."""
        if not spec.cron_job_ref:
            return None
        name, namespace = spec.cron_job_ref.name, task.metadata("namespace")
        found = self._cron_jobs.get((namespace, name)) or self._cron_jobs.get(("", name))
        if found or namespace:
            return found
        return next((each for key, each in self._cron_jobs.items() if key[1] == name), None)

    def trigger_of(self, task: Manifest, spec: TaskSpec) -> Trigger | None:
        """The trigger in force. It has no kind if the CronJob's schedule is not known."""
        if cron_job := self.followed_by(task, spec):
            with suppress(CronJobError):
                return followed_trigger(spec, _schedule_of(cron_job))
        return (spec.trigger or Trigger()) if spec.follows_schedule else spec.trigger

    def faults(self, now: datetime) -> Iterator[tuple[Manifest, Fault]]:
        """A CronJob that the input lacks is no fault: it often comes from another chart."""
        first: dict[tuple[str, str], str] = {}
        for task, spec, name in self._tasks:
            own = task.metadata("name")
            if (other := first.setdefault((task.metadata("namespace"), name), own)) != own:
                message = f"task {other} follows this CronJob too, so the newer one will be Stalled"
                yield task, Fault(_REF, message)
            yield from ((task, fault) for fault in _without_effect(spec))
            if cron_job := self.followed_by(task, spec):
                yield from ((task, fault) for fault in _check(spec, cron_job, now))


def _without_effect(spec: TaskSpec) -> Iterator[Fault]:
    """A task that only watches has no say in when the CronJob's slots run."""
    if not spec.only_watches:
        return
    own = spec.model_dump(exclude_defaults=True, by_alias=True)
    in_trigger = [("trigger", name) for name in own.get("trigger", ()) if name != "timeZone"]
    for path in (*in_trigger, *((name,) for name in _ABOUT_SLOTS if name in own)):
        message = "has no effect in mode Watch, where the CronJob runs the slots; use mode Share"
        yield Fault(("spec", *path), message, warning=True)


def _schedule_of(cron_job: Manifest) -> CronJobSpec:
    schedule, zone = (nested.get(cron_job.data, ("spec", key)) for key in ("schedule", "timeZone"))
    zone = str(zone) if zone else None
    return CronJobSpec(schedule=str(schedule or ""), time_zone=zone, job_template={})


def _check(spec: TaskSpec, cron_job: Manifest, now: datetime) -> Iterator[Fault]:
    subject = f"CronJob {cron_job.metadata('name')}"
    if spec.shares_slots and (cause := why_not_shareable(_schedule_of(cron_job))):
        yield Fault(_REF, f"{subject}: {cause}; use mode Watch or Exclusive")
    active = nested.get(cron_job.data, ("spec", "suspend")) is False
    if active and not spec.cron_job_stays_active:
        message = f"{subject} sets suspend: false, so it runs the slots and the task is Stalled"
        yield Fault(_REF, f"{message}; set suspend: true", warning=True)
    containers = nested.get(cron_job.data, _CONTAINERS)
    if spec.main_container and isinstance(containers, list):
        names = [nested.get(container, ("name",)) for container in containers]
        if spec.main_container not in names:
            yield Fault(("spec", "mainContainer"), f"{subject} has no such container: only {names}")
    if not spec.follows_schedule:
        return
    try:
        trigger = followed_trigger(spec, _schedule_of(cron_job))
    except CronJobError as error:
        unfilled = "$" in str(nested.get(cron_job.data, ("spec", error.field)))
        yield Fault(_REF, f"{subject}: {error}", warning=unfilled)
        return
    if not trigger:
        return
    yield from check_expectations(spec, trigger, now)
    for fault in check_trigger(trigger, now):
        if fault.path[-1] in _FROM_THE_CRON_JOB:
            fault = replace(fault, path=_REF, message=f"{subject}: spec.schedule: {fault.message}")
        yield fault

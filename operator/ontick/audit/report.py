"""Running every check on every CronJob."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

from ontick.api.model import Json
from ontick.audit import followers
from ontick.audit.findings import Finding, Reason
from ontick.audit.inventory import AuditedCronJob, Inventory
from ontick.audit.runs import check_results, check_running, check_slots
from ontick.audit.schedules import Timetable, check_schedule
from ontick.core.cronjob.spec import CronJobError


@dataclass(frozen=True)
class Item:
    cron_job: AuditedCronJob
    task: Json | None
    timetable: Timetable | None
    findings: list[Finding]
    """The worst first."""

    @property
    def name(self) -> str:
        return "/".join(filter(None, (self.cron_job.namespace, self.cron_job.name)))

    @property
    def is_stopped(self) -> bool:
        """Whether somebody has suspended the work, and not only handed it to a task."""
        if self.task and followers.is_exclusive(self.task):
            return self.cron_job.spec.suspend and bool(self.task["spec"].get("suspend"))
        return self.cron_job.spec.suspend

    def to_json(self) -> Json:
        return {
            "namespace": self.cron_job.namespace,
            "name": self.cron_job.name,
            "findings": [{"reason": f.reason.value, "message": f.message} for f in self.findings],
        }


def audit(
    inventory: Inventory,
    now: datetime,
    *,
    default_zone: str | None = None,
    ignored: Collection[Reason] = (),
) -> list[Item]:
    """An item for each CronJob, the worst first."""
    items = [_item(cron_job, inventory, default_zone) for cron_job in inventory.cron_jobs]
    runs_in_utc = _runs_in_utc(items)
    for item in items:
        found = [*item.findings, *_check(item, inventory, now, runs_in_utc)]
        by_rank = sorted(found, key=lambda finding: finding.reason.rank)
        item.findings[:] = (finding for finding in by_rank if finding.reason not in ignored)

    def order(item: Item) -> tuple[int, str]:
        return item.findings[0].reason.rank if item.findings else len(Reason), item.name

    return sorted(items, key=order)


def _item(cron_job: AuditedCronJob, inventory: Inventory, default_zone: str | None) -> Item:
    task = inventory.task_of(cron_job)
    try:
        return Item(cron_job, task, Timetable.of(cron_job.spec, default_zone), [])
    except CronJobError as error:
        return Item(cron_job, task, None, [Finding(Reason.INVALID_SCHEDULE, str(error))])


def _runs_in_utc(items: list[Item]) -> bool:
    """The controller manager does not tell its zone, but the slots that it ran show it."""
    fits = [
        timetable.names(slot)
        for item in items
        if (timetable := item.timetable) and (slot := item.cron_job.last_slot)
        if timetable.depends_on_zone and not timetable.zone_is_known
    ]
    return bool(fits) and all(fits)


def _check(item: Item, inventory: Inventory, now: datetime, runs_in_utc: bool) -> Iterator[Finding]:
    cron_job, task, timetable = item.cron_job, item.task, item.timetable
    jobs = inventory.jobs_of(cron_job)
    task_runs = task is not None and followers.runs_the_slots(task, cron_job)
    yield from check_running(cron_job, inventory, timetable)
    if task and task_runs:
        yield from followers.check_problems(task, cron_job.seen_at)
    else:
        yield from check_results(cron_job, jobs, timetable)
        if timetable:
            yield from check_slots(cron_job, jobs, timetable, runs_in_utc=runs_in_utc)
    if timetable and not item.is_stopped:
        cured = followers.cured_by(task) if task and task_runs else set()
        yield from (each for each in check_schedule(timetable, now) if each.reason not in cured)
    if task:
        yield from followers.check_policy(task, cron_job)
    else:
        yield from followers.check_unfollowed(cron_job, inventory)

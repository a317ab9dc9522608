"""What a CronJob's status and its Jobs show about its runs."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from ontick.api.scalars import format_duration
from ontick.audit.findings import Finding, Reason
from ontick.audit.inventory import AuditedCronJob, Inventory
from ontick.audit.schedules import Timetable
from ontick.core.workload.job import Job
from ontick.core.workload.pod import Pod
from ontick.views.words import counted, relative, roughly

_TIME_TO_START = timedelta(minutes=10)
_CONTROLLER_DELAY = timedelta(minutes=2)
_HUNG_FACTOR = 3
_HUNG_WITHOUT_HISTORY, _HUNG_BEFORE_NEXT_SLOT = timedelta(hours=1), timedelta(days=1)
_FARTHEST_ZONE = timedelta(hours=14)
_REPLACEMENTS = 3
# With a shorter TTL, a Job may be gone before the CronJob controller has seen it succeed.
_SHORTEST_TTL = 10


def check_results(
    cron_job: AuditedCronJob, jobs: list[Job], timetable: Timetable | None
) -> Iterator[Finding]:
    ends = [job.ending.time or job.created for job in jobs if job.ending and job.ending.succeeded]
    success = max(filter(None, (cron_job.last_success, *ends)), default=None)
    cause = _last_failure(cron_job, jobs, success) or _replaced(cron_job, success, timetable)
    if cause and success:
        yield Finding(
            Reason.FAILING, f"{cause}; last success {relative(success, cron_job.seen_at)}"
        )
    elif cause:
        yield Finding(Reason.NEVER_SUCCEEDED, cause)


def _last_failure(
    cron_job: AuditedCronJob, jobs: list[Job], success: datetime | None
) -> str | None:
    now, slot = cron_job.seen_at, cron_job.last_slot
    ended = [(job, job.ending) for job in jobs if job.ending]
    if ended:
        job, ending = ended[-1]
        time = ending.time or job.created
        # History limits may have deleted a later success, and kept this Job.
        if not ending.succeeded and not (success and success > time):
            return f"Job {job.name} failed {relative(time, now)}: {ending.reason}".rstrip(": ")
    ttl = (cron_job.spec.job_template.get("spec") or {}).get("ttlSecondsAfterFinished")
    if slot is None or cron_job.active or cron_job.taken_over or ttl in range(_SHORTEST_TTL):
        return None
    if any(job.created >= slot for job in jobs) or (success and success >= slot):
        return None
    return f"the Job of {relative(slot, now)} did not succeed, and is gone"


def _replaced(
    cron_job: AuditedCronJob, success: datetime | None, timetable: Timetable | None
) -> str | None:
    """Replace deletes a Job that is too slow, so no failed Job shows it."""
    since = max(filter(None, (success, cron_job.created, cron_job.edited)), default=None)
    if cron_job.spec.concurrency_policy != "Replace" or not cron_job.active:
        return None
    if not (timetable and since and cron_job.last_slot) or cron_job.taken_over:
        return None
    slots = timetable.after(since).span(since, cron_job.last_slot)
    if slots is None or slots.size <= _REPLACEMENTS:
        return None
    return f"{counted(slots.size - 1, 'slot')} had no success; Replace may stop each Job too early"


def check_running(
    cron_job: AuditedCronJob, inventory: Inventory, timetable: Timetable | None
) -> Iterator[Finding]:
    jobs, now = inventory.jobs_of(cron_job), cron_job.seen_at
    durations = [
        job.ending.time - job.started_at
        for job in jobs
        if job.ending and job.ending.succeeded and job.ending.time and job.started_at
    ]
    longest = max(durations, default=None)
    hung = []
    for job in jobs:
        if job.ending or job.suspended or job.deleting:
            continue
        began = job.started_at or job.created
        if cause := _why_not_started(inventory.pending_pod_of(job), now):
            hung.append(f"Job {job.name} cannot start after {roughly(now - began)}: {cause}")
        elif not job.deadline and _is_too_long(began, now, longest, timetable):
            usual = "" if longest is None else f"; it took at most {roughly(longest)} before"
            hung.append(f"Job {job.name} has run for {roughly(now - began)}{usual}")
    if hung:
        more = f" (and {counted(len(hung) - 1, 'more Job')})" if hung[1:] else ""
        yield Finding(Reason.HUNG, hung[0] + more)


def _why_not_started(pod: Pod | None, now: datetime) -> str | None:
    if pod is None or now - pod.created < _TIME_TO_START:
        return None
    if pod.unschedulable:
        return pod.unschedulable.partition(":")[0]
    waiting = (each.reason for each in (*pod.init_containers, *pod.containers) if each.waiting)
    return next((reason for reason in waiting if reason != "PodInitializing"), None)


def _is_too_long(
    began: datetime, now: datetime, longest: timedelta | None, timetable: Timetable | None
) -> bool:
    usual = _HUNG_WITHOUT_HISTORY if longest is None else _HUNG_FACTOR * longest
    if now - began <= max(usual, _TIME_TO_START):
        return False
    reached_next_slot = timetable is not None and timetable.after(began).span(began, now)
    return bool(reached_next_slot) or now - began > _HUNG_BEFORE_NEXT_SLOT


def check_slots(
    cron_job: AuditedCronJob, jobs: list[Job], timetable: Timetable, *, runs_in_utc: bool
) -> Iterator[Finding]:
    """Slots that should have started. Where the zone is in doubt, only those due in every zone."""
    spec, now = cron_job.spec, cron_job.seen_at
    if spec.suspend or (last := cron_job.last_slot or cron_job.created) is None:
        return
    blocked = spec.concurrency_policy == "Forbid" and cron_job.active
    deadline, since = spec.starting_deadline_seconds, last
    if deadline is not None and not blocked:  # It may have been resumed too late for those slots.
        since = max(last, cron_job.edited or last)
    sure = timetable.zone_is_known or not timetable.depends_on_zone or runs_in_utc
    margin = timedelta(0) if sure else _FARTHEST_ZONE
    slots = timetable.after(last).span(since + margin, now - _CONTROLLER_DELAY - margin)
    if slots is None:
        return
    lost = f"{counted(slots.size, 'slot')} did not start, the first {relative(slots.first, now)}"
    if blocked:
        name = cron_job.active[0]
        ended = any(job.name == name and job.ending for job in jobs)
        state = ", which has ended but is still in status.active" if ended else ""
        yield Finding(Reason.BLOCKED, f"{lost}: Forbid waits for Job {name}{state}")
    elif deadline is not None:
        limit = format_duration(timedelta(seconds=min(deadline, 10**9)))
        yield Finding(Reason.BEHIND, f"{lost}; its starting deadline is {limit}")
    else:
        yield Finding(Reason.BEHIND, f"{lost}; its Events may say why")

"""A CronJob's task: whether there is one, what is wrong with it, and where its policy differs."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from pydantic import ValidationError

from ontick.api.model import Json
from ontick.api.reasons import ProblemType
from ontick.api.spec import TRIGGER_KINDS, FollowMode, TaskSpec
from ontick.audit.findings import Finding, Reason
from ontick.audit.inventory import AuditedCronJob, Inventory
from ontick.core.cronjob.conversion import convert
from ontick.core.cronjob.spec import CronJobError
from ontick.manifests import nested
from ontick.manifests.converting.followers import mode_of
from ontick.views.problems import Health

# What decides when and how often work runs. How much history is kept does not.
_POLICY = (
    ("concurrencyPolicy",),
    ("maxLateness",),
    ("retry", "maxAttempts"),
    ("retry", "maxAge"),
    ("pendingTimeout",),
    ("lease", "onExpiry"),
)
_REASONS = {
    ProblemType.FAILING: Reason.FAILING,
    ProblemType.RUN_TOO_LONG: Reason.HUNG,
    ProblemType.CANNOT_START: Reason.HUNG,
    ProblemType.STALLED: Reason.BLOCKED,
    ProblemType.OVERDUE: Reason.BLOCKED,
}


def is_exclusive(task: Json) -> bool:
    """As a copy is, too."""
    return mode_of(task) in (None, FollowMode.EXCLUSIVE)


def runs_the_slots(task: Json, cron_job: AuditedCronJob) -> bool:
    """If it does, the CronJob's status no longer tells how the runs went."""
    return is_exclusive(task) and cron_job.spec.suspend


def cured_by(task: Json) -> set[Reason]:
    """The faults of a CronJob's schedule that do not matter while this task runs the slots."""
    trigger = task["spec"].get("trigger") or {}
    if not trigger.keys().isdisjoint(TRIGGER_KINDS):
        return set(Reason)
    return {Reason.CLOCK_CHANGE, Reason.NO_TIME_ZONE}


def check_problems(task: Json, now: datetime) -> Iterator[Finding]:
    for problem in Health.of(task).problems(now):
        reason = _REASONS.get(problem.type, Reason.BEHIND)
        yield Finding(reason, f"task {task['metadata']['name']}: {problem.message}")


def check_unfollowed(cron_job: AuditedCronJob, inventory: Inventory) -> Iterator[Finding]:
    if not inventory.sees_tasks:
        return
    if cron_job.spec.suspend and cron_job.taken_over:
        message = "it is suspended, and the task that ran its slots is gone, so nothing runs"
        yield Finding(Reason.LEFT_SUSPENDED, message)
    elif inventory.uses_ontick and not cron_job.spec.suspend:
        yield Finding(Reason.NOT_FOLLOWED, "no task follows it, so it has no history and no alerts")


def check_policy(task: Json, cron_job: AuditedCronJob) -> Iterator[Finding]:
    """A task without a mode inherits nothing, so its defaults count too."""
    if mode_of(task) in (None, FollowMode.WATCH):
        return
    inherits = bool(task["spec"]["cronJobRef"].get("mode"))
    with suppress(CronJobError, ValidationError):
        own = TaskSpec.model_validate(task["spec"]).to_json()
        theirs = TaskSpec.model_validate(convert({}, cron_job.spec).task["spec"]).to_json()
        differences = [
            f"{'.'.join(path)} is {_shown(own, path)}, not {_shown(theirs, path)}"
            for path in _POLICY
            if nested.get(own, path) != nested.get(theirs, path)
            and (not inherits or nested.has(task["spec"], path))
        ]
        if differences:
            name = task["metadata"]["name"]
            yield Finding(Reason.POLICY_DIFFERS, f"in task {name}, {'; '.join(differences)}")


def _shown(spec: Json, path: tuple[str, ...]) -> str:
    value = nested.get(spec, path)
    return "unset" if value is None else json.dumps(value).strip('"')

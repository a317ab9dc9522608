"""Public names: the resource, its labels and annotations, and the names derived from a task."""

import hashlib
from datetime import datetime
from enum import StrEnum

GROUP = "ontick.dev"
VERSION = "v1"
API_VERSION = f"{GROUP}/{VERSION}"
KIND = "ScheduledTask"
POLICY_KIND, POLICY_PLURAL = "SchedulePolicy", "schedulepolicies"
PLURAL = "scheduledtasks"
SHORT_NAME = "stask"

TASK_LABEL = "ontick.dev/task"
TASK_UID_LABEL = "ontick.dev/task-uid"
"""On a Job that a task made, and whose only owner is a CronJob."""
RUN_LABEL = "ontick.dev/run"
ATTEMPT_LABEL = "ontick.dev/attempt"
JOB_NAME_LABEL = "batch.kubernetes.io/job-name"

SCHEDULED_TIME_ANNOTATION = "ontick.dev/scheduled-time"
REQUEST_ANNOTATION = "ontick.dev/request"
CRONJOB_SLOT_ANNOTATION = "batch.kubernetes.io/cronjob-scheduled-timestamp"
LEASE_HOLDER_ANNOTATION = "ontick.dev/lease-holder"
LEASE_EXPIRY_ANNOTATION = "ontick.dev/lease-expires-at"
HELD_TTL_ANNOTATION = "ontick.dev/ttl-seconds-after-finished"
STOPPED_AT_ANNOTATION = "ontick.dev/stopped-at"
PARAMETERS_ANNOTATION = "ontick.dev/parameters"
POOL_ANNOTATION = "ontick.dev/pool"
MUTEX_ANNOTATION = "ontick.dev/mutex"
SHARD_ANNOTATION = "ontick.dev/shard"

SUSPENSION_NAME_ANNOTATION = "ontick.dev/suspension-name"
OWNER_ANNOTATION = "ontick.dev/owner"
RUNBOOK_ANNOTATION = "ontick.dev/runbook"
DESCRIPTION_ANNOTATION = "kubernetes.io/description"
ABOUT_ANNOTATIONS = (OWNER_ANNOTATION, RUNBOOK_ANNOTATION, DESCRIPTION_ANNOTATION)
"""What people write about a task, or about its CronJob, for whoever is on call."""

SUBMISSION_ANNOTATION = "ontick.dev/submission"
"""A digest of the work that a program submitted."""
MIGRATED_FROM_ANNOTATION = "ontick.dev/migrated-from"
CRON_JOB_MARK_ANNOTATION = "ontick.dev/last-slot"
REQUEST_PREFIX = "request.ontick.dev/"
REQUESTED_BY_PREFIX = "requested-by.ontick.dev/"
REASON_PREFIX = "reason.ontick.dev/"
TOKEN_PREFIXES = (REQUEST_PREFIX, REQUESTED_BY_PREFIX, REASON_PREFIX)
"""The annotations of one request: what is asked, by whom and why. Each ends in its token."""

SCHEDULING_GATE = "ontick.dev/due"
DEFAULT_CONTAINER = "task"
MANAGED_BY = "ontick.dev/operator"
"""In the spec of a Job whose pod the operator creates itself."""

_LABEL_LENGTH = 63
# Leaves room in 63 characters for the digest, the run, the attempt and an Indexed Job's index.
_JOB_STEM_LENGTH = 30


class Launcher(StrEnum):
    """Who creates the pods of new Jobs."""

    JOB_CONTROLLER = "job-controller"
    DIRECT = "direct"


def digest(text: str, length: int = 8) -> str:
    """A short, stable fingerprint of `text`, in hexadecimal."""
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def task_label(name: str) -> str:
    """The value of TASK_LABEL: the task's name, shortened with a digest if a label needs it."""
    if len(name) <= _LABEL_LENGTH:
        return name
    return f"{name[: _LABEL_LENGTH - 11].rstrip('.-')}-{digest(name, 10)}"


def job_prefix(name: str, uid: str) -> str:
    """What the names of all Jobs of this task, and of no other, begin with."""
    stem = name[:_JOB_STEM_LENGTH].replace(".", "-").rstrip("-")
    return f"{stem}-{digest(f'{name}/{uid}')}-"


def job_name(name: str, uid: str, run: int, attempt: int) -> str:
    """The name of an attempt's Job. It is the lock: a second creation is refused."""
    return f"{job_prefix(name, uid)}{run}-{attempt}"


def slot_job_name(cron_job: str, slot: datetime) -> str:
    """The name that a CronJob gives the Job of a slot."""
    return f"{cron_job}-{int(slot.timestamp()) // 60}"

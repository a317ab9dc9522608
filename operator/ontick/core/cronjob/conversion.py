"""From a CronJob to the task that behaves most like it."""

import json
import re
from dataclasses import dataclass

from ontick.api import names
from ontick.api.limits import MAX_CONCURRENT, MAX_KEPT_RUNS
from ontick.api.model import Json
from ontick.core.cronjob.handover import MIGRATION_ANNOTATION
from ontick.core.cronjob.retries import take_retries
from ontick.core.cronjob.spec import CronJobError, CronJobSpec
from ontick.core.cronjob.trigger import duration_of, trigger_of

_DECLARED_METADATA = ("name", "generateName", "namespace", "labels", "annotations")
# Written on the live object by the tools that applied it. They describe the CronJob alone.
_BOOKKEEPING = {
    "kubectl.kubernetes.io/last-applied-configuration",
    "argocd.argoproj.io/tracking-id",
    "kustomize.toolkit.fluxcd.io/name",
    "kustomize.toolkit.fluxcd.io/namespace",
    MIGRATION_ANNOTATION,
    names.CRON_JOB_MARK_ANNOTATION,
}
# A CronJob has a failed Job only for a run that failed, and alerts rely on that.
_ONE_FAILED_JOB = {"keepFailedJobs": "Last"}
_ONE_ATTEMPT = {"retry": {"maxAttempts": 1}, "lease": {"onExpiry": "Wait"}}
# How the downward API names the label that holds the Job's name.
_READS_JOB_NAME = re.compile(r"metadata\.labels\['(batch\.kubernetes\.io/)?job-name'\]")


@dataclass(frozen=True)
class Conversion:
    task: Json
    notes: list[str]
    """What the task will do otherwise than the CronJob did."""


def convert(metadata: Json, spec: CronJobSpec, *, default_zone: str | None = None) -> Conversion:
    """Raises CronJobError. The fields of the Job template must be of their proper types."""
    notes: list[str] = []
    fields = {
        "trigger": trigger_of(spec, default_zone, notes),
        **_admission(spec, notes),
        "historyLimit": _kept(spec.successful_jobs_history_limit, notes),
        "failedJobsHistoryLimit": _kept(spec.failed_jobs_history_limit, notes),
        **_ONE_FAILED_JOB,
    }
    template = _template(spec)
    fields |= take_retries(template["spec"], notes) | {"jobTemplate": template}
    if fields["retry"]["maxAttempts"] > 1:
        notes.append(
            "keepFailedJobs: Last deletes a failed attempt's logs when the next attempt starts, "
            "so that a retry fires no KubeJobFailed alert; set All to keep them"
        )
    if _READS_JOB_NAME.search(json.dumps(template)):
        notes.append(
            "the pod reads its Job's name, which no longer ends in the slot as minutes since "
            "1970; if it needs the slot, read the variable ONTICK_SCHEDULED_TIME"
        )
    for dropped in ("ownerReferences", "finalizers"):
        if metadata.get(dropped):
            notes.append(f"metadata.{dropped} is left out; it ties the CronJob to a controller")
    task = {
        "apiVersion": names.API_VERSION,
        "kind": names.KIND,
        "metadata": _declared(metadata),
        "spec": fields,
    }
    return Conversion(task, list(dict.fromkeys(notes)))


def inherited_policy(spec: CronJobSpec, *, job_retries: bool = False) -> Json:
    """The fields that a task with a mode takes from its CronJob. Raises CronJobError.

    With `job_retries` the Job replaces a failed or lost pod itself, so a run is one attempt.
    """
    fields = _admission(spec, []) | _ONE_FAILED_JOB | take_retries(_template(spec)["spec"], [])
    fields.pop("suspend", None)
    return fields | _ONE_ATTEMPT if job_retries else fields


def followed_template(spec: CronJobSpec, *, job_retries: bool) -> Json:
    """A live CronJob's Job template. Without `job_retries`, the retries are the task's to make."""
    template = _template(spec)
    if not job_retries:
        take_retries(template["spec"], [])
    metadata = template.get("metadata") or {}
    copied = {field: metadata[field] for field in ("labels", "annotations") if field in metadata}
    return {"metadata": copied, "spec": template["spec"]}


def _admission(spec: CronJobSpec, notes: list[str]) -> Json:
    policy = spec.concurrency_policy or "Allow"
    fields: Json = {"concurrencyPolicy": policy}
    if policy == "Allow":
        fields["maxConcurrent"] = MAX_CONCURRENT
        notes.append(f"at most {MAX_CONCURRENT} runs overlap; the CronJob had no limit")
    if policy == "Replace":
        notes.append(
            "Replace waits for the old pods to end before it starts the new run, "
            "and that wait counts towards any maxLateness"
        )
    if (deadline := spec.starting_deadline_seconds) is not None:
        fields["maxLateness"] = duration_of(deadline)
        if deadline == 0:
            notes.append("startingDeadlineSeconds 0 let no Job start; maxLateness 1s lets most")
    if "suspend" in spec.model_fields_set:
        fields["suspend"] = spec.suspend
    if spec.suspend:
        notes.append(
            "the task is suspended, as the CronJob is; on resuming it waits for its next slot, "
            "where a CronJob runs the last missed"
        )
    return fields


def _kept(limit: int, notes: list[str]) -> int:
    if limit > MAX_KEPT_RUNS:
        notes.append(f"a history limit is cut to {MAX_KEPT_RUNS}, the most for a task")
    return min(limit, MAX_KEPT_RUNS)


def _template(spec: CronJobSpec) -> Json:
    template: Json = json.loads(json.dumps(spec.job_template))  # A copy that shares no part.
    job = template.get("spec") or {}
    if not ((job.get("template") or {}).get("spec") or {}).get("containers"):
        raise CronJobError("jobTemplate.spec.template.spec.containers", "list at least one")
    if (job.get("backoffLimit") or 0) < 0:
        raise CronJobError("jobTemplate.spec.backoffLimit", "must be 0 or more")
    for holder in (template, job["template"]):
        (holder.get("metadata") or {}).pop("creationTimestamp", None)
        if not holder.get("metadata"):
            holder.pop("metadata", None)
    return template


def _declared(metadata: Json) -> Json:
    declared = {}
    for field, value in metadata.items():
        if isinstance(value, dict):
            value = {key: text for key, text in value.items() if key not in _BOOKKEEPING}
        if field in _DECLARED_METADATA and value:
            declared[field] = value
    return declared

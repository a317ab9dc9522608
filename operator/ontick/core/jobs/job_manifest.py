"""The Job for one attempt."""

import json
from datetime import UTC, datetime
from typing import NamedTuple

from ontick.api import names
from ontick.api.model import Json
from ontick.api.reasons import RunState
from ontick.api.scalars import format_instant
from ontick.api.status import Attempt, Run
from ontick.api.task import Metadata
from ontick.core.draft import Draft
from ontick.core.following.handover import has_namesake
from ontick.core.workload import parameters
from ontick.core.workload.fields import Place, owner_reference
from ontick.core.workload.template import can_launch_directly, is_single_pod, template_of


class JobForm(NamedTuple):
    """What the cluster's policies may force a Job to be like. The dry run chooses it."""

    launcher: names.Launcher = names.Launcher.JOB_CONTROLLER
    interim_ttl: int | None = None


def chosen_form(draft: Draft) -> JobForm:
    wanted, found = draft.snapshot.leader.launcher, draft.status.launcher
    launcher = found if found == names.Launcher.JOB_CONTROLLER else wanted
    return JobForm(launcher, draft.status.interim_ttl)


def idempotency_key(metadata: Metadata, run: Run) -> str:
    """The same for every attempt, replay and backfill of one slot or request, given its values."""
    work = run.request or format_instant(run.scheduled_time.astimezone(UTC))
    if run.partial:  # Otherwise an idempotent job would take it for the full run, and do nothing.
        work += f"/{names.digest(_values_as_json(run), 16)}"
    return f"{metadata.namespace}/{metadata.name}/{work}"


def _values_as_json(run: Run) -> str:
    return json.dumps(run.parameters, sort_keys=True, ensure_ascii=False)


def job_manifest(draft: Draft, run: Run, attempt: Attempt, form: JobForm) -> Json:
    zone = draft.schedule.zone if draft.schedule else UTC

    def local(instant: datetime | None) -> str:
        return format_instant(instant.astimezone(zone)) if instant else ""

    variables = {
        "ONTICK_TASK": draft.metadata.name,
        "ONTICK_RUN_ID": str(run.id),
        "ONTICK_ATTEMPT": str(attempt.number),
        "ONTICK_SCHEDULED_TIME": local(run.scheduled_time),
        "ONTICK_LAST_SUCCESSFUL_SLOT": local(draft.status.last_successful_slot),
        "ONTICK_IDEMPOTENCY_KEY": idempotency_key(draft.metadata, run),
    }
    job = _manifest(draft, run, attempt, variables)
    job["metadata"]["annotations"] |= {
        names.SCHEDULED_TIME_ANNOTATION: format_instant(run.scheduled_time),
        names.CRONJOB_SLOT_ANNOTATION: local(run.scheduled_time.replace(microsecond=0)),
        names.LEASE_HOLDER_ANNOTATION: draft.snapshot.leader.identity,
        names.LEASE_EXPIRY_ANNOTATION: format_instant(draft.now + draft.spec.lease.duration),
    }
    if job["spec"].get("manualSelector"):  # Otherwise Kubernetes adds it. Logs are found by it.
        pod = job["spec"]["template"]["metadata"]
        pod["labels"] = pod["labels"] | {names.JOB_NAME_LABEL: attempt.job}
    if run.request:
        job["metadata"]["annotations"][names.REQUEST_ANNOTATION] = run.request
    if run.partial:
        job["metadata"]["annotations"][names.PARAMETERS_ANNOTATION] = _values_as_json(run)
    if draft.spec.shares_slots:
        return job  # It must start and expire without an operator too.
    # Until the outcome is recorded the Job is the only evidence, so it must not expire.
    # An invalid TTL stays, for the API server to refuse.
    if isinstance(ttl := job["spec"].get("ttlSecondsAfterFinished"), int) and 0 <= ttl < 2**31:
        del job["spec"]["ttlSecondsAfterFinished"]
        job["metadata"]["annotations"][names.HELD_TTL_ANNOTATION] = str(ttl)
        if form.interim_ttl is not None:
            job["spec"]["ttlSecondsAfterFinished"] = form.interim_ttl
    if form.launcher == names.Launcher.DIRECT and can_launch_directly(job):
        job["spec"]["managedBy"] = names.MANAGED_BY
    if run.state == RunState.STAGED:
        pod = job["spec"]["template"]["spec"]
        gates = pod.get("schedulingGates") or []
        pod["schedulingGates"] = [*gates, {"name": names.SCHEDULING_GATE}]
    return job


def _manifest(draft: Draft, run: Run, attempt: Attempt, variables: dict[str, str]) -> Json:
    task, template = draft.metadata, template_of(draft.spec)
    retries_itself = draft.snapshot.task.spec.keeps_job_retries
    labels = {
        names.TASK_LABEL: names.task_label(task.name),
        names.RUN_LABEL: str(run.id),
        names.ATTEMPT_LABEL: str(attempt.number),
    }

    pod_metadata = template["spec"]["template"].get("metadata") or {}
    if held := Place(
        draft.spec.pool, draft.spec.mutex, draft.snapshot.leader.selector
    ).annotations():
        pod_metadata = pod_metadata | {
            "annotations": (pod_metadata.get("annotations") or {}) | held
        }
    pod = template["spec"]["template"]["spec"] | (
        {} if retries_itself else {"restartPolicy": "Never"}
    )
    for kind in ("initContainers", "containers"):
        if pod.get(kind):
            pod[kind] = [_container(draft, run, each, variables) for each in pod[kind]]

    spec = ({} if retries_itself else {"podReplacementPolicy": "Failed"}) | template["spec"]
    spec["template"] = spec["template"] | {
        "metadata": pod_metadata | {"labels": (pod_metadata.get("labels") or {}) | labels},
        "spec": pod,
    }
    if is_single_pod(spec) and not retries_itself:
        spec["backoffLimit"] = 0

    metadata = template.get("metadata") or {}
    owner = owner_reference(task.name, task.uid, controller=not has_namesake(draft))
    if draft.spec.shares_slots and (cron_job := draft.snapshot.cron_job.source):
        owner = {"apiVersion": "batch/v1", "kind": "CronJob", "controller": True}
        owner |= {"name": cron_job.name, "uid": cron_job.uid}
        labels = labels | {names.TASK_UID_LABEL: task.uid}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": attempt.job,
            "namespace": task.namespace,
            # Kubernetes gives a Job without labels those of its pod. Ours would prevent that.
            "labels": (metadata.get("labels") or pod_metadata.get("labels") or {}) | labels,
            "annotations": dict(metadata.get("annotations") or {}),
            "ownerReferences": [owner],
        },
        "spec": spec,
    }


def _container(draft: Draft, run: Run, container: Json, built_in: dict[str, str]) -> Json:
    values = parameters.variables(draft.spec, run.parameters, container)
    # The kubelet would expand $(NAME).
    variables = built_in | {name: value.replace("$", "$$") for name, value in values.items()}
    # Ours go first, so that the template's own variables can refer to them as $(NAME).
    env = [{"name": name, "value": value} for name, value in variables.items()]
    env += [var for var in container.get("env") or () if str(var.get("name")) not in variables]
    return container | {"env": env}

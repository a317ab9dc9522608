"""Answers the operator's requests from the storage."""

from dataclasses import dataclass
from typing import Any

from ontick.kube.errors import ApiError, ConflictError, NotFoundError
from tests.simulation.cluster.objects import (
    JOB_NAME,
    JOB_UID,
    JOBS,
    PODS,
    TASKS,
    key,
    merged,
    name,
    selects,
    uid,
)
from tests.simulation.timeline import instant

REFUSED_IMAGE = "not a reference"


@dataclass(kw_only=True)
class Request:
    method: str
    kind: str
    namespace: str | None
    name: str | None
    query: dict
    body: Any
    sender: Any
    sent: float
    pass_began: float
    policies: dict
    """By name: the spec of each policy that its sender had heard of."""
    outlived_term: bool = False
    """Whether its sender was deposed while it was frozen, or while a webhook held the request."""

    @property
    def writes(self):
        return self.method != "GET" and "dryRun" not in self.query

    @property
    def creates_job(self):
        return self.writes and self.method == "POST" and self.kind == JOBS

    @property
    def creates_pod(self):
        return self.writes and self.method == "POST" and self.kind == PODS

    @property
    def writes_status(self):
        return self.writes and self.kind == TASKS

    def __str__(self):
        target = name(self.body) if self.method == "POST" else self.name or ""
        return f"{self.method} {self.kind} {target}".strip()


class ApiServer:
    def __init__(self, storage):
        self._storage = storage
        self.job_quota_full = False
        self.pod_quota_full_until = 0
        self.drops_managed_by = False
        self.refused_for_quota = set()
        """The names of the tasks that have had a Job refused by the quota."""
        self.serving = None
        """The operator's request that is taking effect right now."""
        self.listeners = []
        """Each is called with a write that was accepted, and whether it changed anything."""

    def serve(self, request):
        self.serving, version = request, self._storage.version
        try:
            reply = getattr(self, f"_{request.method.lower()}")(request)
        finally:
            self.serving = None
        for listener in self.listeners if request.writes else ():
            listener(request, self._storage.version != version)
        return reply

    def _get(self, request):
        if request.name:
            return self._find(request)
        items = [] if request.kind == "events" else self._storage.all(request.kind)
        return {
            "metadata": {"resourceVersion": str(self._storage.version)},
            "items": [raw for raw in items if _selects(request, raw)],
        }

    def _post(self, request):
        if request.creates_pod:
            return self._create_pod(request)
        if request.kind == PODS:
            return request.body
        job = request.body
        if self.drops_managed_by:
            job = merged(job, {"spec": {"managedBy": None}})
        if job["spec"]["template"]["spec"]["containers"][0]["image"] == REFUSED_IMAGE:
            raise ApiError(422, f'Job.batch "{name(job)}" is invalid: image: Invalid value')
        if self.job_quota_full:
            self.refused_for_quota.add(job["metadata"]["ownerReferences"][0]["name"])
            raise ApiError(403, "exceeded quota: count/jobs.batch")
        if self._storage.get(JOBS, *key(job)):
            raise ConflictError(409, f'jobs.batch "{name(job)}" already exists')
        if request.writes:
            return self._storage.create(JOBS, job)
        return merged(
            job, {"metadata": {"uid": "dry-run", "creationTimestamp": instant(request.sent)}}
        )

    def _create_pod(self, request):
        pod = request.body
        if request.sent < self.pod_quota_full_until:
            raise ApiError(403, "exceeded quota: pods")
        if self._storage.get(PODS, *key(pod)):
            raise ConflictError(409, f'pods "{name(pod)}" already exists')
        (job,) = pod["metadata"]["ownerReferences"]
        # A real API server puts these into the Job's template.
        labels = {JOB_NAME: job["name"], JOB_UID: job["uid"]}
        defaults = {"metadata": {"labels": labels}, "spec": {"terminationGracePeriodSeconds": 30}}
        return self._storage.create(PODS, merged(defaults, pod))

    def _patch(self, request):
        old = self._find(request)
        if request.writes_status:
            values = {operation["path"]: operation["value"] for operation in request.body}
            _require(old, "resourceVersion", values.get("/metadata/resourceVersion"))
            return self._storage.replace(TASKS, old | {"status": values["/status"]})
        patch = request.body
        for field in ("uid", "resourceVersion"):
            _require(old, field, patch["metadata"].get(field))
        if lifted := [gate["name"] for gate in patch.get("spec", {}).get("schedulingGates", ())]:
            gates = [g for g in old["spec"].get("schedulingGates", ()) if g["name"] not in lifted]
            patch = merged(patch, {"spec": {"schedulingGates": gates}})
        return self._storage.patch(request.kind, old, patch)

    def _delete(self, request):
        old = self._find(request)
        for field, expected in request.body["preconditions"].items():
            _require(old, field, expected)
        self._storage.delete(request.kind, old, request.body["propagationPolicy"])
        return {"details": {"uid": uid(old)}}

    def _find(self, request):
        found = self._storage.get(request.kind, request.namespace, request.name)
        if found is None:
            raise NotFoundError(404, f'{request.kind} "{request.name}" not found')
        return found


def _require(raw, field, expected):
    if expected not in (None, raw["metadata"][field]):
        raise ConflictError(409, f"the object has been modified: its {field} differs")


def _selects(request, raw):
    return (
        request.namespace in (None, raw["metadata"]["namespace"])
        and request.query.get("fieldSelector") in (None, f"metadata.name={name(raw)}")
        and selects(request.query.get("labelSelector"), raw)
    )

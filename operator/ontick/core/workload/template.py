"""A task's Job template: where it comes from, and what is wrong with it or overridden in it."""

from typing import Any

from pydantic.alias_generators import to_snake

from ontick.api.limits import MAX_IMAGE
from ontick.api.model import Json
from ontick.api.names import DEFAULT_CONTAINER, MANAGED_BY
from ontick.api.spec import IMAGE_COMPANIONS, ConcurrencyPolicy, TaskSpec
from ontick.core.text import tail

Images = tuple[tuple[str, str], ...]
"""The name and the image of each ordinary container."""

_DEFAULT_GRACE_SECONDS = 30
# Every decision checks the template, so its size is bounded.
_MOST_CONTAINERS, _MOST_ENTRIES = 200, 10_000
_KUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_POD_FIELDS = {"service_account_name", "image_pull_secrets"}
_CONTAINER_FIELDS = {"image", *map(to_snake, IMAGE_COMPANIONS)} - _POD_FIELDS

# The parts of a template that ontick reads or adds to. The API server checks all the rest.
_METADATA: Json = {"labels": {}, "annotations": {}}
_IGNORED = {"name", "generateName", "namespace", "creationTimestamp"}  # As in a CronJob.
_CONTAINERS: list[Json] = [{"env": [{}]}]
_SHAPE = {
    "metadata": _METADATA,
    "spec": {
        "template": {
            "metadata": _METADATA,
            "spec": {
                "containers": _CONTAINERS,
                "initContainers": _CONTAINERS,
                "schedulingGates": [{}],
            },
        }
    },
}


class TemplateError(ValueError):
    """A template from which no Job can be built."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"spec.{field}: {cause}")
        self.field = field
        self.cause = cause


def template_of(spec: TaskSpec) -> Json:
    """`jobTemplate`, or the one that `image` and its companions stand for. Do not modify it."""
    if spec.job_template is not None:
        return spec.job_template
    container = spec.model_dump(mode="json", include=_CONTAINER_FIELDS, exclude_none=True)
    pod = spec.model_dump(mode="json", include=_POD_FIELDS, exclude_none=True)
    pod["containers"] = [{"name": DEFAULT_CONTAINER, **container}]
    return {"spec": {"template": {"spec": pod}}}


def images_of(job_spec: Json) -> Images:
    """For a Job, or a template that has been checked."""
    containers = job_spec["template"]["spec"].get("containers") or ()
    return tuple((str(each.get("name")), str(each.get("image") or "")) for each in containers)


def main_image(images: Images, main: str | None) -> str | None:
    """Of a very long name the end is kept, which has the tag or the digest."""
    image = dict(images).get(main or "") or next((image for _, image in images), "")
    return tail(image, MAX_IMAGE) or None


def check_template(spec: TaskSpec) -> None:
    """Raises TemplateError for all that can be known to be wrong without an API server."""
    names = [DEFAULT_CONTAINER]
    if (template := spec.job_template) is not None:
        for field in template.keys() - _SHAPE.keys():
            raise TemplateError(
                f"jobTemplate.{field}", "unknown field; a Job template has metadata and spec"
            )
        _check_shape(template, _SHAPE, "jobTemplate")
        for field in (template.get("metadata") or {}).keys() - _METADATA.keys() - _IGNORED:
            raise TemplateError(
                f"jobTemplate.metadata.{field}", "unknown field; set labels and annotations here"
            )
        pod = ((template.get("spec") or {}).get("template") or {}).get("spec") or {}
        if not pod.get("containers"):
            raise TemplateError(
                "jobTemplate.spec.template.spec.containers", "list at least one container"
            )
        if spec.main_container and not is_single_pod(template["spec"]):
            raise TemplateError(
                "mainContainer", "needs a Job of one pod; use a native sidecar for several"
            )
        names = [str(container.get("name")) for container in pod["containers"]]
    if spec.main_container and spec.main_container not in names:
        raise TemplateError(
            "mainContainer", f'no container is called "{spec.main_container}"; use one of {names}'
        )


def _check_shape(value: Any, shape: Any, path: str, entries: int = 0) -> int:
    """Returns `entries` plus the entries of the lists in `value`."""
    if not isinstance(value, type(shape)):
        raise TemplateError(path, f"must be a {'list' if isinstance(shape, list) else 'mapping'}")
    if isinstance(shape, list):
        entries += len(value)
        if shape is _CONTAINERS and len(value) > _MOST_CONTAINERS:
            raise TemplateError(path, f"has more than {_MOST_CONTAINERS} containers; use fewer")
        if entries > _MOST_ENTRIES:
            cause = f"brings the template to more than {_MOST_ENTRIES:,} containers and variables"
            raise TemplateError(path, f"{cause}; take variables from a ConfigMap with envFrom")
        for index, item in enumerate(value):
            entries = _check_shape(item, shape[0], f"{path}[{index}]", entries)
        return entries
    for name, inner in shape.items():
        if value.get(name) is not None:
            entries = _check_shape(value[name], inner, f"{path}.{name}", entries)
    return entries


def is_single_pod(job_spec: Json) -> bool:
    return (
        job_spec.get("parallelism") in (None, 1)
        and job_spec.get("completions") in (None, 1)
        and job_spec.get("backoffLimitPerIndex") is None
    )


def is_delegated(job_spec: Json) -> bool:
    return job_spec.get("managedBy") not in (None, "kubernetes.io/job-controller", MANAGED_BY)


def is_simple(job_spec: Json) -> bool:
    """Whether the Job is one ordinary pod that is tried once."""
    return (
        is_single_pod(job_spec)
        and not job_spec.get("backoffLimit")
        and not job_spec.get("podFailurePolicy")
        and not job_spec.get("manualSelector")
        and job_spec.get("completionMode") in (None, "NonIndexed")
    )


def can_launch_directly(job: Json) -> bool:
    """Whether the Job needs nothing of the Job controller, and asks for no other."""
    spec = job["spec"]
    ours = spec.get("managedBy") in (None, MANAGED_BY)
    return ours and is_simple(spec) and not (spec.get("suspend") or is_queued(job))


def overrides(spec: TaskSpec) -> list[str]:
    """Warnings about what a checked template says and ontick will not do."""
    job = template_of(spec)["spec"]
    found = []
    if job["template"]["spec"].get("restartPolicy") not in (None, "Never"):
        found.append("spec.jobTemplate: restartPolicy is forced to Never; set spec.retry instead")
    if is_single_pod(job) and job.get("backoffLimit") not in (None, 0):
        found.append("spec.jobTemplate: backoffLimit is forced to 0; set spec.retry instead")
    return found


def outlasts_lateness(spec: TaskSpec) -> bool:
    """Whether, under Replace, a checked template's pod may take until a slot is missed to stop."""
    pod = template_of(spec)["spec"]["template"]["spec"]
    grace = pod.get("terminationGracePeriodSeconds")
    return (
        spec.concurrency_policy == ConcurrencyPolicy.REPLACE
        and spec.max_lateness is not None
        and spec.max_lateness.total_seconds()
        <= (_DEFAULT_GRACE_SECONDS if grace is None else grace)
    )


def can_stage(spec: TaskSpec) -> bool:
    """Whether a checked template's Job can wait behind a scheduling gate at no cost to it."""
    if spec.job_template is None:
        return True
    job = spec.job_template["spec"]
    return is_single_pod(job) and not (
        job.get("activeDeadlineSeconds")  # It would count the wait.
        or job.get("suspend")
        or is_delegated(job)  # Nobody would lift a gate in another cluster.
        or is_queued(spec.job_template)  # It would hold quota.
        or job["template"]["spec"].get("nodeName")  # Such a pod cannot have a gate.
    )


def is_queued(job: Json) -> bool:
    parts = job, job["spec"]["template"]
    return any(_KUEUE_LABEL in ((part.get("metadata") or {}).get("labels") or {}) for part in parts)

"""The faults of what a task runs, which on a cluster the dry run of its Job would find."""

import re
from collections.abc import Iterator
from typing import Any

from ontick.api.model import Json
from ontick.api.spec import TaskSpec
from ontick.core.workload.template import TemplateError, check_template, overrides
from ontick.manifests.checks.job_fields import check_fields
from ontick.manifests.checks.job_values import check_values
from ontick.manifests.checks.metadata import check_dns_label, check_labels_and_annotations
from ontick.manifests.faults import UNRENDERED, Fault, Path

_TEMPLATE = ("spec", "jobTemplate")
_POD = (*_TEMPLATE, "spec", "template", "spec")
_OPEN_COMPANIONS = ("env", "envFrom", "resources", "securityContext")


def check_workload(spec: Json) -> Iterator[Fault]:
    """`spec` is as it was written, and may have faults in its other fields."""
    companions = {name: spec.get(name) for name in _OPEN_COMPANIONS}
    faults = list(check_fields(companions, "Container", ("spec",)))
    yield from faults or check_values(companions, "Container", ("spec",))
    if isinstance(account := spec.get("serviceAccountName"), str):
        yield from check_values({"serviceAccountName": account}, "PodSpec", ("spec",))
    if isinstance(spec.get("image"), str):
        yield from _check_image(spec["image"], ("spec", "image"))

    if spec.get("cronJobRef"):  # The template is the CronJob's.
        return
    template, main = spec.get("jobTemplate"), spec.get("mainContainer")
    if faults := list(check_fields(template, "JobTemplateSpec", _TEMPLATE)):
        yield from faults
        return
    workload = TaskSpec.model_construct(
        job_template=template, main_container=main if isinstance(main, str) else None
    )
    try:
        check_template(workload)
    except TemplateError as error:
        steps = re.findall(r"[^.\[\]]+", error.field)
        yield Fault(("spec", *(int(s) if s.isdecimal() else s for s in steps)), error.cause)
        return
    if template is not None:
        yield from _check_job(template)
        yield from check_values(template, "JobTemplateSpec", _TEMPLATE)
        for override in overrides(workload):
            field, _, message = override.removeprefix("spec.jobTemplate: ").partition(" ")
            around = _POD if field == "restartPolicy" else (*_TEMPLATE, "spec")
            yield Fault((*around, field), message, warning=True)


def _check_job(template: Json) -> Iterator[Fault]:
    pod_template = template["spec"]["template"]
    yield from check_labels_and_annotations(template.get("metadata"), (*_TEMPLATE, "metadata"))
    yield from check_labels_and_annotations(pod_template.get("metadata"), (*_POD[:-1], "metadata"))
    pod = pod_template["spec"]
    volumes = {volume.get("name") for volume in pod.get("volumes") or () if volume}
    names = set()
    for group in ("containers", "initContainers"):
        for index, container in enumerate(pod.get(group) or ()):
            path, name = (*_POD, group, index), container.get("name")
            if not name:
                yield Fault((*path, "name"), "is required")
            elif name in names:
                yield Fault((*path, "name"), f'another container is called "{name}"')
            else:
                yield from check_dns_label(name, (*path, "name"))
            names.add(name)
            yield from _check_image(container.get("image"), (*path, "image"))
            for at, mount in enumerate(container.get("volumeMounts") or ()):
                if (mount or {}).get("name") not in volumes:
                    yield Fault((*path, "volumeMounts", at, "name"), "no volume has this name")


def _check_image(image: Any, path: Path) -> Iterator[Fault]:
    if not image:
        yield Fault(path, "is required")
    elif "{{" in image:
        yield Fault(path, UNRENDERED)
    elif image != image.strip():
        yield Fault(path, "has a space at its start or end, for which pods are refused")

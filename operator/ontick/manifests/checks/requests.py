"""The faults of a task's parameters, and of the requests that its manifest carries."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from ontick.api import names
from ontick.api.model import Json
from ontick.api.spec import TaskSpec
from ontick.core.requests.request_syntax import (
    RefusedError,
    RunAt,
    RunNow,
    StartBackfill,
    Suspend,
    accepted_values,
    delayed_start,
    parse_request,
    suspension_end,
)
from ontick.core.schedule.zones import load_zone
from ontick.core.workload.parameters import clashes, declaration_faults
from ontick.manifests.faults import Fault

_PARAMETERS = ("spec", "parameters")


def check_parameters(spec: TaskSpec, *, sound_template: bool) -> Iterator[Fault]:
    seen = Counter[str]()
    for position, parameter in enumerate(spec.parameters or ()):
        seen[parameter.name] += 1
        if seen[parameter.name] > 1:
            cause = f'another parameter is called "{parameter.name}"'
            yield Fault((*_PARAMETERS, position, "name"), cause)
    for position, field, cause in declaration_faults(spec):
        yield Fault((*_PARAMETERS, position, field), cause)
    for position, field, cause in clashes(spec) if sound_template else ():
        yield Fault((*_PARAMETERS, position, field), cause, warning=True)


def check_requests(annotations: Json, spec: TaskSpec | None, now: datetime) -> Iterator[Fault]:
    """Warnings, because a request that is refused does the task no harm."""
    for key, value in annotations.items():
        path = ("metadata", "annotations", key)
        if key.startswith(names.REQUESTED_BY_PREFIX):
            cause = "must name whoever applies this file, or the cluster refuses it; remove it"
            yield Fault(path, cause, warning=True)
        try:
            if key.startswith(names.REQUEST_PREFIX):
                _check_request(value or "", spec, now)
        except RefusedError as error:
            yield Fault(path, str(error), warning=True)


def _check_request(value: str, spec: TaskSpec | None, now: datetime) -> None:
    request = parse_request(value)
    if not spec:
        return
    if isinstance(request, RunNow | RunAt | StartBackfill):
        accepted_values(spec, request.values)
    zone = spec.trigger.time_zone if spec.trigger else "UTC"
    if isinstance(request, RunAt):
        delayed_start(request.time, load_zone(zone), now)
    elif isinstance(request, Suspend) and request.end:
        suspension_end(request.end, load_zone(zone), now)

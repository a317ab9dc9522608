"""Rewriting what selects a CronJob: targets, replacements, variables and field specs."""

import re
from collections.abc import Iterator
from typing import Any

from ontick.api import names
from ontick.api.model import Json
from ontick.manifests import nested
from ontick.manifests.converting.cronjobs import RENAMES
from ontick.manifests.faults import Fault, dotted
from ontick.manifests.kustomize.patches import selects_cronjobs

_TASK = {"apiVersion": names.API_VERSION, "group": names.GROUP, "version": names.VERSION}
_FIELD_PATHS = {dotted(old): dotted(new) for old, new in RENAMES.items()}
# A task holds these in another form, so a value cannot simply be copied to or from them.
_REWRITTEN = ("spec.startingDeadlineSeconds", "spec.jobTemplate.spec.backoffLimit")
_SELECTING = ("select", "objref")


def selecting_tasks(data: Any) -> Any:
    """`data`, in which each selector of CronJobs now selects their tasks, and the same fields."""
    if isinstance(data, list):
        return [selecting_tasks(item) for item in data]
    if not isinstance(data, dict):
        return data
    new = {key: selecting_tasks(value) for key, value in data.items()}
    if _names_cronjob_fields(data):
        for key in new.keys() & {"fieldPath", "fieldPaths", "fieldref"}:
            new[key] = _renamed(new[key])
    if selects_cronjobs(data):
        new["kind"] = re.sub(r"\bCronJob\b", names.KIND, str(data["kind"]))
        for key in _TASK.keys() & data.keys():
            if data["kind"] == "CronJob":
                new[key] = _TASK[key]
            else:
                del new[key]  # It selects other kinds too.
    return new


def uncopyable_fields(data: Any) -> Iterator[Fault]:
    for path, mapping in nested.mappings_in(data):
        fields = mapping.get("fieldPaths")
        written = fields if isinstance(fields, list) else [mapping.get("fieldPath")]
        for field in _REWRITTEN:
            if field in written and _names_cronjob_fields(mapping):
                cause = f"a task has {_FIELD_PATHS[field]} for {field}, with another value"
                yield Fault(path, f"{cause}; set the field with a patch, then convert again")


def _names_cronjob_fields(mapping: Json) -> bool:
    selectors = [mapping, *(mapping.get(key) for key in _SELECTING)]
    return any(isinstance(each, dict) and selects_cronjobs(each) for each in selectors)


def _renamed(value: Any) -> Any:
    if isinstance(value, list):
        return [_renamed(item) for item in value]
    if isinstance(value, dict):
        return {key: _renamed(item) for key, item in value.items()}
    return _FIELD_PATHS.get(value, value)

"""A chart renders `mutex:` with no value. The API server stores that null, and it means unset."""

import pytest

from ontick.api.crd import crd
from tests.tasks import shell

(VERSION,) = crd()["spec"]["versions"]
SPEC = VERSION["schema"]["openAPIV3Schema"]["properties"]["spec"]


def nulls(schema):
    return {name: None for name, field in schema["properties"].items() if field.get("nullable")}


@pytest.mark.usefixtures("node", "operator")
def test_tasks_with_every_optional_field_null_run_and_are_shown(inline, new_task):
    spec = nulls(SPEC) | shell("true") | {"retry": nulls(SPEC["properties"]["retry"])}
    trigger = nulls(SPEC["properties"]["trigger"]) | {"onceAfter": "0s"}
    once, idle = new_task("once", **spec | {"trigger": trigger}), new_task("idle", **spec)
    assert once.created["spec"]["cronJobRef"] is None

    once.phase("Completed")
    idle.phase("Idle")
    for command in (("list",), ("describe", "once"), ("runs",)):
        assert "once" in inline(*command).stdout
    assert "Idle" in inline("describe", "idle").stdout
    inline("timeline")

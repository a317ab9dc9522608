"""What the release offered is a subset of what is offered today. This part needs no cluster."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from devtools.cluster.helm import CHART, render
from devtools.released import released_chart, released_env, released_tree
from tests.upgrade.subsets import inlined, lost, narrowed, shape

CRD = "files/scheduledtasks.ontick.dev.yaml"
# Each has a step in the changelog.
CHANGED_ON_PURPOSE = ["ontick operator lost: --launch-window defaults to 8"]
EVERY_PART = {part: {"enabled": True} for part in ("serviceMonitor", "prometheusRule", "console")}


def both(file):
    return (yaml.safe_load((chart / file).read_text()) for chart in (released_chart(), CHART))


def interface(env):
    command = [sys.executable, "-P", Path(__file__).with_name("interface.py")]
    return json.loads(subprocess.check_output(command, env=os.environ | env))


def test_every_command_flag_and_public_python_name_is_still_there():
    released, today = interface(released_env()), interface({})
    assert Path(released["file"]).is_relative_to(released_tree())
    assert not Path(today["file"]).is_relative_to(released_tree())
    promised = {name: old for name, old in released["names"].items() if old["promised"]}
    assert "--pool repeats" in promised["ontick operator"]["offers"]
    assert "member status" in promised["ontick.api.task.ScheduledTask"]["offers"]
    assert "parameter now" in promised["ontick.core.decide.decide"]["offers"]

    breaks = [f"{name} is gone" for name in promised.keys() - today["names"].keys()]
    for name in promised.keys() & today["names"].keys():
        old, new = promised[name], today["names"][name]
        breaks += [f"{name} lost: {each}" for each in old["offers"] if each not in new["offers"]]
        breaks += [f"{name} needs {each}" for each in new["demands"] if each not in old["demands"]]
    assert sorted(breaks) == CHANGED_ON_PURPOSE


def forget_unstored_defaults(old, new):
    """The CRD may leave a default to the operator. One that it still stores must be the same."""
    if "default" not in new:
        old.pop("default", None)
    for name, inner in old.get("properties", {}).items():
        forget_unstored_defaults(inner, new.get("properties", {}).get(name, {}))
    if "items" in old:
        forget_unstored_defaults(old["items"], new.get("items", {}))


def test_the_schema_accepts_and_keeps_all_that_it_did():
    old, new = (crd["spec"] for crd in both(CRD))
    (was,), versions = old["versions"], {version["name"]: version for version in new["versions"]}
    now = versions[was["name"]]
    before, after = (version["schema"]["openAPIV3Schema"] for version in (was, now))
    forget_unstored_defaults(before["properties"]["spec"], after["properties"]["spec"])
    assert list(narrowed(before, after)) == []
    assert now["served"]
    assert was["subresources"].keys() <= now["subresources"].keys()
    assert (old["group"], old["scope"]) == (new["group"], new["scope"])
    for key, name in old["names"].items():
        kept = new["names"][key]
        assert set(name) <= set(kept) if isinstance(name, list) else name == kept

    def columns(version):
        return {(each["name"], each["jsonPath"]) for each in version["additionalPrinterColumns"]}

    assert columns(was) <= columns(now)


def test_the_chart_accepts_every_value_that_it_did():
    assert list(narrowed(*(inlined(each, each) for each in both("values.schema.json")))) == []
    old, new = both("values.yaml")
    for part in ("operator", "console"):  # The same port, on IPv6 as well.
        old[part]["listen"] = old[part]["listen"].removeprefix("0.0.0.0")
    assert list(lost(old, new)) == []


def test_the_chart_keeps_its_objects_their_selectors_and_its_alerts():
    def rendered(chart):
        objects = render(EVERY_PART, namespace="ontick-system", chart=chart)
        return {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}

    def alerts(objects):
        groups = objects["PrometheusRule", "ontick"]["spec"]["groups"]
        return {rule.get("alert") for group in groups for rule in group["rules"]}

    old, new = rendered(released_chart()), rendered(CHART)
    assert old.keys() <= new.keys()
    assert alerts(old) <= alerts(new)
    for name in ("ontick", "ontick-console"):  # A Deployment's selector is immutable.
        was, now = (objects["Deployment", name]["spec"] for objects in (old, new))
        assert was["selector"] == now["selector"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"properties": {"a": {}}}, {"properties": {"b": {}}}),
        ({"items": {"enum": ["A", "B"]}}, {"items": {"enum": ["A"]}}),
        ({}, {"enum": ["A"]}),
        ({}, {"type": "string"}),
        ({"type": "integer"}, {"type": "string"}),
        ({"type": ["integer", "null"]}, {"type": "integer"}),
        ({"maxLength": 5}, {"maxLength": 4}),
        ({"minimum": 0}, {"minimum": 1}),
        ({}, {"pattern": "a"}),
        ({}, {"required": ["a"]}),
        ({"default": 3}, {"default": 4}),
        ({"nullable": True}, {}),
    ],
)
def test_each_way_to_narrow_a_schema_is_noticed(old, new):
    assert len(list(narrowed(old, new))) == 1
    assert list(narrowed(new, new)) == []


def test_a_lost_value_or_a_changed_type_is_noticed_and_an_added_key_is_not():
    assert list(lost({"a": [{"b": 1}]}, {"a": [{"b": 1, "c": 2}], "d": 3})) == []
    assert len(list(lost({"a": [{"b": 1}], "c": [1]}, {"a": [{}], "c": [1, 1]}))) == 2
    assert shape({"a": [{"b": 1}]}) - shape({"a": [{"b": "1"}], "c": 2}) == {".a[].b: int"}

"""The Lua actions, on a real task and with a real operator."""

import json
import subprocess

import yaml

from devtools.cluster.tools import tool
from tests.deploy.test_argocd_health import SCRIPT, YEARLY, lua

ACTIONS = yaml.safe_load(SCRIPT.with_name("actions.yaml").read_text())
SCRIPTS = {each["name"]: each["action.lua"] for each in ACTIONS["definitions"]}
HARNESS = """
local script, write = assert(loadstring(%s)), io.write
getmetatable("").__index = nil
local result = setfenv(script, {obj = %s, ipairs = ipairs, pairs = pairs, table = table})()
for key, value in pairs(%s) do write(key, "=", tostring(value), "\\n") end
"""


def evaluate(script, obj, expression):
    """The keys and values of a Lua table that is made from the script's `result`."""
    program = HARNESS % (lua(script), lua(obj), expression)
    output = subprocess.check_output([tool("lua"), "-"], input=program, text=True)
    return dict(line.split("=", 1) for line in output.splitlines())


def offered(obj):
    table = "{" + ",".join(f"{name} = result.{name}.disabled" for name in SCRIPTS) + "}"
    states = evaluate(ACTIONS["discovery.lua"], obj, table)
    return {name for name, disabled in states.items() if disabled == "false"}


def press(task, name):
    """Argo CD sends the difference between the object and the script's result."""
    obj = task.get()
    assert name in offered(obj)
    gone = dict.fromkeys(obj["metadata"].get("annotations", ()))
    annotations = gone | evaluate(SCRIPTS[name], obj, "result.metadata.annotations or {}")
    suspend = json.loads(evaluate(SCRIPTS[name], obj, "{result.spec.suspend}")["1"])
    patch = {"metadata": {"annotations": annotations}, "spec": {"suspend": suspend}}
    task.cluster.patch("ScheduledTask", task.name, task.namespace, patch)


def test_run_suspend_and_resume(node, operator, new_task):
    task = new_task(**YEARLY)
    assert offered(task.created) == set()
    task.seen()
    for number in (1, 2):
        press(task, "run")
        task.count("succeeded", number)
    assert len(task.get()["metadata"]["annotations"]) == 1

    press(task, "suspend")
    task.phase("Suspended")
    task.request("suspend 1h")
    assert offered(task.get()) == {"run", "resume"}
    press(task, "resume")
    assert task.phase("Scheduled")["counts"]["succeeded"] == 2

    watching = task.get() | {"spec": {"cronJobRef": {"name": "billing", "mode": "Watch"}}}
    assert offered(watching) == {"run"}

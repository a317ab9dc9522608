"""The Lua health check, on statuses that the operator wrote."""

import json
import subprocess
from pathlib import Path

from devtools.cluster.tools import tool
from ontick.api.reasons import Phase
from tests.tasks import UNTIL_STOPPED, shell
from tests.unit.following_world import FollowingWorld

SCRIPT = Path(__file__).parents[2] / "contrib/argocd/health.lua"
# Argo CD runs Lua 5.1 too, and by default gives a script no string, math or io library.
HARNESS = """
local check = assert(loadfile(%s))
local write = io.write
getmetatable("").__index = nil
local health = setfenv(check, {obj = %s, ipairs = ipairs, pairs = pairs, table = table})()
write(health.status, "\\n", health.message)
"""
YEARLY = {"trigger": {"cron": "@yearly"}}
FAILING = shell("exit 1") | {"retry": {"maxAttempts": 1}}
HEALTHY = {
    "Scheduled": YEARLY,
    "Idle": {"trigger": None},
    "Suspended": YEARLY | {"suspend": True},
    "Cancelled": YEARLY | {"cancel": True},
    "Missed": {"trigger": {"at": "2020-01-01T00:00:00Z"}},
    "Due": {"pool": "closed"},
    "Running": shell(UNTIL_STOPPED),
    "Completed": {},
    "Retrying": shell("exit 1") | {"retry": {"delay": "1h"}},
    "Failed": FAILING,
    "Held": FAILING | {"trigger": {"every": "1s"}, "onFailure": "Hold"},
}


def lua(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"[{lua(key)}]={lua(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(lua, value)) + "}"
    if isinstance(value, str):
        return '"' + "".join(f"\\{byte:03}" for byte in value.encode()) + '"'
    return json.dumps(value)


def health(obj, script=SCRIPT):
    program = HARNESS % (lua(str(script)), lua(obj))
    output = subprocess.check_output([tool("lua"), "-"], input=program, text=True)
    return tuple(output.split("\n", 1))


def test_a_task_is_healthy_in_every_phase_but_stalled(node, start_operator, new_task):
    assert HEALTHY.keys() == set(Phase) - {Phase.STALLED}
    start_operator("--pool=closed=0")
    tasks = {phase: new_task(phase.lower(), **spec) for phase, spec in HEALTHY.items()}
    for phase, task in tasks.items():
        status = task.phase(phase)
        state, message = health(task.get() | {"status": status})
        assert state == "Healthy"
        problem = {"Missed": "MissingSlots: ", "Failed": "Failing: ", "Held": "Failing: "}.get(
            phase
        )
        assert message.startswith(problem) if problem else message == status["message"]


def test_a_hand_over_is_progressing_until_it_has_taken_too_long():
    world = FollowingWorld(suspend=False)
    assert health(world.task.to_json())[0] == "Progressing"
    world.run_for("1m")
    assert health(world.task.to_json())[0] == "Degraded"


def test_health_follows_a_task_from_unseen_to_stalled_to_fixed(operator, new_task):
    task = new_task(trigger={"cron": "@yearly", "timeZone": "Europe/Berln"})
    assert health(task.created)[0] == "Progressing"

    task.seen()
    state, message = health(task.get())
    assert state == "Degraded"
    assert "Europe/Berln" in message

    with_stale_status = task.edit(trigger={"timeZone": "Europe/Berlin"})
    assert health(with_stale_status)[0] == "Progressing"
    task.seen()
    assert health(task.get())[0] == "Healthy"

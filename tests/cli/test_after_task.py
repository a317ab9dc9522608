"""`trigger.afterTask` on a real API server, and in the commands."""

import json
from pathlib import Path

import pytest

from devtools.cluster.client import ApiError
from tests.cli.manifests import stream, task
from tests.tasks import shell

EXAMPLE = Path(__file__).parents[2] / "examples/after-task.yaml"


def after(name):
    return {"afterTask": name}


def stalled_by(reason):
    return lambda status: any(each["reason"] == reason for each in status["conditions"])


def test_a_chain_runs_once_for_a_slot_whose_replay_succeeds(node, operator, new_task, inline):
    report = new_task("report", trigger=after("verify"))
    verify = new_task("verify", trigger=after("backup") | {"except": ["2020-01-01"]})
    script = shell('[ "$ONTICK_ATTEMPT" = 2 ]')
    backup = new_task("backup", **script, retry={"maxAttempts": 1})
    slot = backup.phase("Failed")["deadLetters"][0]["scheduledTime"]
    assert verify.wait(lambda status: "upstream" in status, "following")["history"] == []

    backup.request("replay 1")

    for follower in (verify, report):
        status = follower.count("succeeded", 1)
        assert [run["scheduledTime"] for run in status["history"]] == [slot]
    shown = dict(
        map(str.strip, line.split(":", 1))
        for line in inline("describe", "verify").stdout.split("\n\n")[0].splitlines()
    )
    assert shown["Follows"].startswith("backup, which is Completed; its last successful slot is")
    assert (shown["Followed by"], shown["Except"]) == ("report", "2020-01-01")
    assert "after verify" in inline("list").stdout

    backup.edit(trigger=after("report") | {"onceAfter": None})
    for each in (backup, verify, report):
        each.wait(stalled_by("InvalidTrigger"), "seeing the cycle")
    backup.cluster.delete("ScheduledTask", "backup", backup.namespace)
    verify.wait(stalled_by("UnknownTask"), "missing the backup")
    assert report.phase("Scheduled")["counts"]["succeeded"] == 1


@pytest.mark.parametrize(
    ("trigger", "message"),
    [
        (after("other/backup"), "spec.trigger.afterTask"),
        (after("backup") | {"every": "1h"}, "set exactly one of"),
        (after("backup") | {"onExcept": "NextWeekday"}, "onExcept moves"),
        ({"cron": "@daily", "weekInterval": 2}, "weekInterval needs notBefore"),
    ],
)
def test_the_api_server_refuses_what_a_schema_can(new_task, trigger, message):
    with pytest.raises(ApiError, match=message):
        new_task(trigger=trigger)


def test_validate_finds_cycles_and_allows_an_upstream_from_elsewhere(invoke):
    follows = {"a": "b", "b": "a", "self": "self", "tail": "a", "other": "elsewhere"}
    tasks = stream(*(task(name, trigger=after(upstream)) for name, upstream in follows.items()))
    findings = json.loads(invoke("validate", "-f-", "-ojson", stdin=tasks, exits=1).stdout)
    assert [finding["message"].partition(";")[0] for finding in findings] == [
        "is a cycle (a after b after a)",
        "is a cycle (b after a after b)",
        "is a cycle (self after self)",
    ]


def test_validate_refuses_to_follow_a_task_without_a_trigger(invoke):
    tasks = stream(task("verify", trigger=after("backup")), task("backup", trigger=None))
    (finding,) = json.loads(invoke("validate", "-f-", "-ojson", stdin=tasks, exits=1).stdout)
    assert '"backup", which has no trigger' in finding["message"]


def test_next_and_timeline_promise_no_time_for_a_follower(invoke):
    assert invoke("next", "-f", EXAMPLE).stdout.splitlines()[-2:] == [
        "verify-backup: after backup",
        "  It runs each time backup succeeds for a newer slot, and for that same slot.",
    ]
    minutes = json.loads(invoke("timeline", "-f", EXAMPLE, "-ojson").stdout)
    assert [minute["tasks"] for minute in minutes] == [["backup"]]

"""Tasks, Jobs and pods as the released operator left them open whole, and stay as they are.

`python -m tests.upgrade.record` wrote the sample, on a real control plane.
"""

import json
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest

from ontick.api.task import ScheduledTask
from ontick.controller.cache.store import Store
from ontick.controller.keys import TaskKey
from ontick.core.actions import RenewLease
from ontick.core.decide import decide
from ontick.core.snapshot import JobMemory, Leader, Room
from tests.upgrade.subsets import lost, without_sentences

SAMPLE = Path(__file__).with_name("data") / "released-tasks.jsonl"
RECORDING, *OBJECTS = map(json.loads, SAMPLE.read_text().splitlines())
TASKS = {obj["metadata"]["name"]: obj for obj in OBJECTS if obj["kind"] == "ScheduledTask"}


def test_the_sample_has_every_state():
    statuses = [task["status"] for task in TASKS.values()]
    phases = {"Running", "Retrying", "Due", "Held", "Suspended", "Stalled", "Completed", "Idle"}
    assert {status["phase"] for status in statuses} >= phases
    assert "Staged" in {run["state"] for status in statuses for run in status["active"]}
    for field in ("deadLetters", "backfills", "requests", "history"):
        assert any(status[field] for status in statuses)


@pytest.mark.parametrize("name", TASKS)
def test_a_released_task_opens_whole(name):
    stored = {part: TASKS[name][part] for part in ("spec", "status")}
    assert list(lost(stored, ScheduledTask.model_validate(TASKS[name]).to_json())) == []


@pytest.mark.parametrize("name", TASKS)
def test_a_new_leader_changes_no_fact_and_only_takes_over_the_leases(name):
    store, now = Store(lambda key: None), datetime.fromisoformat(RECORDING["time"])
    caches = {"ScheduledTask": store.tasks, "Job": store.jobs, "Pod": store.pods}
    for obj in OBJECTS:
        caches[obj["kind"]].put(obj)
    leader = Leader(identity="new", since=now, pools=["database"])
    snapshot = store.snapshot(TaskKey("default", name), leader, JobMemory())
    if name == "waiting":
        snapshot = replace(snapshot, room=Room(limit_reached="pool database"))

    decision = decide(snapshot, now=now)
    assert decision.questions == []
    assert all(isinstance(action, RenewLease) for action in decision.actions)
    old, new = map(without_sentences, (TASKS[name]["status"], decision.status.to_json()))
    assert list(lost(old, new)) == []

"""Tasks, Jobs and pods as each released operator left them open whole, and stay as they are.

`python -m tests.upgrade.record` wrote each sample, on a real control plane. Never edit one.
"""

import json
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest

from devtools.released import VERSION
from ontick.api.task import ScheduledTask
from ontick.controller.cache.listener import Listener
from ontick.controller.cache.store import Store
from ontick.controller.keys import TaskKey
from ontick.core.actions import RenewLease
from ontick.core.decide import decide
from ontick.core.snapshot import JobMemory, Leader, Room
from tests.upgrade.subsets import lost, without_sentences

SAMPLES = {
    file.stem: list(map(json.loads, file.read_text().splitlines()))
    for file in sorted(Path(__file__).with_name("data").glob("released/*.jsonl"))
}
TASKS = {
    (version, obj["metadata"]["name"]): obj
    for version, objects in SAMPLES.items()
    for obj in objects
    if obj["kind"] == "ScheduledTask"
}


@pytest.mark.parametrize("version", ["0.1.0", VERSION])
def test_the_sample_has_every_state(version):
    statuses = [task["status"] for (of, _), task in TASKS.items() if of == version]
    phases = {"Running", "Retrying", "Due", "Held", "Suspended", "Stalled", "Completed", "Idle"}
    assert {status["phase"] for status in statuses} >= phases
    assert "Staged" in {run["state"] for status in statuses for run in status["active"]}
    for field in ("deadLetters", "backfills", "requests", "history"):
        assert any(status[field] for status in statuses)


@pytest.mark.parametrize(("version", "name"), TASKS)
def test_a_released_task_opens_whole(version, name):
    stored = {part: TASKS[version, name][part] for part in ("spec", "status")}
    assert list(lost(stored, ScheduledTask.model_validate(TASKS[version, name]).to_json())) == []


@pytest.mark.parametrize(("version", "name"), TASKS)
def test_a_new_leader_changes_no_fact_and_only_takes_over_the_leases(version, name):
    recording, *objects = SAMPLES[version]
    store, now = Store(Listener()), datetime.fromisoformat(recording["time"])
    caches = {"ScheduledTask": store.tasks, "Job": store.jobs, "Pod": store.pods}
    caches["CronJob"] = store.cron_jobs
    for obj in objects:
        caches[obj["kind"]].put(obj)
        store.cron_jobs.track(TaskKey("default", name))
    leader = Leader(identity="new", since=now, pools=["database"])
    snapshot = store.snapshot(TaskKey("default", name), leader, JobMemory())
    if name == "waiting":
        snapshot = replace(snapshot, room=Room(limit_reached="pool database"))

    decision = decide(snapshot, now=now)
    assert decision.questions == []
    assert all(isinstance(action, RenewLease) for action in decision.actions)
    old, new = map(without_sentences, (TASKS[version, name]["status"], decision.status.to_json()))
    assert list(lost(old, new)) == []

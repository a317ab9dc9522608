"""Tasks from a newer version, and statuses that are damaged or gone."""

import json

import pytest

from ontick.api.status import TaskStatus
from ontick.api.task import Metadata
from ontick.core.actions import DeleteJob
from ontick.core.reports import Notice
from ontick.core.stored_task import UnreadableStatusError, read_task, stalled_by
from tests.unit.world import World

TIME = "2027-01-07T10:00:00Z"
METADATA = {"name": "task", "namespace": "team", "uid": "uid", "resourceVersion": "1"}
METADATA |= {"generation": 2, "creationTimestamp": TIME}
HOURLY = {"cron": "0 * * * *"}


def stored(spec=None, **status):
    parts = {"image": "work", **(spec or {})}, status
    return read_task(
        Metadata.model_validate(METADATA), *(json.dumps(part).encode() for part in parts)
    )


def events(world, reason):
    return [notice for notice in world.did(Notice) if notice.reason == reason]


@pytest.mark.parametrize(
    ("spec", "field"),
    [({"colour": "red"}, "spec.colour"), ({"retry": {"colour": "red"}}, "spec.retry.colour")],
)
def test_an_unknown_field_of_the_spec_is_a_fault_that_names_it(spec, field):
    assert stored(spec)[1] == f"{field}: unknown field"


def test_unknown_fields_of_the_status_are_kept_through_decisions():
    world = World(trigger=HOURLY)
    world.run_until("10:00")
    status = world.status.to_json() | {"mood": {"today": "calm"}}
    status["active"][0]["cost"] = status["active"][0]["attempts"][0]["node"] = 3
    world.task.status = stored(**status)[0].status
    world.finish()
    after = world.status.to_json()
    (run,) = after["history"]
    assert (after["mood"], run["cost"], run["attempts"][0]["node"]) == ({"today": "calm"}, 3, 3)


def test_an_unknown_value_in_the_status_stalls_the_task_and_is_kept():
    status = {"history": [{"id": 1, "scheduledTime": TIME, "state": "Archived"}]}
    with pytest.raises(UnreadableStatusError, match=r"^status\.history\.0\.state: ") as raised:
        stored(**status)
    metadata = stored()[0].metadata
    now = metadata.creation_timestamp
    after = stalled_by(raised.value, metadata, status, now)
    conditions = {each["type"]: (each["status"], each["reason"]) for each in after["conditions"]}
    assert conditions == {"Ready": ("False", "InvalidStatus"), "Stalled": ("True", "InvalidStatus")}
    assert after["history"] == status["history"]
    assert stalled_by(raised.value, metadata, after, now.replace(year=2028)) == after


def test_a_deleted_status_repeats_no_slot_and_stops_no_job():
    world = World(trigger=HOURLY)
    world.request("run", token="by-hand")
    world.finish(1)
    world.request("cancel 1")
    world.run_until("10:00")
    world.start()
    world.run_until("10:30")

    world.task.status = TaskStatus()
    world.settle()
    assert (len(world.manifests), world.did(DeleteJob)) == (2, [])
    assert len(events(world, "StatusRebuilt")) == 1
    assert [(run.id, run.request) for run in world.status.dead_letters] == [(1, "by-hand")]

    world.finish()
    world.run_until("11:00")
    assert world.started[1:] == ["10:00", "11:00"]
    assert world.status.active[0].id == 3


@pytest.mark.parametrize(
    ("outcomes", "recoveries"),
    [
        ("fail cancel succeed", 1),
        ("fail fail succeed succeed", 1),
        ("evict succeed", 0),
        ("cancel succeed", 0),
    ],
)
def test_recovered_follows_a_failure_and_only_that(outcomes, recoveries):
    world = World(retry={"maxAttempts": 1, "maxRequeues": 1})
    for outcome in outcomes.split():
        if not world.status.active:
            world.request("run")
        if outcome == "cancel":
            world.request(f"cancel {world.status.active[0].id}")
        world.finish(int(outcome != "succeed"), disruption="drain" if outcome == "evict" else None)
    assert len(events(world, "Recovered")) == recoveries
    assert world.status.consecutive_failures is None

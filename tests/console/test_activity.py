"""Activity, and the rest of the record that only grows."""

import json
from datetime import timedelta

from ontick.api.scalars import format_instant
from ontick.console.storage import tables
from tests.console.rig import Rig, asked, managed, one_try, run, watched


def entries(rig, kind=None):
    return [row.body for row in rig.rows(tables.activities) if kind in (None, row.kind)]


async def test_each_request_and_pause_is_stored_once_by_any_number_of_replicas(rig):
    world, versions = one_try(trigger={"cron": "0 0 * * *"}), []
    versions.append(watched(world))
    for who, value, note in (("ann", "suspend 1h", "upgrade"), ("bob", "replay 9", None)):
        asked(world, who, value, note)
        versions += [watched(world), watched(world)]
    async with Rig(rig.url) as other:
        for version in versions:
            await rig.put(version)
            await other.put(version)
    world.run_for("3h")
    await rig.see(world)
    rig.current.remove(watched(world))
    await rig.recorder.flush()

    rows = rig.rows(tables.activities)
    kinds = ["Created", "Request", "PauseBegan", "Request", "PauseEnded", "Deleted"]
    assert [row.kind for row in rows] == kinds
    accepted, refused = entries(rig, "Request")
    assert (accepted["requestedBy"], accepted["note"]) == ("ann", "upgrade")
    assert (refused["value"], refused["state"]) == ("replay 9", "Refused")
    assert rows[4].time == world.time("10:59:31")


async def test_a_change_of_the_spec_has_its_manager_image_and_schedule_but_no_other_value(rig):
    def template(image, password):
        container = {"name": "app", "image": image, "env": [{"name": "PW", "value": password}]}
        return {"spec": {"template": {"spec": {"containers": [container]}}}}

    world = one_try(trigger={"cron": "0 2 * * *"}, jobTemplate=template("app:1", "hunter2"))
    helm = (world.now, "trigger", "jobTemplate")
    await rig.see(world, managedFields=managed(helm=helm))
    world.run_for("1h")
    edited = world.now
    world.edit(trigger={"cron": "0 3 * * *"}, jobTemplate=template("app:2", "hunter3"))
    world.run_for("1h")
    owners = {"helm": helm, "kubectl-edit": (edited, "jobTemplate"), "hpa": (world.now, "priority")}
    await rig.restart()
    await rig.see(world, managedFields=managed(**owners))
    world.run_for("1h")
    del world.spec["trigger"]  # A manager that only removes a field leaves no trace.
    world.edit()
    await rig.see(world, managedFields=managed(**owners))

    changed, removed = entries(rig, "SpecChanged")
    container = "jobTemplate.spec.template.spec.containers[app]"
    assert changed == {
        "manager": "kubectl-edit",
        "fields": [f"{container}.env", f"{container}.image", "trigger.cron"],
        "images": [{"container": "app", "before": "app:1", "after": "app:2"}],
        "schedule": {"before": "0 2 * * *", "after": "0 3 * * *"},
    }
    assert rig.rows(tables.activities)[1].time == edited
    assert "manager" not in removed
    assert "hunter" not in json.dumps([entries(rig), rig.rows(tables.tasks)[0].known])


async def test_the_first_look_at_an_old_task_invents_no_activity(rig):
    world = one_try(created="2026-01-01T00:00:00Z")
    asked(world, "ann", "suspend 1h")
    await rig.see(world)
    assert entries(rig) == []

    last_seen = rig.now
    await rig.restart()
    rig.now += timedelta(hours=1)
    asked(world, "bob", "run")
    await rig.see(world)
    assert [each["happenedAfter"] for each in entries(rig)] == [format_instant(last_seen)]


async def test_a_replay_keeps_each_result_and_who_asked_for_it(rig):
    world = one_try()
    for who, value, code in (("ann", "run", 1), ("bob", "replay 1", 2), ("eve", "replay 1", 0)):
        asked(world, who, value)
        await rig.see(world)
        world.run_for("5s")
        world.finish(code)
        await rig.see(world)

    rows = sorted(rig.rows(tables.runs), key=lambda row: row.time)
    assert [(row.body["requestedBy"], row.state, row.replayed, row.waited) for row in rows] == [
        ("ann", "Failed", 1, None),
        ("bob", "Failed", 2, None),
        ("eve", "Succeeded", 0, None),
    ]
    assert rig.totals() == {"failed": 2, "succeeded": 1}


async def test_a_replay_of_a_failure_that_was_not_seen_keeps_who_asked_first(rig):
    world = one_try()
    run(world)
    asked(world, "ann", "run")
    await rig.see(world)
    world.finish(1)
    asked(world, "bob", "replay 2")
    await rig.see(world)
    assert [(row.body.get("requestedBy"), row.state) for row in rig.rows(tables.runs)[1:]] == [
        ("bob", "Running"),
        ("ann", "Unknown"),
    ]
    assert rig.gaps == [("Unrecorded", {"failed": 1})]

"""Suspending and resuming many tasks leaves each as it was found."""

import json
from functools import partial

import pytest

from tests.cli.manifests import task as manifest
from tests.deploy.accounts import user

pytestmark = pytest.mark.usefixtures("operator")

YEARLY = {"cron": "@yearly"}


def suspended(*tasks):
    return [task.status["phase"] == "Suspended" for task in tasks]


@pytest.mark.parametrize("end", [("--for=1h",), ()], ids=["with an end", "with no end"])
def test_a_window_leaves_each_task_as_it_found_it(inline, new_task, end):
    tasks = [new_task(name, trigger=YEARLY) for name in ("broken", "later", "paused", "plain")]
    tasks.append(new_task("template", trigger=YEARLY, suspend=True))
    for task in tasks:
        task.seen()
    inline("suspend", "broken", "--reason", "deletes wrong rows")
    inline("suspend", "paused", "--for=7d", "--name", "the audit")

    inline("suspend", "--all", *end)
    assert all(suspended(*tasks))
    inline("suspend", "later", "--reason", "found during the window")
    staying, _ = inline("resume", "--all").stdout.split("\n\n")
    assert suspended(*tasks) == [True, True, True, False, True]
    broken, later, paused, template = staying.splitlines()[1:]
    assert broken.endswith(": deletes wrong rows")
    assert later.endswith(": found during the window")
    assert 'named "the audit", by ' in paused
    assert template.endswith("suspended until resumed")

    inline("resume", "--all", "--force")
    assert not any(suspended(*tasks))
    assert not any(task.get()["metadata"].get("annotations") for task in tasks)


def test_a_named_suspension_ends_only_by_its_name(inline, new_task):
    plain, edited = (new_task(name, trigger=YEARLY) for name in ("plain", "edited"))
    inline("suspend", "--all", "--name=db")
    edited.edit(suspend=False)
    edited.edit(suspend=True)
    assert 'until resumed, named "db"' in inline("resume", "--all").stdout
    assert suspended(plain, edited) == [True, True]
    inline("resume", "--all", "--name=db")
    assert suspended(plain, edited) == [False, True]


def test_a_short_pause_does_not_end_a_colleagues_long_one(inline, cluster, namespace, new_task):
    task = new_task(trigger=YEARLY)
    colleague = ("--kubeconfig", user(cluster, "colleague", namespace, role="admin").kubeconfig)
    inline("suspend", "task", "--for=7d", "--reason", "wrong rows")
    long = task.status["suspendedUntil"]
    assert f"suspended until {long}." in inline("suspend", "task", "--for=1h", *colleague).stdout
    assert "replaces the pause" in inline("suspend", "task", "--for=2h", *colleague).stdout
    for shown in (inline("list").stdout, inline("describe", "task").stdout):
        assert "wrong rows" in shown
        assert ":colleague" in shown

    inline("resume", "--all", *colleague)
    assert [pause["until"] for pause in task.status["pauses"]] == [long]
    assert 'no pause has the name "db"' in inline("resume", "task", "--name=db", exits=1).stderr
    inline("suspend", "task", "--for=1h", "--name=db")
    first, *ended = inline("resume", "task").stdout.splitlines()
    assert first.startswith("task resumed. Scheduled")
    assert ["wrong rows" in ended[0], 'named "db"' in ended[1]] == [True, True]


def test_the_plan_for_a_pause_shows_the_slots_that_get_no_run(inline, new_task):
    days = {"cron": "0 9 * * *", "timeZone": "Asia/Tokyo", "notBefore": "2100-01-01"}
    new_task("a", trigger=days)
    new_task("b", trigger=days, catchUp="All")
    new_task("c", trigger=None)
    plan = inline("suspend", "--all", "--until=2100-01-04T09:00", "--dry-run").stdout.splitlines()
    slots = "3 slots from 2100-01-01T00:00:00Z to 2100-01-03T00:00:00Z"
    effects = [row.rpartition("   ")[2] for row in plan[1:4]]
    assert effects == [f"no run: {slots}", f"run afterwards: {slots}", "no slot is affected"]


def test_after_resume_a_server_side_apply_may_suspend_the_task(inline, cluster, namespace):
    apply = partial(cluster.kubectl, "apply", "--server-side", "-n", namespace, "-f", "-")
    apply(stdin=json.dumps(manifest("report", trigger=YEARLY)))
    inline("suspend", "report")
    inline("resume", "report")
    apply(stdin=json.dumps(manifest("report", trigger=YEARLY, suspend=True)))
    assert cluster.get("ScheduledTask", "report", namespace)["spec"]["suspend"] is True

"""Every problem, from its beginning to its end, as each part of ontick reports it."""

import re
import subprocess
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

import yaml

from devtools.cluster.operator import ONTICK
from devtools.cluster.waiting import wait_for
from ontick.api.names import CRONJOB_SLOT_ANNOTATION, slot_job_name
from ontick.api.reasons import ProblemType
from ontick.api.scalars import format_instant
from tests.cron_jobs import CronJob
from tests.replicas import leading
from tests.tasks import MISSING_IMAGE, UNTIL_STOPPED, from_now, shell, time_of


class Case(NamedTuple):
    spec: dict
    event: str
    cure: Callable


def replay_fixed(task):
    task.edit(**shell("true"))
    task.request("replay 1")


def set_status(task, **status):
    """Stands in for time that passes."""
    task.cluster.patch("ScheduledTask", task.name, task.namespace, {"status": status}, "status")


def start_behind_the_task(task):
    """What the CronJob's controller does with a slot that no operator has reserved."""
    since = time_of(task.status["following"]["since"])
    wait_for(lambda: time_of(from_now(0)) > since, "a Job's time to be after the task's first look")
    slot = datetime.now(UTC).replace(second=0, microsecond=0)
    cron_job = task.cluster.get("CronJob", task.name, task.namespace)
    owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": task.name, "controller": True}
    metadata = {
        "name": slot_job_name(task.name, slot),
        "namespace": task.namespace,
        "annotations": {CRONJOB_SLOT_ANNOTATION: format_instant(slot)},
        "ownerReferences": [owner | {"uid": cron_job["metadata"]["uid"]}],
    }
    job = cron_job["spec"]["jobTemplate"] | {"metadata": metadata}
    task.cluster.create({"apiVersion": "batch/v1", "kind": "Job"} | job)


CASES = {
    "Overdue": Case({"trigger": {"at": "2127-01-01"}}, "Overdue", lambda _: None),
    "Stalled": Case({"pool": "unknown"}, "Stalled", lambda task: task.edit(pool=None)),
    "CannotStart": Case(
        {"image": MISSING_IMAGE, "pendingTimeout": "12s", "retry": {"delay": "1h"}},
        "CannotStart",
        lambda task: task.request("cancel 1"),
    ),
    "Failing": Case(shell("false") | {"retry": {"maxAttempts": 1}}, "Failed", replay_fixed),
    "MissingSlots": Case(
        {"trigger": {"at": "2020-01-01"}}, "Missed", lambda task: task.request("dismiss")
    ),
    "Late": Case({"trigger": None, "pool": "closed"}, "Late", lambda task: task.edit(pool=None)),
    "NoRecentSuccess": Case(
        {"trigger": None, "expect": {"successWithin": "1s"}},
        "ExpectationMissed",
        lambda task: task.edit(expect={"successWithin": "1h"}),
    ),
    "RunTooLong": Case(
        shell(UNTIL_STOPPED) | {"expect": {"finishWithin": "1s"}},
        "ExpectationMissed",
        lambda task: task.request("cancel 1"),
    ),
    "Bypassed": Case(
        {"cronJobRef": {"name": "bypassed", "mode": "Share"}, "trigger": None},
        "Bypassed",
        lambda task: task.request("dismiss"),
    ),
}


def test_all_parts_agree_on_each_problem_through_a_change_of_leader(
    tmp_path, cluster, namespace, node, start_operator, start_console, new_task, receiver
):
    assert CASES.keys() == set(ProblemType)
    # A URL for each task, since a busy one waits to gather its news.
    names = [*map(str.lower, CASES), "healthy"]
    routes = [{"url": receiver.url(name), "selector": f"name={name}"} for name in names]
    (tmp_path / "routes.yaml").write_text(yaml.safe_dump({"routes": routes}))
    operator = start_operator("--pool=closed=0")
    console = start_console(f"--notify={tmp_path / 'routes.yaml'}")
    leading(operator)

    def create(name, spec):
        metadata = {"labels": {"name": name}, "annotations": {"ontick.dev/owner": f"{name}-team"}}
        return new_task(name, metadata=metadata, **spec)

    CronJob(cluster, namespace, "bypassed", schedule="0 0 29 2 *", timeZone="UTC", suspend=False)
    tasks = {kind: create(kind.lower(), case.spec) for kind, case in CASES.items()}
    everyone = [*tasks.values(), create("healthy", {"expect": {"successWithin": "1h"}})]
    tasks["Bypassed"].request("suspend 1h")
    start_behind_the_task(tasks["Bypassed"])
    tasks["Late"].request("run")
    [asked] = tasks["Late"].waits("LimitReached")["active"]
    set_status(tasks["Late"], active=[asked | {"scheduledTime": from_now(-20 * 60)}])

    def in_status():
        return {
            (t.name, p["type"]): p["since"] for t in everyone for p in t.status.get("problems", ())
        }

    def in_metrics():
        samples = operator.metrics().samples("ontick_task_problem")
        return {(sample.labels["task"], sample.labels["type"]) for sample in samples}

    def in_list():
        command = [ONTICK, "list", "--problems", "-n", namespace]
        lines = subprocess.check_output(command, env=cluster.env, text=True).splitlines()
        return {tuple(line.split()[:2]) for line in lines[1:]}

    def in_overview():
        names = {task.created["metadata"]["uid"]: task.name for task in everyone}
        rows = re.findall(r'<tr id="task-(.*?)">(.*?)</tr>', console.http("/").text, re.S)
        assert len(rows) == len(everyone)
        return {(names[uid], kind) for uid, row in rows for kind in CASES if f">{kind}<" in row}

    def events():
        found = {}
        for each in (each for message in receiver.messages[:] for each in message["tasks"]):
            assert each["owner"] == f"{each['task']}-team"
            found.setdefault((each["task"], each["problem"]), []).append(each["event"])
        return found

    def in_messages():
        return {key for key, told in events().items() if told[-1] not in ("Recovered", "Resolved")}

    def agree(kinds, *parts):
        expected = {(kind.lower(), kind) for kind in kinds}
        for part in parts:
            wait_for(lambda part=part: set(part()) == expected, f"{expected} {part.__name__}")

    listed, outside = CASES.keys() - {"Overdue"}, (in_overview, in_messages, in_list)
    agree(listed, in_status, in_metrics, *outside)
    before = in_status()

    operator.stop()
    set_status(tasks["Overdue"], nextUpdateTime=from_now(-180))
    agree(CASES, *outside)

    operator = start_operator("--pool=closed=0")
    agree(listed, in_metrics, *outside)
    assert in_status() == before

    for kind, case in CASES.items():
        case.cure(tasks[kind])
    agree((), in_status, in_metrics, *outside)
    assert events() == {
        (kind.lower(), kind): [case.event, "Recovered" if kind == "Failing" else "Resolved"]
        for kind, case in CASES.items()
    }

"""Today's CRD and operator take over from the release, and nothing is lost, repeated or disturbed.

The new operator keeps the released chart's rights, as it does where only the image is changed.
"""

import json
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from devtools.cluster.helm import CHART
from devtools.cluster.operator import ONTICK, Operator
from devtools.cluster.waiting import wait_for
from devtools.released import released_env, released_tree
from tests.e2e.ticker import Ticker
from tests.replicas import leading, metric
from tests.tasks import reasons
from tests.upgrade.scene import FLAGS, LEAP_DAYS, ONE_TRY, deploy_api, released_scene
from tests.upgrade.subsets import lost, shape, without_sentences

SOON = 25  # Seconds: long enough that the release cannot start what is left for the new operator.


@pytest.fixture
def scene():
    with released_scene() as scene:
        yield scene


def state_of(task):
    uids = [obj["metadata"]["uid"] for obj in (*task.jobs(), *task.pods())]
    return {"status": without_sentences(task.status), "Jobs and pods": uids}


def json_output(scene, env):
    """The shape of what each command prints, from the command line that `env` chooses."""
    name, samples = "released" if env else "today", released_tree() / "tests/cli/data"
    found = set()

    def ontick(*words):
        command = [ONTICK, *words, "-o", "json"]
        done = subprocess.run(command, env=scene.cluster.env | env, capture_output=True, text=True)
        assert done.stdout, done.stderr
        found.update(shape(json.loads(done.stdout), words[0]))

    ontick("list", "-l", "role=shown")
    ontick("describe", "dead-letters")
    ontick("dead-letters", "dead-letters")
    ontick("timeline")
    ontick("next", "@daily")
    ontick("validate", "-f", samples / "tasks.yaml")
    ontick("convert", "-f", samples / "cronjobs.yaml")

    task = scene.add(name, "false", trigger={"cron": "0 0 29 2 *"}, retry=ONE_TRY)
    ontick("run", name, "--wait")
    ontick("replay", name, "--wait")
    ontick("dismiss", name)
    ontick("backfill", name, "2024-01-01", "2024-12-31", "--yes")
    task.count("failed", 3)
    scene.add(f"{name}-long", "sleep 600").running_pod()
    ontick("cancel", f"{name}-long")
    scene.tasks[f"{name}-long"].phase("Cancelled")
    return found


def metric_names(operator):
    """Each metric with its type, and each of its series with the names of its labels."""
    found = set()
    for family in text_string_to_metric_families(operator.metrics().text):
        found.add(f"{family.type} {family.name}")
        found.update(f"{s.name}{{{label}}}" for s in family.samples for label in ("", *s.labels))
    return found


def names_on(task):
    """The labels, annotations and variables that a task's first Job and pod carry."""
    job, pod = task.jobs()[0], task.pods()[0]
    variables = [variable["name"] for variable in pod["spec"]["containers"][0]["env"]]
    names = {key: job["metadata"][key] for key in ("labels", "annotations")}
    return shape(names | {"pod": pod["metadata"]["labels"]}) | set(variables)


def test_the_new_operator_carries_on_with_tasks_in_every_state(scene):
    cluster, tasks = scene.cluster, scene.tasks
    cluster.kubectl("label", "stask", *tasks, "role=shown")
    released_output = json_output(scene, released_env())
    before = {name: state_of(task) for name, task in tasks.items()}
    ticker = Ticker(cluster, "default")
    ticker.until_another_run_succeeds()

    deploy_api(cluster, CHART)
    cluster.kubectl("apply", "--dry-run=server", "--filename", str(released_tree() / "examples"))
    with Operator(cluster, *FLAGS, kubeconfig=scene.kubeconfig) as operator:
        ticker.until_another_run_succeeds()  # The release still leads, under the new CRD.
        scene.add_retrying("retrying-soon", f"{SOON}s")
        scene.add_staged("staged-soon", SOON)
        (staged_pod,) = tasks["staged-soon"].pods()
        released_metrics = metric_names(scene.operator)
        assert scene.operator.stop() == 0

        leading(operator)
        ticker.until_another_run_succeeds()
        wait_for(
            lambda: not metric(operator, "queue_depth", queue="bookkeeping"), "a look at every task"
        )
        assert list(lost(before, {name: state_of(tasks[name]) for name in before})) == []
        replaced = {"convert.items[].spec.deadLetterLimit: int"}  # By failedJobsHistoryLimit.
        assert released_output - json_output(scene, {}) == replaced
        assert names_on(tasks["released"]) - names_on(tasks["today"]) == set()

        scene.let_go()
        assert tasks["dead-letters"].request("replay 1")["state"] == "Accepted"
        assert tasks["held"].request("dismiss 1")["state"] == "Accepted"
        tasks["dead-letters"].count("succeeded", 1)
        tasks["held"].phase("Scheduled")
        tasks["backfill"].count("succeeded", len(LEAP_DAYS))
        (followed,) = tasks["follower"].count("succeeded", 1)["history"]
        assert reasons(followed) == ["Completed"]
        cron_job = cluster.get("CronJob", "follower", "default")
        assert cron_job["status"]["lastScheduleTime"] == followed["scheduledTime"]
        for name in ("running", "waiting", "staged-soon"):
            assert list(map(reasons, tasks[name].phase("Completed")["history"])) == [["Completed"]]
        assert reasons(tasks["retrying-soon"].phase("Completed")["history"][0])[1] == "Completed"
        ticker.assert_each_slot_ran_once()

        assert released_metrics - metric_names(operator) == set()
        assert not metric(operator, "reconcile_errors_total"), operator.log
        assert "Traceback" not in operator.log

    assert tasks["staged-soon"].pods()[0]["metadata"]["uid"] == staged_pod["metadata"]["uid"]
    once = ("running", "waiting", "completed", "held", "retrying", "staged-soon", "follower")
    expected = dict.fromkeys(once, 1) | {"retrying-soon": 2, "suspended": 0, "staged": 0}
    assert {name: len(scene.starts(name)) for name in expected} == expected
    assert len({key for *_, key in scene.starts("retrying-soon")}) == 1
    assert [key for *_, key in scene.starts("backfill")] == [
        f"default/backfill/{slot}" for slot in LEAP_DAYS
    ]
    first, second = "default/dead-letters/first", "default/dead-letters/second"
    assert sorted(scene.starts("dead-letters")) == [
        *((1, attempt, first) for attempt in (1, 2, 3)),
        *((2, attempt, second) for attempt in (1, 2)),
    ]

"""Attempts that end by themselves."""

from pathlib import Path

import yaml

from devtools.cluster.mounts import with_host_path
from devtools.cluster.waiting import wait_for
from tests.tasks import (
    IMAGE,
    LOG_AS_MESSAGE,
    UNTIL_STOPPED,
    container,
    reasons,
    shell,
    template,
    time_of,
)

ONCE = {"maxAttempts": 1}


def test_a_run_succeeds_and_is_told_its_slot_and_key(cluster, namespace, node, operator, new_task):
    task = new_task(
        **shell("env | grep -E '^(ONTICK_|MINE)'"),
        env=[{"name": "MINE", "value": "run-$(ONTICK_RUN_ID)"}],
        trigger={"onceAfter": "0s", "timeZone": "Asia/Kolkata"},
    )
    (run,) = task.phase("Completed")["history"]

    (pod,) = task.pods()
    lines = cluster.logs(pod["metadata"]["name"], namespace).splitlines()
    variables = dict(line.split("=", 1) for line in lines)
    local = variables.pop("ONTICK_SCHEDULED_TIME")
    assert (time_of(local), local[-6:]) == (time_of(run["scheduledTime"]), "+05:30")
    assert variables == {
        "ONTICK_TASK": "task",
        "ONTICK_RUN_ID": "1",
        "ONTICK_ATTEMPT": "1",
        "ONTICK_LAST_SUCCESSFUL_SLOT": "",
        "ONTICK_IDEMPOTENCY_KEY": f"{namespace}/task/{run['scheduledTime']}",
        "MINE": "run-1",
    }


def test_a_failing_run_keeps_its_evidence_and_can_be_replayed(
    cluster, namespace, node, operator, new_task
):
    script = '[ "$ONTICK_ATTEMPT" = 3 ] || { echo "no table $ONTICK_ATTEMPT"; exit 3; }'
    task = new_task(**shell(script), **LOG_AS_MESSAGE, retry={"maxAttempts": 2, "delay": "0s"})
    (run,) = task.phase("Failed")["deadLetters"]

    evidence = [(a["reason"], a["exitCode"], a["message"]) for a in run["attempts"]]
    assert evidence == [("Error", 3, "no table 1"), ("Error", 3, "no table 2")]
    assert cluster.logs(task.pods()[0]["metadata"]["name"], namespace) == "no table 1\n"

    assert task.request("replay 1")["state"] == "Accepted"
    status = task.phase("Completed")
    assert reasons(status["history"][0]) == ["Error", "Error", "Completed"]
    assert status["deadLetters"] == []


def test_what_a_failing_job_prints_stays_out_of_the_status_and_the_events(node, operator, new_task):
    task = new_task(**shell("echo hunter2; exit 3"), retry=ONCE)
    status = task.phase("Failed")
    assert status["deadLetters"][0]["attempts"][0]["exitCode"] == 3
    assert "hunter2" not in str(status) + str(task.event("DeadLetter"))


def test_a_command_that_does_not_exist_is_an_error(node, operator, new_task):
    task = new_task(image=IMAGE, command=["no-such-program"], retry={"fatalExitCodes": [128]})
    (run,) = task.phase("Failed")["deadLetters"]
    assert (reasons(run), run["reason"]) == (["Error"], "Fatal")
    assert "no-such-program" in run["attempts"][0]["message"]


def test_a_failing_init_container_gives_its_exit_code(node, operator, new_task):
    init = [container("prepare", "echo no schema; exit 7", **LOG_AS_MESSAGE)]
    task = new_task(**template(container("work", "true"), initContainers=init), retry=ONCE)
    (attempt,) = task.phase("Failed")["deadLetters"][0]["attempts"]
    assert (attempt["reason"], attempt["exitCode"], attempt["message"]) == ("Error", 7, "no schema")


def test_the_templates_own_fail_job_rule_is_fatal(node, operator, new_task):
    rule = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}}
    job = {"podFailurePolicy": {"rules": [rule]}}
    (run,) = new_task(**template(container("work", "exit 42"), job=job)).phase("Failed")[
        "deadLetters"
    ]
    assert (reasons(run), run["reason"]) == (["Error"], "Fatal")


def test_a_job_of_several_pods_is_one_attempt(node, operator, new_task):
    job = {"completions": 2, "parallelism": 2, "backoffLimit": 0}
    work = container("work", '[ "$ONTICK_ATTEMPT" = 2 ] || exit 5')
    task = new_task(**template(work, job=job), retry={"delay": "0s"})
    (run,) = task.phase("Completed")["history"]
    assert [(a["reason"], a["exitCode"]) for a in run["attempts"]] == [
        ("Error", 5),
        ("Completed", 0),
    ]
    assert task.jobs()[1]["status"]["succeeded"] == 2


def test_an_injected_sidecar_is_stopped_when_the_main_container_exits(node, operator, new_task):
    work = container("work", '[ "$ONTICK_ATTEMPT" = 2 ] || exit 9')
    pod = template(container("proxy", UNTIL_STOPPED), work)
    task = new_task(**pod, mainContainer="work", retry={"delay": "0s"})
    (run,) = task.phase("Completed")["history"]
    assert [(a["reason"], a["exitCode"]) for a in run["attempts"]] == [
        ("Error", 9),
        ("Completed", 0),
    ]
    assert [pod["status"]["phase"] for pod in task.pods()] == ["Failed", "Failed"]


def test_without_main_container_the_status_points_at_the_sidecar(node, operator, new_task):
    task = new_task(**template(container("work", "true"), container("proxy", UNTIL_STOPPED)))
    task.waits("SidecarRunning", "proxy")
    task.edit(mainContainer="work")
    assert task.phase("Completed")["counts"]["succeeded"] == 1


def test_a_native_sidecar_just_works(node, operator, new_task):
    sidecar = container("proxy", UNTIL_STOPPED, restartPolicy="Always")
    task = new_task(**template(container("work", "true"), initContainers=[sidecar]))
    assert reasons(task.phase("Completed")["history"][0]) == ["Completed"]


def test_the_idempotent_example_has_its_effect_once_although_it_is_killed_after_it(
    cluster, namespace, node, operator, new_task, shared_dir
):
    example = Path(__file__).parents[2] / "examples/idempotent.yaml"
    spec = yaml.safe_load(example.read_text())["spec"]
    (work,) = spec["jobTemplate"]["spec"]["template"]["spec"]["containers"]

    def job_template(wind_down):
        env = {"LEDGER": str(shared_dir), "WIND_DOWN_SECONDS": wind_down}
        local = {"image": IMAGE, "volumeMounts": []}
        local["env"] = [{"name": name, "value": value} for name, value in env.items()]
        pod = {"containers": [work | local], "terminationGracePeriodSeconds": 1}
        return {"spec": {"template": {"spec": with_host_path(pod, shared_dir)}}}

    task = new_task(**spec | {"jobTemplate": job_template("600"), "trigger": {"onceAfter": "0s"}})
    wait_for(lambda: list(shared_dir.glob(f"{namespace}_*")), "the invoice")
    task.edit(jobTemplate=job_template("0"))
    cluster.evict(task.running_pod()["metadata"]["name"], namespace)

    assert reasons(task.phase("Completed")["history"][0]) == ["Disrupted", "Completed"]
    (invoice,) = shared_dir.glob(f"{namespace}_*")
    assert invoice.read_text() == "issued by attempt 1\n"
    assert "already issued" in cluster.logs(task.pods()[-1]["metadata"]["name"], namespace)

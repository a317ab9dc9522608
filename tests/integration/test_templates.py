"""What reaches the Job, and what a task that cannot work says."""

import pytest

from devtools.cluster.conditions import condition
from devtools.cluster.waiting import wait_for
from tests.tasks import container, shell, template

WORK = container("work", "true")


def test_every_legal_name_runs_under_a_job_name_and_label_of_its_own(node, operator, new_task):
    names = ["a" * 52, "b" * 63, "c" * 253, "d" * 60 + "-one.x", "d" * 60 + "-two.x"]
    names += ["e" * 29 + "." + "e" * 21 + "." + "e" * 30, "7.5"]
    tenth = shell('[ "$ONTICK_ATTEMPT" = 10 ]') | {"retry": {"maxAttempts": 10, "delay": "0s"}}
    tasks = [new_task(name) for name in names] + [new_task("f" * 253, **tenth)]
    for task in tasks:
        task.phase("Completed", timeout=120)

    assert [len(task.jobs()) for task in tasks] == [1] * len(names) + [10]
    assert tasks[2].event("Started")["involvedObject"]["name"] == names[2]


def test_the_job_gets_the_templates_metadata_and_never_the_tasks(operator, new_task):
    spec = template(
        WORK, job={"backoffLimit": 4}, restartPolicy="OnFailure", enableServiceLinks=False
    )
    spec["jobTemplate"]["metadata"] = {"labels": {"on": "job"}, "annotations": {"note": "job"}}
    pod_metadata = {"labels": {"on": "pod"}, "annotations": {"note": "pod"}}
    spec["jobTemplate"]["spec"]["template"]["metadata"] = pod_metadata
    own = {"labels": {"app.kubernetes.io/instance": "app"}, "annotations": {"tracking": "id"}}
    task = new_task(metadata=own, **spec)

    (job,), (pod,) = wait_for(task.jobs, "its Job"), wait_for(task.pods, "its pod")
    for kind, metadata in (("job", job["metadata"]), ("pod", pod["metadata"])):
        assert (metadata["labels"]["on"], metadata["annotations"]["note"]) == (kind, kind)
        assert "app.kubernetes.io/instance" not in metadata["labels"]
        assert "tracking" not in metadata["annotations"]
    (owner,) = job["metadata"]["ownerReferences"]
    assert (owner["uid"], owner["controller"]) == (task.created["metadata"]["uid"], True)
    assert (job["spec"]["backoffLimit"], job["spec"]["podReplacementPolicy"]) == (0, "Failed")
    assert (pod["spec"]["restartPolicy"], pod["spec"]["enableServiceLinks"]) == ("Never", False)
    assert "is forced to" in task.event("TemplateOverridden")["message"]


def test_a_job_whose_template_has_no_labels_gets_those_of_its_pod(operator, new_task):
    spec = template(WORK)
    spec["jobTemplate"]["spec"]["template"]["metadata"] = {"labels": {"team": "billing"}}
    (job,) = wait_for(new_task(**spec).jobs, "its Job")
    assert job["metadata"]["labels"]["team"] == "billing"


def test_the_operator_writes_only_the_status(node, operator, new_task):
    task = new_task(metadata={"labels": {"team": "billing"}})
    task.phase("Completed")
    after = task.get()
    (entry,) = (e for e in after["metadata"].pop("managedFields") if e["manager"] == "ontick")
    assert (entry["subresource"], list(entry["fieldsV1"])) == ("status", ["f:status"])
    assert after["spec"] == task.created["spec"]
    assert after["metadata"].keys() == task.created["metadata"].keys() - {"managedFields"}


UNUSABLE = {
    "cron": ({"trigger": {"cron": "0 25 * * *"}}, 'spec.trigger.cron: "25" is not a valid hour'),
    "zone": (
        {"trigger": {"cron": "@daily", "timeZone": "Europe/Berln"}},
        'spec.trigger.timeZone: unknown zone "Europe/Berln"; did you mean "Europe/Berlin"?',
    ),
    "empty": ({"jobTemplate": {}}, "spec.jobTemplate.spec.template.spec.containers: list at least"),
    "shape": ({"jobTemplate": {"spec": {"template": []}}}, "spec.template: must be a mapping"),
    "typo": (
        template(WORK | {"comand": ["x"]}),
        'unknown field "spec.jobTemplate.spec.template.spec.containers[0].comand"',
    ),
    "image": (
        template({"name": "work"}),
        "spec.jobTemplate.spec.template.spec.containers[0].image: Required value",
    ),
    "companion": (
        {"resources": {"requests": {"cpu": "2"}, "limits": {"cpu": "1"}}},
        "spec.resources.requests: Invalid value",
    ),
    "main": (
        template(WORK) | {"mainContainer": "app"},
        'mainContainer: no container is called "app"',
    ),
    "pool": ({"pool": "database"}, "start the operator with --pool database=N"),
}


def test_unusable_tasks_stall_with_the_cause_while_a_hundred_others_run(
    cluster, namespace, operator, new_task
):
    unusable = {name: new_task(name, **spec) for name, (spec, _) in UNUSABLE.items()}
    for number in range(100):
        new_task(f"good-{number}")

    for name, task in unusable.items():
        status = task.phase("Stalled")
        assert UNUSABLE[name][1] in status["message"]
        assert condition({"status": status}, "Stalled")["message"] == status["message"]
        assert condition({"status": status}, "Ready")["status"] == "False"
    wait_for(lambda: len(cluster.list("Job", namespace)) == 100, "a Job for each good task", 120)
    assert "unknown zone" in unusable["zone"].event("Stalled")["message"]


@pytest.mark.parametrize("restart", [False, True])
def test_a_mended_template_runs_the_slot_that_waited(node, start_operator, new_task, restart):
    operator = start_operator()
    task = new_task(**template(WORK | {"name": "Not_A_Name"}))
    task.phase("Stalled")
    if restart:
        operator.stop()
        start_operator()
        assert task.request("dismiss 1")["state"] == "Refused"
        assert (task.status["phase"], task.jobs()) == ("Stalled", [])
    task.edit(**template(WORK))
    assert not condition({"status": task.phase("Completed")}, "Stalled")

"""The direct launcher beside the Job controller. `--launcher direct` runs all other scenarios."""

import json

import pytest

from devtools.cluster.mounts import with_host_path
from devtools.cluster.waiting import wait_for
from tests.tasks import UNTIL_STOPPED, container, from_now, reasons, shell, template
from tests.versions import HAS_MANAGED_BY, needs_managed_by

DIRECT, JOB_CONTROLLER = "ontick.dev/operator", "kubernetes.io/job-controller"
ONCE = {"maxAttempts": 1}


@pytest.fixture
def launcher():
    return "direct"


def managers(task):
    return [job["spec"].get("managedBy") for job in task.jobs()]


def finished_job(task):
    def find():
        (job,) = task.jobs()
        kinds = {condition["type"] for condition in job["status"].get("conditions", ())}
        return kinds & {"Complete", "Failed"} and job

    return wait_for(find, f"the Job of {task.name} to finish")


def without_times(value):
    if isinstance(value, list):
        return [without_times(item) for item in value]
    if isinstance(value, dict):
        return {k: "a time" if k.endswith("Time") else without_times(v) for k, v in value.items()}
    return value


def comparable_pod(task):
    """The pod, with placeholders for all that tells one task's from another's."""
    (job,), (pod,) = task.jobs(), task.pods()
    for field in ("uid", "resourceVersion", "creationTimestamp", "managedFields"):
        pod["metadata"].pop(field, None)
    text = json.dumps({part: pod[part] for part in ("metadata", "spec")})
    token = next((v["name"] for v in pod["spec"]["volumes"] if "projected" in v), "TOKEN")
    own = [pod["metadata"]["name"], job["metadata"]["name"], job["metadata"]["uid"], task.name]
    for number, word in enumerate([*own, token, task.status["lastScheduleTime"]]):
        text = text.replace(word, f"<{number}>")
    return json.loads(text)


@needs_managed_by
def test_pods_and_job_statuses_are_those_of_the_job_controller(node, operator, new_task):
    def twins(name, script, **job):
        for prefix, manager in (("ours", {}), ("theirs", {"managedBy": JOB_CONTROLLER})):
            volumes = [{"name": "scratch", "emptyDir": {}}]
            spec = template(container("work", script), job=job | manager, volumes=volumes)
            metadata = {"labels": {"team": "shop"}, "annotations": {"note": "kept"}}
            spec["jobTemplate"]["spec"]["template"]["metadata"] = metadata
            yield new_task(f"{prefix}-{name}", **spec, retry=ONCE)

    ended = [[*twins("good", "true")], [*twins("bad", "exit 3")]]
    late = [*twins("late", UNTIL_STOPPED, activeDeadlineSeconds=3)]

    for ours, theirs in [*ended, late]:
        runs = [task.wait(lambda s: s.get("lastResult"), "its end") for task in (ours, theirs)]
        assert reasons(*runs[0]["history"], *runs[0]["deadLetters"]) == reasons(
            *runs[1]["history"], *runs[1]["deadLetters"]
        )
        assert (managers(ours), managers(theirs)) == ([DIRECT], [JOB_CONTROLLER])
        statuses = [without_times(finished_job(task)["status"]) for task in (ours, theirs)]
        assert statuses[0] == statuses[1]
    for ours, theirs in ended:
        assert comparable_pod(ours) == comparable_pod(theirs)


@needs_managed_by
def test_attempts_end_as_they_began_when_the_launcher_changes(
    cluster, namespace, node, start_operator, new_task, shared_dir
):
    def waits_for_a_file(name, **job):
        work = container("work", f"until [ -e {shared_dir}/go ]; do sleep 0.1; done")
        pod = with_host_path({"containers": [work]}, shared_dir)
        return new_task(name, jobTemplate={"spec": {"template": {"spec": pod}, **job}})

    first = start_operator()
    direct, expiring = (
        waits_for_a_file("direct"),
        waits_for_a_file("ttl", ttlSecondsAfterFinished=0),
    )
    evicted = new_task("evicted", **shell(f'[ "$ONTICK_ATTEMPT" = 2 ] && exit 0; {UNTIL_STOPPED}'))
    staged = new_task("staged", trigger={"at": from_now(3000)}, prepareAhead="1h")
    for task in (direct, expiring, evicted):
        task.running_pod()
    wait_for(staged.pods, "a staged pod")
    first.stop()
    start_operator("--launcher=job-controller")

    (shared_dir / "go").touch()
    cluster.evict(evicted.running_pod()["metadata"]["name"], namespace)
    staged.edit(suspend=True)

    assert reasons(evicted.phase("Completed")["history"][0]) == ["Disrupted", "Completed"]
    assert managers(evicted) == [DIRECT, None]
    for task in (direct, expiring):
        assert reasons(task.phase("Completed")["history"][0]) == ["Completed"]
    assert finished_job(direct)["status"]["succeeded"] == 1
    for task in (expiring, staged):
        wait_for(lambda task=task: not task.jobs() and not task.pods(), f"{task.name} to be bare")


def test_a_pod_that_a_policy_refuses_says_why_and_is_tried_again(
    cluster, namespace, node, operator, new_task
):
    def enforce(level):
        labels = {"pod-security.kubernetes.io/enforce": level}
        cluster.patch("Namespace", namespace, None, {"metadata": {"labels": labels}})

    enforce("restricted")
    task = new_task(**shell("echo done"), retry=ONCE)
    task.waits("NoPod", "violates PodSecurity")
    enforce(None)

    assert reasons(task.phase("Completed")["history"][0]) == ["Completed"]
    assert managers(task) == [DIRECT if HAS_MANAGED_BY else None]
    job = f"job/{task.jobs()[0]['metadata']['name']}"
    assert cluster.kubectl("logs", job, f"--namespace={namespace}").stdout == "done\n"

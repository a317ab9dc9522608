"""From an image and `helm install` to a task that runs, and back."""

import pytest

from devtools.cluster.client import ApiError, Cluster
from devtools.cluster.waiting import wait_for
from tests.cli.manifests import job_template
from tests.console.web.accounts import Account
from tests.cron_jobs import CronJob
from tests.deploy.accounts import may, task_author, user
from tests.deploy.manifests import task
from tests.docs.test_programs import OBJECTS
from tests.packaging.test_install import SUBMIT
from tests.tasks import UNTIL_STOPPED, Task, shell, template

TASKS = "scheduledtasks.ontick.dev"


def run_a_task(cluster, namespace):
    """Return a task that has completed, after checking that its container really ran."""
    hello = Task(cluster, namespace, "hello", **shell("echo $ONTICK_TASK"))
    hello.phase("Completed")
    (pod,) = hello.pods()
    assert cluster.logs(pod["metadata"]["name"], namespace) == "hello\n"
    return hello


@pytest.mark.alone  # it serves every namespace, and takes over the cluster's CRD
def test_the_default_install_runs_tasks_and_uninstalls_without_them(cluster, namespace, install):
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.patch("Namespace", namespace, None, {"metadata": {"labels": restricted}})
    release = install("ontick", "--take-ownership", api=True, operator={"namespaces": []})

    assert [pod["spec"]["serviceAccountName"] for pod in release.pods().values()] == ["ontick"] * 2
    inspect = ("sh", "-c", "id -u; touch /tmp/file 2>&1 || true")
    inside = cluster.kubectl("exec", release.leader(), f"--namespace={namespace}", "--", *inspect)
    assert inside.stdout.startswith("65532\n")
    assert "Read-only file system" in inside.stdout

    team = f"{namespace}-team"
    cluster.kubectl("create", "namespace", team)
    completed = run_a_task(cluster, team)
    with pytest.raises(ApiError, match=r"needs permission to create jobs\.batch"):
        task_author(cluster, team).create(task("refused", team))

    busy = Task(cluster, team, "busy", **shell(UNTIL_STOPPED))
    pod = busy.running_pod()
    release.uninstall()
    assert completed.status["phase"] == "Completed"
    assert "deletionTimestamp" not in busy.get()["metadata"]
    assert busy.running_pod()["metadata"]["uid"] == pod["metadata"]["uid"]

    cluster.delete("Namespace", team)
    wait_for(lambda: not cluster.get("Namespace", team), "the namespace to go", timeout=120)


def test_an_uninstall_in_the_middle_of_a_shared_run_blocks_no_cron_job(cluster, namespace, install):
    release = install(replicas=1)
    work = job_template(command=["sh", "-c", "until [ -e /tmp/go ]; do sleep 0.2; done"])
    spec = {"schedule": "* * * * *", "timeZone": "UTC", "suspend": False}
    cron_job = CronJob(cluster, namespace, "billing", jobTemplate=work, **spec)
    follower = cron_job.follow(mode="Share")
    # The CronJob may run the first slot itself, if that is too near to be reserved.
    job = wait_for(follower.jobs, "the task to run a slot", timeout=150)[0]["metadata"]["name"]
    pod = follower.running_pod()["metadata"]["name"]

    def is_active():
        return any(each["name"] == job for each in cron_job.status.get("active", ()))

    wait_for(is_active, "the CronJob to list the Job")

    release.uninstall()
    cluster.kubectl("exec", pod, f"--namespace={namespace}", "--", "touch", "/tmp/go")
    wait_for(lambda: not is_active(), "the CronJob to see the end")
    assert cron_job.status["lastSuccessfulTime"]


def test_the_client_works_in_a_pod(cluster, namespace, image, operator):
    account = Account(cluster, namespace, "service")
    for rule in OBJECTS["submit-tasks"]["rules"]:
        account.grant(rule, namespace)
    service = {"name": "service", "image": "{repository}:{tag}".format(**image)}
    service["command"] = ["python3", "-c", SUBMIT]
    task = Task(cluster, namespace, **template(service, serviceAccountName="service"))
    task.phase("Completed")
    assert cluster.logs(task.pods()[-1]["metadata"]["name"], namespace) == "Succeeded\n"


def test_a_namespace_admin_installs_an_operator_with_no_cluster_wide_rights(
    cluster, namespace, install
):
    admin = user(cluster, "admin", namespace, role="admin")
    assert not may(admin, "create", "clusterroles.rbac.authorization.k8s.io", None)
    install(account=admin, replicas=1)

    operator = Cluster(cluster.kubeconfig_for("ontick", namespace))
    assert may(operator, "list", TASKS, namespace)
    assert not may(operator, "list", TASKS, None)
    run_a_task(admin, namespace)

"""Only those who may create Jobs can say what a task runs."""

import pytest

from devtools.cluster.client import ApiError
from devtools.cluster.waiting import wait_for
from tests.deploy.accounts import may, task_author, user
from tests.deploy.manifests import task


@pytest.fixture
def author(cluster, namespace):
    return task_author(cluster, namespace)


def template(image):
    return {"spec": {"template": {"spec": {"containers": [{"name": "main", "image": image}]}}}}


def test_creating_a_task_is_refused_with_the_missing_permission(author, namespace):
    with pytest.raises(ApiError) as refusal:
        author.create(task("report", namespace))
    assert refusal.value.status == 403
    cure = f":author needs permission to create jobs.batch in namespace {namespace}"
    assert cure in refusal.value.message


def test_the_right_to_create_jobs_counts_only_in_the_tasks_namespace(cluster, author, namespace):
    def grant_edit(where):
        subject = f"--serviceaccount={namespace}:author"
        cluster.kubectl(
            "create", "rolebinding", namespace, "--clusterrole=edit", subject, "-n", where
        )
        wait_for(lambda: may(author, "create", "jobs.batch", where), "the binding")

    grant_edit("kube-public")
    with pytest.raises(ApiError, match="needs permission"):
        author.create(task("report", namespace))

    grant_edit(namespace)
    author.create(task("report", namespace))
    edited = author.patch("ScheduledTask", "report", namespace, {"spec": {"image": "other"}})
    assert edited["metadata"]["generation"] == 2


@pytest.mark.parametrize("change", [{"jobTemplate": template("other")}, {"suspend": True}])
def test_changing_the_spec_is_refused(cluster, author, namespace, change):
    cluster.create(task("report", namespace, jobTemplate=template("report")))
    with pytest.raises(ApiError, match="needs permission"):
        author.patch("ScheduledTask", "report", namespace, {"spec": change})


def test_labelling_requesting_and_deleting_need_no_right_to_jobs(cluster, author, namespace):
    cluster.create(task("report", namespace, jobTemplate=template("report")))
    metadata = {"labels": {"shard": "b"}, "annotations": {"request.ontick.dev/now": "run"}}
    patched = author.patch("ScheduledTask", "report", namespace, {"metadata": metadata})
    assert metadata.items() <= patched["metadata"].items()
    author.delete("ScheduledTask", "report", namespace)
    assert cluster.get("ScheduledTask", "report", namespace) is None


def test_a_mode_needs_the_right_to_patch_that_cron_job(cluster, author, namespace):
    batch = {"apiGroups": ["batch"]}
    rules = [
        {"apiGroups": ["ontick.dev"], "resources": ["scheduledtasks"], "verbs": ["*"]},
        batch | {"resources": ["jobs"], "verbs": ["create"]},
        batch | {"resources": ["cronjobs"], "resourceNames": ["mine"], "verbs": ["patch"]},
    ]
    account = user(cluster, "developer", namespace, rules=rules)

    def follower(task_name, **ref):
        return task(task_name, namespace) | {"spec": {"cronJobRef": ref}}

    account.create(follower("mine", name="mine", mode="Watch"))
    account.create(follower("plain", name="other"))
    cluster.create(follower("given", name="other", mode="Watch"))
    account.patch("ScheduledTask", "given", namespace, {"spec": {"historyLimit": 9}})
    for name, ref in {
        "mine": {"name": "other"},
        "plain": {"mode": "Watch"},
        "given": {"mode": "Exclusive"},
    }.items():
        with pytest.raises(ApiError, match="needs permission to patch the CronJob other"):
            account.patch("ScheduledTask", name, namespace, {"spec": {"cronJobRef": ref}})

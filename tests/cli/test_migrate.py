"""`ontick migrate`, against the real CronJob controller."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from devtools.cluster.client import Cluster
from devtools.cluster.waiting import wait_for
from devtools.cluster.webhook import Webhook
from tests.cli.manifests import cronjob, job_template, until_exists
from tests.cron_jobs import in_charge, stall_of
from tests.deploy.accounts import user
from tests.policies import JobPolicy
from tests.tasks import Task, time_of

MINUTE = timedelta(minutes=1)
QUICKLY = "--settle=1s"
CRONJOB_SLOT = "batch.kubernetes.io/cronjob-scheduled-timestamp"
TASK_SLOT = "ontick.dev/scheduled-time"


def now():
    return datetime.now(UTC)


@dataclass
class World:
    """The CronJobs and tasks of one namespace, by name."""

    cluster: Cluster
    namespace: str

    def create(self, name, **spec):
        return self.cluster.create(cronjob(name, self.namespace, **{"schedule": "@yearly"} | spec))

    def set_last_slot(self, name, time):
        status = {"status": {"lastScheduleTime": time}}
        self.cluster.patch("CronJob", name, self.namespace, status, "status")

    def resume(self, name):
        self.cluster.patch("CronJob", name, self.namespace, {"spec": {"suspend": False}})

    def suspended(self, name):
        return self.cluster.get("CronJob", name, self.namespace)["spec"]["suspend"]

    def task(self, name):
        return self.cluster.get("ScheduledTask", name, self.namespace)

    def interrupt_migration(self, ontick, name):
        with ontick.start("migrate", name, "--settle=10m") as process:
            try:
                wait_for(lambda: self.suspended(name), "the suspension")
            finally:
                process.kill()

    def has_dealt_with(self, name, slot):
        status = self.task(name)["status"]
        return time_of(status["nextRunTime"]) > slot and not status["active"] + status["backfills"]

    def launches(self, name):
        """The slot of each Job, and the kind of its owner, in order."""
        found = []
        for job in self.cluster.list("Job", self.namespace):
            [owner], notes = job["metadata"]["ownerReferences"], job["metadata"]["annotations"]
            if owner["name"] == name:
                found.append((time_of(notes.get(CRONJOB_SLOT) or notes[TASK_SLOT]), owner["kind"]))
        return sorted(found)


@pytest.fixture
def world(cluster, namespace):
    return World(cluster, namespace)


@pytest.mark.usefixtures("node", "operator")
def test_each_slot_runs_once_wherever_it_falls_in_a_migration(ontick, world):
    names = ("early", "interrupted", "racing", "late")
    every_minute = {"schedule": "* * * * *", "successfulJobsHistoryLimit": 10}
    created = {name: world.create(name, **every_minute) for name in names}

    ontick("migrate", "early", QUICKLY)
    world.interrupt_migration(ontick, "interrupted")

    slot = now().replace(second=0, microsecond=0) + MINUTE
    wait_for(lambda: now() > slot - timedelta(seconds=1), "the eve of the slot", timeout=120)
    ontick("migrate", "racing")
    wait_for(lambda: (slot, "CronJob") in world.launches("late"), "the CronJob's Job")
    rest = ontick("migrate", "--all", QUICKLY).stdout
    assert "early: was migrated already" in rest
    assert "interrupted: migrated; backfilling" in rest

    for name in names:
        born = time_of(created[name]["metadata"]["creationTimestamp"]).replace(second=0)
        expected = [born + n * MINUTE for n in range(1, (slot - born) // MINUTE + 1)]
        wait_for(partial(world.has_dealt_with, name, slot), f"the runs of {name}")
        assert [at for at, _ in world.launches(name) if at <= slot] == expected, name
        assert world.suspended(name)
    assert (slot, "ScheduledTask") in world.launches("early")
    assert (slot, "ScheduledTask") in world.launches("interrupted")


@pytest.mark.usefixtures("node", "operator")
def test_a_running_job_is_respected_under_forbid(inline, world, cluster, namespace, tmp_path):
    work = job_template(command=until_exists(tmp_path / "end"))
    world.create("job", concurrencyPolicy="Forbid", jobTemplate=work)
    world.set_last_slot("job", "2020-01-01T00:00:00Z")  # So that this year's slot is overdue.
    [job] = wait_for(lambda: cluster.list("Job", namespace), "the CronJob's Job")

    result = inline("migrate", "job", QUICKLY).stdout
    assert f"Job {job['metadata']['name']} counts as an active run" in result
    assert "backfilling" not in result
    cluster.kubectl("annotate", "-n", namespace, "stask/job", "request.ontick.dev/now=run")
    wait_for(lambda: world.task("job")["status"].get("waitingReason") == "RunActive", "the wait")
    (tmp_path / "end").touch()
    wait_for(lambda: world.task("job")["status"]["counts"]["succeeded"], "the run")


@pytest.mark.usefixtures("operator")
def test_a_job_that_the_cronjob_never_recorded_is_not_repeated(
    ontick, inline, world, cluster, namespace
):
    """A controller with a stale cache makes the Job, but cannot write the CronJob's status."""
    uid = world.create("job")["metadata"]["uid"]
    world.interrupt_migration(ontick, "job")
    world.set_last_slot("job", "2020-01-01T00:00:00Z")
    owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "job", "uid": uid}
    metadata = {
        "name": "job-late",
        "namespace": namespace,
        "ownerReferences": [owner | {"controller": True}],
        "annotations": {CRONJOB_SLOT: f"{now().year}-01-01T00:00:00Z"},
    }
    cluster.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata} | job_template())
    result = inline("migrate", "job", QUICKLY).stdout
    assert "Job job-late counts as an active run" in result
    assert "backfilling" not in result


@pytest.mark.usefixtures("operator")
def test_a_suspension_and_the_phase_of_a_fixed_rate_carry_over(inline, world):
    world.create("paused", suspend=True)
    rate = world.create("rate", schedule="@every 7h")
    printed = json.loads(inline("migrate", "--all", QUICKLY, "-ojson").stdout)
    assert [task["spec"]["suspend"] for task in printed["items"]] == [True, False]
    assert world.task("paused")["status"]["phase"] == "Suspended"
    first = time_of(rate["metadata"]["creationTimestamp"]) + timedelta(hours=7)
    assert time_of(world.task("rate")["status"]["nextRunTime"]) == first


@pytest.mark.usefixtures("operator")
def test_a_server_side_apply_takes_a_migrated_task_over(inline, invoke, world, cluster, namespace):
    source = cronjob("job", namespace, schedule="@yearly", startingDeadlineSeconds=60)
    cluster.create(source)
    inline("migrate", "job", QUICKLY)

    def convert(manifest):
        printed = invoke("convert", "-f-", "-ojson", stdin=json.dumps(manifest)).stdout
        return json.loads(printed)["items"][0]

    def apply(manifest):
        cluster.kubectl("apply", "--server-side", "-f-", stdin=json.dumps(manifest))
        return world.task("job")["spec"]

    task = convert(source)
    assert apply(task)["maxLateness"] == "1m"
    del task["spec"]["maxLateness"]
    task["spec"]["trigger"] = {"every": "1h"}
    spec = apply(task)
    assert ("maxLateness" in spec, "cron" in spec["trigger"], spec["suspend"]) == (False,) * 3

    live = cluster.get("CronJob", "job", namespace)
    assert (live["spec"]["suspend"], convert(live)["spec"]["suspend"]) == (True, False)


@pytest.mark.usefixtures("node", "operator")
def test_a_namespace_admin_can_undo_a_copy_and_no_slot_is_repeated(ontick, inline, world, cluster):
    world.create("billing")
    world.interrupt_migration(ontick, "billing")
    world.set_last_slot("billing", "2020-01-01T00:00:00Z")
    assert "backfilling" in inline("migrate", "billing", QUICKLY).stdout
    wait_for(lambda: world.task("billing")["status"]["counts"]["succeeded"], "the backfill")
    [(slot, _)] = world.launches("billing")

    admin = user(cluster, "admin", world.namespace, role="admin")
    inline("migrate", "--undo", "billing", "--kubeconfig", admin.kubeconfig)
    wait_for(lambda: not world.task("billing"), "the task to go")
    back = cluster.get("CronJob", "billing", world.namespace)
    assert (back["spec"]["suspend"], back["metadata"].get("annotations")) == (False, None)
    assert time_of(back["status"]["lastScheduleTime"]) >= slot
    assert world.launches("billing") == [(slot, "CronJob")]


@pytest.mark.usefixtures("node", "operator")
def test_an_undo_stops_no_run_and_the_cronjob_waits_for_it(inline, world, cluster, tmp_path):
    work = job_template(command=until_exists(tmp_path / "end"))
    world.create("backup", concurrencyPolicy="Forbid", jobTemplate=work)
    world.create("retrying", jobTemplate=job_template(command=["false"]))
    world.create("paused")
    inline("migrate", "--follow", "--all")
    cluster.patch(
        "ScheduledTask", "retrying", world.namespace, {"spec": {"retry": {"delay": "9h"}}}
    )
    inline("suspend", "paused", "--for=1h")
    for name in ("backup", "retrying"):
        inline("run", name)
    wait_for(lambda: world.task("retrying")["status"]["phase"] == "Retrying", "the failure")

    result = inline("migrate", "--undo", "--all", "--answer-timeout=3s", exits=1)
    assert "CronJob retrying: run 1 still needs its task" in result.stderr
    assert "CronJob paused: its task is paused until" in result.stderr
    assert [world.suspended(name) for name in ("backup", "retrying", "paused")] == [
        False,
        True,
        True,
    ]
    wait_for(lambda: not world.task("backup"), "the task to go")

    def status():
        return cluster.get("CronJob", "backup", world.namespace)["status"]

    [active] = status()["active"]
    assert f"Job {active['name']} goes on" in result.stdout
    (tmp_path / "end").touch()
    wait_for(lambda: "lastSuccessfulTime" in status(), "the CronJob to see its new Job succeed")
    assert "active" not in status()


@pytest.mark.usefixtures("operator")
def test_a_suspension_that_was_made_for_a_task_never_stops_the_work_silently(
    inline, world, cluster, namespace
):
    world.create("again")
    inline("migrate", "--follow", "again")
    cluster.delete("ScheduledTask", "again", namespace)
    patched = cronjob("flux", namespace, schedule="@yearly", suspend=True)
    patched["metadata"]["labels"] = {"helm.toolkit.fluxcd.io/name": "shop"}
    cluster.create(patched)
    [left, _] = json.loads(inline("audit", "-ojson").stdout)["items"]
    assert (left["name"], left["findings"][0]["reason"]) == ("again", "LeftSuspended")

    assert inline("migrate", "--follow", "--all", exits=1).stderr.count("--suspended run") == 2
    assert cluster.list("ScheduledTask", namespace) == []
    inline("migrate", "--follow", "--all", "--suspended=run")
    assert [world.task(name)["status"]["phase"] for name in ("again", "flux")] == ["Scheduled"] * 2


@pytest.mark.usefixtures("operator")
def test_an_old_follower_inherits_its_policy_and_can_go_back_to_watching(
    inline, world, cluster, namespace
):
    world.create("job", suspend=True, concurrencyPolicy="Forbid", timeZone="UTC")
    copied = {"concurrencyPolicy": "Allow", "retry": {"maxAttempts": 7, "delay": "10s"}}
    Task(cluster, namespace, "old", cronJobRef={"name": "job"}, trigger=None, mutex="db", **copied)
    assert "concurrencyPolicy is Allow, not Forbid" in inline("audit").stdout

    assert "cleared concurrencyPolicy: Allow" in inline("migrate", "--follow", "job").stderr
    spec = world.task("old")["spec"]
    assert (spec["cronJobRef"]["mode"], spec["mutex"]) == ("Exclusive", "db")
    assert spec.keys().isdisjoint(copied)
    inline("audit", "--strict")

    assert "stays in mode Exclusive" in inline("migrate", "--watch", "--all").stdout
    assert world.suspended("job")
    inline("migrate", "--watch", "job")
    assert world.task("old")["spec"]["cronJobRef"]["mode"] == "Watch"
    assert not world.suspended("job")


@pytest.mark.usefixtures("operator")
def test_a_cronjob_that_cannot_move_is_left_running(inline, world, cluster, namespace):
    world.create("taken")
    Task(cluster, namespace, "taken", trigger=None)
    world.create("zoned")
    world.set_last_slot("zoned", f"{now().year}-01-01T05:00:00Z")
    world.create("fine")

    result = inline("migrate", "--all", QUICKLY, exits=1)
    assert "CronJob taken: a task of this name exists" in result.stderr
    assert "CronJob zoned: it last ran at" in result.stderr
    assert [world.suspended(name) for name in ("taken", "zoned", "fine")] == [False, False, True]

    world.resume("fine")
    assert "resumed since it was migrated" in inline("migrate", "fine", exits=1).stderr
    wait_for(lambda: stall_of(world.task("fine")["status"]) == "CronJobActive", "it to stand back")


@pytest.mark.usefixtures("operator")
def test_following_can_be_repeated_and_is_recommended_for_a_chart(
    inline, world, cluster, namespace
):
    world.create("paused", suspend=True)
    of_a_chart = cronjob("charted", namespace, schedule="@yearly")
    of_a_chart["metadata"]["annotations"] = {"meta.helm.sh/release-name": "shop"}
    cluster.create(of_a_chart)
    warnings = re.findall("warning: .*", inline("migrate", "--all", "--dry-run").stderr)
    assert len(warnings) == 1
    assert re.match("warning: charted: Helm manages .* use --follow", warnings[0])

    result = inline("migrate", "--all", "--follow", "-ojson")
    assert "warning" not in result.stderr
    specs = [task["spec"] for task in json.loads(result.stdout)["items"]]
    assert [(spec["cronJobRef"]["name"], spec.get("suspend")) for spec in specs] == [
        ("charted", None),
        ("paused", True),
    ]
    assert world.suspended("charted")
    assert in_charge(world.task("charted")["status"])
    assert world.task("paused")["status"]["phase"] == "Suspended"
    assert "was migrated already" in inline("migrate", "charted", "--follow").stdout

    assert re.search("charted +at 00:00.* January +Scheduled", inline("list").stdout)
    assert re.search("Follows: +CronJob charted", inline("describe", "charted").stdout)
    assert (
        "has 2 slots"
        in inline("backfill", "charted", "2020-01-01", "2021-06-01", "--dry-run").stdout
    )
    eve = f"--after={now().year}-12-31T12:00:00Z"
    assert [at["tasks"] for at in json.loads(inline("timeline", eve, "-ojson").stdout)] == [
        ["charted"]
    ]


@pytest.mark.parametrize("form", [(), ("--follow",)], ids=["copy", "follow"])
def test_a_policy_or_quota_that_would_refuse_the_real_job_leaves_the_cronjob_running(
    inline, world, cluster, namespace, form
):
    before = world.create("job", jobTemplate=job_template({"ttlSecondsAfterFinished": 60}))
    variables = "object.spec.template.spec.containers[0].env"
    with JobPolicy(cluster, namespace) as policy:
        ours = f"has({variables}) && {variables}.exists(each, each.name == 'ONTICK_TASK')"
        policy.require(f"has(object.spec.ttlSecondsAfterFinished) && !({ours})")
        assert "house rules" in inline("migrate", "job", *form, exits=1).stderr

    cluster.kubectl("create", "quota", "full", "-n", namespace, "--hard=count/jobs.batch=0")
    refusal = lambda: inline("migrate", "job", *form, "--dry-run", exits=None).stderr  # noqa: E731
    wait_for(lambda: "exceeded quota" in refusal(), "the quota to refuse the Job")
    assert (world.task("job"), cluster.get("CronJob", "job", namespace)) == (None, before)


def test_a_policy_that_refuses_the_tasks_pod_but_not_the_cronjobs_stops_a_migration(
    inline, world, cluster, namespace
):
    world.create("job")
    with Webhook(cluster, namespace, "pods") as webhook:
        webhook.deny("house rules", unless=lambda request: "ONTICK" not in str(request["object"]))
        assert "pod is refused" in inline("migrate", "job", "--dry-run", exits=1).stderr
        webhook.deny("users may create no pods")
        inline("migrate", "job", "--dry-run")


def test_nothing_changes_in_a_dry_run_or_without_an_operator(inline, world, cluster, namespace):
    before = world.create("job")
    plan = inline("migrate", "job", "--dry-run")
    assert plan.stdout == "job: would be suspended, and a task would take over\n"
    assert "note: job: " in plan.stderr
    assert world.task("job") is None

    assert "nothing was changed" in inline("migrate", "job", "--answer-timeout=1s", exits=3).stderr
    assert world.task("job") is None
    assert cluster.get("CronJob", "job", namespace) == before

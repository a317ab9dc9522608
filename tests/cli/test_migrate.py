"""`ontick migrate`, against the real CronJob controller."""

import json
import re
import subprocess
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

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

    # The way back. A CronJob that is not told where its task left off repeats a slot.
    world.set_last_slot("early", world.task("early")["status"]["lastScheduleTime"])
    world.resume("early")
    world.resume("interrupted")
    wait_for(
        lambda: any(at >= slot and by == "CronJob" for at, by in world.launches("interrupted")),
        "the CronJob controller to take both up",
    )
    assert (slot, "CronJob") not in world.launches("early")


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
def test_a_namespace_admin_can_take_the_documented_way_back_and_repeats_no_slot(
    ontick, world, cluster
):
    world.create("billing")
    world.interrupt_migration(ontick, "billing")
    world.set_last_slot("billing", "2020-01-01T00:00:00Z")
    assert "backfilling" in ontick("migrate", "billing", QUICKLY).stdout
    wait_for(lambda: world.task("billing")["status"]["counts"]["succeeded"], "the backfill")
    [(slot, _)] = world.launches("billing")

    page = (Path(__file__).parents[2] / "docs/guides/migration.md").read_text()
    script = re.search("### The way back from a copy.*?```sh(.*?)```", page, re.DOTALL)[1]
    env = {
        "KUBECONFIG": str(user(cluster, "admin", world.namespace, role="admin").kubeconfig),
        "PATH": f"{ontick.path.parent}:{ontick.env['PATH']}",
    }
    subprocess.run(["sh", "-ec", script], env=ontick.env | env, check=True)
    back = cluster.get("CronJob", "billing", world.namespace)
    assert (back["spec"]["suspend"], world.task("billing")) == (False, None)
    # Had it run the slot again, the controller would have recorded just that time.
    assert time_of(back["status"]["lastScheduleTime"]) > slot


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

"""A cluster on which the released operator has left a task in every state."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from devtools.cluster.client import Cluster
from devtools.cluster.control_plane import LIFTED_RATE_LIMITS, ControlPlane
from devtools.cluster.helm import helm
from devtools.cluster.install import NAMESPACE, serves_tasks
from devtools.cluster.operator import Operator
from devtools.cluster.scratch import scratch_directory
from devtools.cluster.stand_in import StandInNode
from devtools.cluster.waiting import wait_for
from devtools.released import released_chart, released_env
from tests.cli.manifests import job_template
from tests.cron_jobs import CronJob
from tests.tasks import Task, from_now, shell

POOL = "database"
FLAGS = (f"--pool={POOL}=1", f"--leader-elect-namespace={NAMESPACE}")
LEAP_DAYS = ["2016-02-29T00:00:00Z", "2020-02-29T00:00:00Z", "2024-02-29T00:00:00Z"]
ONE_TRY = {"maxAttempts": 1}


@dataclass
class Scene:
    cluster: Cluster
    kubeconfig: Path
    """The operator's, with the rights that the released chart grants."""
    operator: Operator
    folder: Path
    tasks: dict[str, Task]

    def add(self, name, script="true", **spec):
        """Each container notes its start. It may wait for `let_go()`, or fail until then."""
        self.tasks[name] = Task(self.cluster, "default", name, **self._work(script), **spec)
        return self.tasks[name]

    def add_follower(self, name, script):
        """An hourly CronJob that is suspended, and its task. The first slot is in a few seconds."""
        work = job_template(command=self._work(script)["command"])
        cron_job = CronJob(self.cluster, "default", name, schedule="@every 1h", jobTemplate=work)
        cron_job.set_last_slot(from_now(8 - 3600))
        self.tasks[name] = cron_job.follow()
        return self.tasks[name]

    def _work(self, script):
        note = "$ONTICK_TASK $ONTICK_RUN_ID $ONTICK_ATTEMPT $ONTICK_IDEMPOTENCY_KEY"
        return shell(f'cd {self.folder}; echo "{note}" >> starts; {script}')

    def let_go(self):
        (self.folder / "go").touch()

    def starts(self, name):
        """The run, the attempt and the idempotency key of each container of this task."""
        lines = map(str.split, (self.folder / "starts").read_text().splitlines())
        return [(int(run), int(attempt), key) for task, run, attempt, key in lines if task == name]

    def add_retrying(self, name, delay):
        retry = {"backoff": "Fixed", "delay": delay}
        self.add(name, '[ "$ONTICK_ATTEMPT" = 2 ]', retry=retry).phase("Retrying")

    def add_staged(self, name, seconds):
        task = self.add(name, trigger={"at": from_now(seconds)}, prepareAhead="1h")
        wait_for(task.pods, "the staged pod")


@contextmanager
def released_scene():
    with ExitStack() as stack:
        plane = stack.enter_context(ControlPlane(controller_manager_flags=LIFTED_RATE_LIMITS))
        cluster = plane.cluster
        deploy_api(cluster, released_chart())
        values = {"api": {"install": False}, "image": {"repository": "example.com/never-pulled"}}
        helm(cluster, "install", "ontick", released_chart(), "-n", NAMESPACE, values=values)
        wait_for(lambda: serves_tasks(cluster), "the API server to serve ScheduledTasks")
        plane.restart_controller_manager()

        folder = stack.enter_context(scratch_directory("upgrade"))
        stack.enter_context(StandInNode(cluster, "default"))
        kubeconfig = cluster.kubeconfig_for("ontick", NAMESPACE)
        operator = Operator(cluster, *FLAGS, env=released_env(), kubeconfig=kubeconfig)
        scene = Scene(cluster, kubeconfig, stack.enter_context(operator), folder, {})
        _add_tasks(scene)
        yield scene


def deploy_api(cluster, chart):
    flags = ("--install", "--namespace", NAMESPACE, "--create-namespace")
    helm(cluster, "upgrade", "ontick-api", chart, *flags, values={"operator": {"install": False}})


def _add_tasks(scene):
    """Each stays in its state until the test acts."""
    waits, fails = "until [ -e go ]; do sleep 0.2; done", "[ -e go ]"
    running = scene.add("running", waits, pool=POOL)
    follower = scene.add_follower("follower", waits)
    completed = scene.add("completed")
    held = scene.add("held", fails, trigger={"afterEachRun": "1h"}, onFailure="Hold", retry=ONE_TRY)
    dead = scene.add("dead-letters", fails, trigger=None, retry={"maxAttempts": 2, "delay": "0s"})
    backfill = scene.add("backfill", waits, trigger={"cron": "0 0 29 2 *"})
    scene.add("suspended", trigger={"every": "1s"}, suspend=True).phase("Suspended")
    scene.add("stalled", trigger={"cron": "@daily", "timeZone": "Europe/Atlantis"}).phase("Stalled")
    scene.add_retrying("retrying", "1h")
    scene.add_staged("staged", 1800)

    for token, value in (("first", "run"), ("second", "run"), ("refused", "replay 99")):
        dead.request(value, token)
    backfill.request("backfill 2016-01-01 2024-12-31", "leap-days")
    for task in (running, backfill, follower):
        task.running_pod()
        task.wait(lambda status: "jobUID" in status["active"][0]["attempts"][0], "its Job")
    follower.wait(lambda status: "claimedRun" not in status["cronJob"], "its mark on the CronJob")
    scene.add("waiting", pool=POOL).phase("Due")
    completed.phase("Completed")
    held.phase("Held")
    dead.count("failed", 2)

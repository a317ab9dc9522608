"""One random world in which a CronJob stays active, and its task watches it or shares its slots."""

from ontick.api.names import Launcher
from tests.simulation.cluster.cron_job_controller import CronJobController
from tests.simulation.cluster.nodes import Behaviour
from tests.simulation.cluster.objects import CRON_JOBS, JOBS, TASKS, merged
from tests.simulation.oracle.sharing import SharingOracle
from tests.simulation.replicas.client import Mishap
from tests.simulation.timeline import START
from tests.simulation.world import World

_TURMOIL_SECONDS = 900
_CALM_SECONDS = 420
_KEY = "default", "billing"


class SharingWorld(World):
    """The CronJob `billing`, which runs each minute, and a task of that name."""

    has_cron_jobs = True

    def __init__(self, seed=0, *, cron_job=None, mode="Share", policy=None, **options):
        super().__init__(seed, oracle=SharingOracle, **options)
        self.cron_job_controller = CronJobController(self.timeline, self.storage, self.rng)
        pod = {"containers": [{"name": "main", "image": "billing:1"}]}
        template = {"spec": {"backoffLimit": 0, "template": {"metadata": {}, "spec": pod}}}
        spec = {"schedule": "*/1 * * * *", "timeZone": "UTC", "suspend": False}
        self.create_cron_job(merged(spec | {"jobTemplate": template}, cron_job or {}))
        self.create_task({"cronJobRef": {"name": "billing", "mode": mode}} | (policy or {}))

    @property
    def cron_job(self):
        return self.storage.get(CRON_JOBS, *_KEY)

    @property
    def task(self):
        return self.storage.get(TASKS, *_KEY)

    def create_cron_job(self, spec):
        if not self.cron_job:
            self.timeline.log("user", f"creates the CronJob: {spec}")
            metadata = {"name": "billing", "namespace": "default"}
            self.storage.create(CRON_JOBS, {"metadata": metadata, "spec": spec})

    def create_task(self, spec):
        if not self.task:
            self.user.create("billing", spec)

    def edit_cron_job(self, **fields):
        if self.cron_job:
            self.timeline.log("user", f"edits the CronJob: {fields}")
            self.storage.patch(CRON_JOBS, self.cron_job, {"spec": fields})

    def set_mode(self, mode):
        if self.task:
            self.user.edit(self.task, cronJobRef={"name": "billing", "mode": mode})

    def stop_operators(self, seconds):
        for replica in list(self.fleet.replicas):
            self.fleet.kill(replica, downtime=seconds)


def simulate_sharing(seed, trace=None):
    """Returns the states that were reached. Raises ViolationError."""
    cron_jobs = [
        {},
        {"concurrencyPolicy": "Forbid"},
        {"concurrencyPolicy": "Replace", "timeZone": None},
        {"concurrencyPolicy": "Forbid", "startingDeadlineSeconds": 20},
        {"successfulJobsHistoryLimit": 0, "failedJobsHistoryLimit": 0},
    ]
    policies = [{}, {"trigger": {"jitter": "40s"}}, {"retry": {"maxAttempts": 2}, "mutex": "db"}]
    world = SharingWorld(
        seed,
        cron_job=cron_jobs[seed % len(cron_jobs)],
        policy=policies[seed % len(policies)],
        launcher=Launcher.DIRECT if seed % 4 == 0 else Launcher.JOB_CONTROLLER,
        prepare_ahead=20 if seed % 7 == 0 else 0,
        trace=trace,
    )
    _Turmoil(world, until=START + _TURMOIL_SECONDS).begin()
    world.run(_TURMOIL_SECONDS + _CALM_SECONDS)
    world.oracle.check_slots(until=START + _TURMOIL_SECONDS + 180)
    world.oracle.check_going_back()
    world.seen["unrecorded Job"] += len(world.cron_job_controller.unrecorded)
    return +world.seen


class _Turmoil:
    """The edits aim at the slots, the reservations and the operator's writes."""

    def __init__(self, world, *, until):
        self._world, self._rng, self._until = world, world.rng, until
        self._mishap_rate = self._rng.choice([0, 0.03, 0.1])
        usual_weights = {
            self._flip: 3,
            self._change_mode: 3,
            self._edit_schedule: 1,
            self._recreate_cron_job: 0.7,
            self._recreate_task: 1,
            self._pause: 1.5,
            self._run_by_hand: 1,
            self._silence_watch: 2,
            self._disturb_operators: 2,
        }
        self._acts = list(usual_weights)
        self._weights = [w * self._rng.choice([0.01, 1, 1, 3]) for w in usual_weights.values()]

    def begin(self):
        world, rng = self._world, self._rng
        world.mishap = self._mishap
        world.freeze_seconds = lambda: rng.choice([3, 12, 40])
        world.nodes.behaviour = lambda: Behaviour(
            run_seconds=rng.choice([0.1, 3, 3, 15, 15, 80] if self._goes_on else [3]),
            exit_code=rng.choice([0, 0, 0, 0, 1]),
        )
        for slot in range(int(START) + 60, int(self._until) - 30, 60):
            for _ in range(rng.randint(0, 2)):
                offset = rng.choice([0, 0, -2, -30]) + rng.choice([0.2, 2, 10]) * rng.uniform(-1, 1)
                world.timeline.at(slot + offset, self._act)
        world.timeline.at(self._until + 100, self._put_right)

    @property
    def _goes_on(self):
        return self._world.timeline.now < self._until

    def _put_right(self):
        self._world.edit_cron_job(suspend=False)
        self._world.set_mode("Share")

    def _act(self):
        self._rng.choices(self._acts, self._weights)[0]()

    def _later(self, action, *args):
        self._world.timeline.after(self._rng.choice([0, 0.05, 1, 6, 40, 90]), action, *args)

    def _flip(self):
        if cron_job := self._world.cron_job:
            self._world.edit_cron_job(suspend=not cron_job["spec"]["suspend"])
            if not cron_job["spec"]["suspend"] and self._rng.random() < 0.7:
                self._later(lambda: self._world.edit_cron_job(suspend=False))

    def _change_mode(self):
        mode = self._rng.choice(["Watch", "Share", "Share", "Exclusive"])
        steps = [
            lambda: self._world.set_mode(mode),
            lambda: self._world.edit_cron_job(suspend=mode == "Exclusive"),
        ]
        self._rng.shuffle(steps)
        steps[0]()
        self._later(steps[1])

    def _edit_schedule(self):
        self._world.edit_cron_job(schedule=f"*/{self._rng.choice([1, 1, 2])} * * * *")

    def _recreate_cron_job(self):
        if cron_job := self._world.cron_job:
            self._world.timeline.log("user", "deletes the CronJob")
            self._world.storage.delete(CRON_JOBS, cron_job)
            self._later(self._world.create_cron_job, cron_job["spec"])

    def _recreate_task(self):
        if task := self._world.task:
            self._world.user.delete_task(task)
            self._later(self._world.create_task, task["spec"])

    def _pause(self):
        if task := self._world.task:
            self._world.user.ask(task, self._rng.choice(["suspend 20s", "suspend 100s", "skip"]))

    def _run_by_hand(self):
        if cron_job := self._world.cron_job:
            name = f"by-hand-{self._world.storage.version}x"
            self._world.cron_job_controller.create_job(cron_job, name, {})

    def _silence_watch(self):
        if replicas := self._world.fleet.replicas:
            kind = self._rng.choice([CRON_JOBS, TASKS, JOBS, f"followed {JOBS}"])
            replica, seconds = self._rng.choice(replicas), self._rng.choice([3, 25, 100])
            self._world.timeline.log(replica.name, f"hears nothing of {kind} for {seconds}s")
            replica.watches[kind].silence(seconds, relist=self._rng.random() < 0.4)

    def _disturb_operators(self):
        fleet, how = self._world.fleet, self._rng.choice(["kill", "freeze", "outage"])
        if how == "outage":
            self._world.stop_operators(self._rng.choice([10, 70, 190]))
        elif fleet.leader and how == "freeze":
            fleet.freeze(fleet.leader, self._world.freeze_seconds())
        elif fleet.leader:
            fleet.kill(fleet.leader)

    def _mishap(self, request):
        rng = self._rng
        if not self._goes_on:
            return None
        updates_cron_job = request.writes and request.kind == CRON_JOBS
        if updates_cron_job and rng.random() < 0.08:
            self._world.timeline.after(rng.uniform(0, 0.08), self._act)
        rate = self._mishap_rate * (1 if updates_cron_job else 0.5 if request.writes else 0.1)
        return rng.choice(list(Mishap)) if rng.random() < rate else None

"""One random world in which a CronJob and its task hand their slots back and forth."""

from ontick.api.names import Launcher
from tests.simulation.cluster.cron_job_controller import CronJobController
from tests.simulation.cluster.nodes import Behaviour
from tests.simulation.cluster.objects import CRON_JOBS, JOBS, TASKS
from tests.simulation.oracle.handover import HandoverOracle
from tests.simulation.replicas.client import Mishap
from tests.simulation.timeline import START
from tests.simulation.world import World

PERIOD = 60
_TURMOIL_SECONDS = 12 * PERIOD
_CALM_SECONDS = 3 * PERIOD


class HandoverWorld(World):
    """The CronJob `billing`, created as the world begins, and a task of that name."""

    has_cron_jobs = True

    def __init__(
        self, seed=0, *, suspend=True, trace=None, launcher=Launcher.JOB_CONTROLLER, **policy
    ):
        super().__init__(seed, oracle=HandoverOracle, trace=trace, launcher=launcher)
        self.cron_job_controller = CronJobController(self.timeline, self.storage, self.rng)
        pod = {"containers": [{"name": "main", "image": "billing:1"}]}
        template = {"spec": {"backoffLimit": 0, "template": {"metadata": {}, "spec": pod}}}
        spec = {"schedule": f"@every {PERIOD}s", "suspend": suspend, "jobTemplate": template}
        metadata = {"name": "billing", "namespace": "default"}
        self._cron_job = self.storage.create(CRON_JOBS, {"metadata": metadata, "spec": spec})
        self.task = self.user.create("billing", {"cronJobRef": {"name": "billing"}} | policy)

    @property
    def cron_job(self):
        return self.storage.current(CRON_JOBS, self._cron_job)

    def edit_cron_job(self, **fields):
        self.timeline.log("user", f"edits the CronJob: {fields}")
        self.storage.patch(CRON_JOBS, self._cron_job, {"spec": fields})

    def flip(self):
        self.edit_cron_job(suspend=not self.cron_job["spec"]["suspend"])


def simulate_handover(seed, trace=None):
    """Returns the states that were reached. Raises ViolationError."""
    policies = [
        {"concurrencyPolicy": "Allow", "maxConcurrent": 100, "catchUp": "All"},
        {"concurrencyPolicy": "Allow", "catchUp": "All", "prepareAhead": "10s"},
        {"concurrencyPolicy": "Forbid", "catchUp": "All", "trigger": {"jitter": "10s"}},
        {"concurrencyPolicy": "Skip"},
    ]
    launcher = Launcher.DIRECT if seed % 5 < 2 else Launcher.JOB_CONTROLLER
    policy = policies[seed % len(policies)]
    world = HandoverWorld(seed, suspend=seed % 3 > 0, trace=trace, launcher=launcher, **policy)
    _Turmoil(world, until=START + _TURMOIL_SECONDS).begin()
    world.run(_TURMOIL_SECONDS + _CALM_SECONDS)
    world.oracle.check_slots(until=START + _TURMOIL_SECONDS + PERIOD)
    world.seen["unrecorded Job"] += len(world.cron_job_controller.unrecorded)
    return +world.seen


class _Turmoil:
    """The edits aim at the slots and at the operator's writes, where the races are."""

    def __init__(self, world, *, until):
        self._world, self._rng, self._until = world, world.rng, until
        self._mishap_rate = self._rng.choice([0, 0.05, 0.15])

    def begin(self):
        world, rng = self._world, self._rng
        world.mishap = self._mishap
        world.freeze_seconds = lambda: rng.choice([3, 12, 30])
        world.nodes.behaviour = lambda: Behaviour(
            run_seconds=rng.choice([0.1, 3, 3, 45]), exit_code=rng.choice([0, 0, 0, 0, 1])
        )
        for slot in range(int(START) + PERIOD, int(self._until), PERIOD):
            for _ in range(rng.randint(0, 2)):
                offset = rng.choice([0.2, 2, 10]) * rng.uniform(-1, 1)
                world.timeline.at(slot + offset, self._act)

    def _act(self):
        acts = {self._world.flip: 4, self._flip_twice: 2, self._edit: 1, self._silence_watch: 2}
        self._rng.choices(list(acts), list(acts.values()))[0]()

    def _flip_twice(self):
        self._world.flip()
        self._world.timeline.after(self._rng.choice([0, 0.05, 1, 6]), self._world.flip)

    def _edit(self):
        self._world.edit_cron_job(successfulJobsHistoryLimit=self._world.storage.version)

    def _silence_watch(self):
        if replicas := self._world.fleet.replicas:
            watch = self._rng.choice(replicas).watches[self._rng.choice([CRON_JOBS, TASKS, JOBS])]
            watch.silence(self._rng.choice([3, 25, 100]), relist=self._rng.random() < 0.4)

    def _mishap(self, request):
        rng, timeline = self._rng, self._world.timeline
        if timeline.now >= self._until:
            return None
        updates_cron_job = request.writes and request.kind == CRON_JOBS
        if updates_cron_job and rng.random() < 0.15:
            timeline.after(rng.uniform(0, 0.08), self._act)
        rate = self._mishap_rate * (2 if updates_cron_job else 0.5 if request.writes else 0.1)
        return rng.choice(list(Mishap)) if rng.random() < rate else None

"""A cluster with operators in it and an oracle over it. Left alone, nothing in it goes wrong."""

import random
from collections import Counter
from datetime import timedelta

from ontick.api.names import Launcher
from ontick.controller.queue.work_queue import WORKERS
from ontick.controller.settings import Limits
from tests.simulation.cluster.api_server import ApiServer
from tests.simulation.cluster.garbage_collector import GarbageCollector
from tests.simulation.cluster.job_controller import JobController
from tests.simulation.cluster.nodes import Nodes
from tests.simulation.cluster.storage import Storage
from tests.simulation.narrator import Narrator
from tests.simulation.oracle import Oracle
from tests.simulation.replicas.fleet import Fleet
from tests.simulation.timeline import Timeline
from tests.simulation.user import User


class World:
    has_cron_jobs = False

    def __init__(
        self,
        seed=0,
        *,
        limits=None,
        workers=WORKERS,
        prepare_ahead=0,
        trace=None,
        oracle=Oracle,
        launcher=Launcher.JOB_CONTROLLER,
    ):
        random.seed(seed)  # The operator's back-off draws from the shared generator.
        self.rng = random.Random(seed)
        self.limits = limits or Limits()
        self.workers = workers
        self.prepare_ahead = timedelta(seconds=prepare_ahead)
        self.launcher = launcher
        """The flag of each replica that begins to lead from now on."""
        self.seen = Counter()
        """How often each state worth reaching was reached."""

        self.mishap = lambda request: None
        self.latency = lambda: self.rng.uniform(0.001, 0.05)
        self.freeze_seconds = lambda: 60
        self.seconds_to_give_up = lambda: 10

        self.timeline = Timeline(trace)
        self.storage = Storage(self.timeline)
        self.api = ApiServer(self.storage)
        if trace:
            Narrator(self)
        self.job_controller = JobController(self.timeline, self.storage, self.rng)
        GarbageCollector(self.timeline, self.storage, self.rng)
        self.nodes = Nodes(self.timeline, self.storage, self.rng)
        self.user = User(self.timeline, self.storage)
        self.fleet = Fleet(self)
        self.oracle = oracle(self)

    def run(self, seconds):
        self.oracle.run(self.timeline.now + seconds)

    def next_request(self, matches, then):
        """`then` runs as the next such request is sent, and returns its mishap, if any."""

        def once(request):
            if not matches(request):
                return None
            self.mishap = lambda request: None
            return then()

        self.mishap = once

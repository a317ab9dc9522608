"""One operator process: its caches, and its terms as the leader."""

from datetime import UTC, datetime

from ontick.api.names import TASK_LABEL
from ontick.controller.cache.followed_watch import followed_feeds
from ontick.controller.keys import TaskKey
from ontick.core.snapshot import Leader
from ontick.kube.errors import KubeError
from ontick.kube.resources import CRON_JOBS, JOBS, PODS, POLICIES, TASKS
from ontick.kube.watch import Feed, Scope, list_into
from tests.simulation.replicas.client import SimulatedClient
from tests.simulation.replicas.controller import SteppedController
from tests.simulation.replicas.process import Process, pause
from tests.simulation.replicas.watch import Watch

_SELECTORS = {JOBS: TASK_LABEL, PODS: TASK_LABEL}


class Replica:
    def __init__(self, world, name):
        self._world, self.name = world, name
        self.process = Process(world.timeline)
        self.term = None
        """The number of its term, for as long as it may write."""
        self.standing_by = True
        self.probing = False
        self._client = SimulatedClient(world, self)
        self.controller = SteppedController(world, self.process, self._client)
        store = self.controller.store
        sinks = {TASKS: store.tasks, JOBS: store.jobs, PODS: store.pods, CRON_JOBS: store.cron_jobs}
        sinks[POLICIES] = store.policies
        self.watches = {
            kind.plural: Watch(
                world, self.process, Feed(Scope(kind, None, _SELECTORS.get(kind)), sink)
            )
            for kind, sink in sinks.items()
        }
        for feed in followed_feeds(store, None) if world.has_cron_jobs else ():
            kind = feed.scope.resource.plural
            self.watches[f"followed {kind}"] = Watch(world, self.process, feed)

    @property
    def leading(self):
        return self.term is not None

    @property
    def at_rest(self):
        """Whether it leads, has heard all the news, and sees nothing to do."""
        behind = any(watch.behind for watch in self.watches.values())
        return self.leading and self.controller.idle and not behind and not self.process.frozen

    def lead(self, term):
        self.term, self.standing_by = term, False
        self.process.step(self._lead(term))

    async def stand_down(self):
        await self.controller.stand_down()
        self.term, self.standing_by = None, True

    def probe(self, namespace, name):
        """Wake a task for no reason, with the rest of the world standing still."""
        self.probing = True
        self.controller.pass_at_once(TaskKey(namespace, name))
        self.probing = False

    async def _lead(self, term):
        world = self._world
        self.watches[POLICIES.plural].list_again()
        if world.limits.pools or world.limits.max_running:
            await self._catch_up()
        if self.term == term:
            leader = Leader(
                identity=self.name,
                since=datetime.fromtimestamp(world.timeline.now, UTC),
                pools=world.limits.pools.keys(),
                prepare_ahead=world.prepare_ahead,
                launcher=world.launcher,
            )
            self.controller.lead(leader, report=lambda task, reports: None)

    async def _catch_up(self):
        feed = self.watches[TASKS.plural].feed
        while True:
            try:
                return await list_into(self._client, Feed(feed.scope, feed.sink))
            except KubeError:
                await pause(1)

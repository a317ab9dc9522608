"""Two replicas, the Lease between them, and the Deployment that replaces one that has ended."""

import itertools

from tests.simulation.replicas.replica import Replica

LEASE_SECONDS = 15
_RENEW_DEADLINE_SECONDS = 10


class Fleet:
    def __init__(self, world):
        self._world, self._timeline = world, world.timeline
        self._numbers, self._terms = itertools.count(1), itertools.count(1)
        self.replicas = []
        world.storage.listeners.append(self._notice)
        for _ in range(2):
            self._add()
        self._elect()

    @property
    def leader(self):
        return next((replica for replica in self.replicas if replica.leading), None)

    def kill(self, replica, downtime=5):
        self._timeline.log(replica.name, "is killed")
        self._depose(replica, LEASE_SECONDS)
        self._remove(replica, downtime)

    def terminate(self, replica):
        """SIGTERM: it finishes the passes under way, and releases the Lease."""

        async def hand_over():
            await replica.controller.stand_down()
            self._depose(replica, 0.3)
            self._remove(replica, 5)

        self._timeline.log(replica.name, "is terminated")
        replica.process.after(0, lambda: replica.process.step(hand_over()))

    def freeze(self, replica, seconds):
        self._timeline.log(replica.name, f"freezes for {seconds:.0f}s")
        already_frozen = replica.process.frozen
        replica.process.freeze(seconds)
        if replica.leading and (already_frozen or seconds > _RENEW_DEADLINE_SECONDS):
            self._depose(replica, LEASE_SECONDS)
            # It takes a moment after the thaw to notice.
            replica.process.after(seconds + 0.5, lambda: replica.process.step(replica.stand_down()))

    def _notice(self, kind, old, new):
        for replica in self.replicas:
            for which in (kind, f"followed {kind}"):
                if watch := replica.watches.get(which):
                    watch.offer(old, new)

    def _add(self):
        self.replicas.append(Replica(self._world, f"operator-{next(self._numbers)}"))

    def _remove(self, replica, downtime):
        replica.process.alive = False
        self.replicas.remove(replica)
        self._timeline.after(downtime, self._add)

    def _depose(self, replica, vacancy):
        if replica.leading:
            replica.term = None
            self._timeline.after(vacancy, self._elect)

    def _elect(self):
        ready = [each for each in self.replicas if each.standing_by and not each.process.frozen]
        if ready:
            self._timeline.log(ready[0].name, "leads")
            self._world.seen["term"] += 1
            ready[0].lead(next(self._terms))
        else:
            self._timeline.after(1, self._elect)

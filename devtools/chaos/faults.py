"""The faults. Each begins with every replica ready and one leading, and undoes itself."""

import os
import random
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from devtools.chaos.delays import Outage
from devtools.chaos.interference import (
    DropReply,
    Expire,
    Interference,
    Matcher,
    Refuse,
    Silence,
    watches,
)
from devtools.chaos.plan import Plan
from devtools.chaos.replicas import Replica, await_leader, expect_success
from devtools.cluster.control_plane import ControlPlane
from devtools.cluster.install import NAMESPACE
from devtools.cluster.waiting import wait_for

_RECOVERY_SECONDS = 10  # The longest that the operator backs off after a failed request.


@dataclass
class Record:
    """What was done to the operators, and how soon they made up for it."""

    injected: Counter[str] = field(default_factory=Counter)
    requests_hit: Counter[str] = field(default_factory=Counter)
    frozen: set[str] = field(default_factory=set)
    after_sigterm: list[float] = field(default_factory=list)
    after_kill: list[float] = field(default_factory=list)
    outages: list[Outage] = field(default_factory=list)
    """Each fault takes the leader away, or the API server, wholly or in part."""


class Faults:
    def __init__(
        self,
        plane: ControlPlane,
        replicas: Sequence[Replica],
        plan: Plan,
        *,
        seed: int,
        make_work: Callable[[], None],
    ) -> None:
        """`make_work` gives a leader something to write, so that no lull counts as a takeover."""
        self._make_work = make_work
        self.record = Record()
        self._plane, self._replicas, self._plan = plane, replicas, plan
        self._chance = random.Random(f"faults {seed}")
        # The proxies draw once for each request, which must not disturb the order of faults.
        self._request_chance = random.Random(f"requests {seed}")
        self._kinds: dict[str, Callable[[Replica], int | None]] = {
            "kill -9 of the leader": self._kill,
            "SIGTERM of the leader": self._terminate,
            "SIGSTOP of the leader": self._freeze,
            "rolling restart": self._roll,
            "API server restart": self._restart_api_server,
            "429 with Retry-After": lambda _: self._disturb(Refuse(429, 1), self._a_third()),
            "500": lambda _: self._disturb(Refuse(500), self._a_third()),
            "dropped replies": lambda _: self._disturb(DropReply(), self._a_third()),
            "silent watches": lambda _: self._disturb(Silence(), self._some_watches()),
            "expired watches": lambda _: self._disturb(Expire(), watches()),
        }

    @property
    def per_round(self) -> int:
        return len(self._kinds)

    def order(self) -> Iterator[str]:
        """Every kind once, shuffled, over and over."""
        while True:
            yield from self._chance.sample(list(self._kinds), len(self._kinds))

    def inject(self, kind: str) -> None:
        leader = await_leader(self._replicas)
        began = time.time()
        self.record.requests_hit[kind] += self._kinds[kind](leader) or 0
        await_leader(self._replicas)
        self.record.outages.append((began, time.time() + _RECOVERY_SECONDS))
        self.record.injected[kind] += 1

    def _kill(self, leader: Replica) -> None:
        self.record.after_kill.append(self._time_takeover(leader, signal.SIGKILL))
        leader.operator.wait()
        leader.operator.start(wait=False)

    def _terminate(self, leader: Replica) -> None:
        self.record.after_sigterm.append(self._time_takeover(leader, signal.SIGTERM))
        expect_success(leader.operator.wait())
        leader.operator.start(wait=False)

    def _freeze(self, leader: Replica) -> None:
        if lease := self._plane.cluster.get("Lease", "ontick", NAMESPACE):
            self.record.frozen.add(lease["spec"]["holderIdentity"])
        self._time_takeover(leader, signal.SIGSTOP)
        time.sleep(self._chance.uniform(0, 1))
        leader.operator.thaw()

    def _roll(self, _: Replica) -> None:
        for replica in self._replicas:
            expect_success(replica.operator.stop())
            replica.operator.start()

    def _restart_api_server(self, _: Replica) -> None:
        self._plane.restart_api_server()

    def _disturb(self, interference: Interference, matches: Matcher) -> int:
        """Interfere for a while, and in any case until a request is hit. Returns how many were."""
        with ExitStack() as stack:
            rules = [
                stack.enter_context(replica.proxy.inject(interference, matches))
                for replica in self._replicas
            ]
            time.sleep(self._plan.watch_seconds * self._chance.uniform(0.5, 1.5))
            wait_for(lambda: any(rule.hits for rule in rules), "a request to interfere with")
        return sum(len(rule.hits) for rule in rules)

    def _a_third(self) -> Matcher:
        return lambda _: self._request_chance.random() < 1 / 3

    def _some_watches(self) -> Matcher:
        resources = ["scheduledtasks", "jobs", "pods"]
        return watches(*self._chance.sample(resources, self._chance.randint(1, len(resources))))

    def _time_takeover(self, leader: Replica, number: signal.Signals) -> float:
        """The seconds from the signal until another replica writes to a task, a Job or a pod."""
        others = [replica for replica in self._replicas if replica is not leader]
        signalled = time.monotonic()
        os.kill(leader.operator.pid, number)

        def first_write() -> float | None:
            self._make_work()
            return min(filter(None, (r.first_write(signalled) for r in others)), default=None)

        return wait_for(first_write, "another replica to take over") - signalled

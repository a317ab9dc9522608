"""The operator's replicas, each behind a proxy of its own."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from devtools.chaos.proxy import FaultProxy
from devtools.cluster.client import Cluster
from devtools.cluster.operator import Operator
from devtools.cluster.waiting import wait_for

_REPLICAS = 3


class BreakdownError(Exception):
    """The operators have failed in a way that ends the run."""


@dataclass(frozen=True)
class Replica:
    operator: Operator
    proxy: FaultProxy
    launcher: str

    @property
    def leads(self) -> bool:
        return self.operator.metrics().value("ontick_leader") == 1

    def first_write(self, since: float) -> float | None:
        """When it first wrote to a task, a Job or a pod after that time."""
        first = None
        for request in reversed(self.proxy.requests):
            if request.time < since:
                break
            if request.writes and request.resource not in ("leases", "events"):
                first = request.time
        return first


@contextmanager
def start_replicas(
    cluster: Cluster, kubeconfig: Path, flags: Sequence[str], launchers: Sequence[str]
) -> Iterator[list[Replica]]:
    with ExitStack() as stack:
        replicas = []
        for launcher in itertools.islice(itertools.cycle(launchers), _REPLICAS):
            proxy = stack.enter_context(FaultProxy(kubeconfig))
            operator = Operator(
                cluster, *flags, f"--launcher={launcher}", kubeconfig=proxy.kubeconfig
            )
            stack.callback(operator.close)
            operator.start(wait=False)
            replicas.append(Replica(operator, proxy, launcher))
        yield replicas


def await_leader(replicas: Sequence[Replica]) -> Replica:
    """Wait until every replica is ready and one leads. None may have exited by itself."""

    def find() -> Replica | None:
        for replica in replicas:
            if (code := replica.operator.exit_code) is not None:
                raise BreakdownError(f"a replica exited by itself, with code {code}")
        if not all(replica.operator.is_ready() for replica in replicas):
            return None
        return next((replica for replica in replicas if replica.leads), None)

    return wait_for(find, "every replica to be ready, and one to lead")


def expect_success(code: int) -> None:
    if code:
        raise BreakdownError(f"a replica exited with code {code} on SIGTERM")

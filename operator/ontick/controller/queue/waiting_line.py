"""The order in which waiting tasks get room."""

from collections.abc import Callable

from ontick.controller.keys import TaskKey
from ontick.controller.queue.fair_queue import FairQueue
from ontick.core.decision import Demand, Need


class WaitingLine:
    """Launches go before staging. Each is a fair queue by due time, with a line for each need."""

    def __init__(self) -> None:
        self._launches, self._staging = FairQueue[Need](), FairQueue[Need]()

    def __len__(self) -> int:
        return len(self._launches) + len(self._staging)

    def set(self, key: TaskKey, demand: Demand | None) -> None:
        for queue, runs in ((self._launches, True), (self._staging, False)):
            if demand and demand.need.runs == runs:
                queue.add(key, demand.need, priority=demand.priority, order=demand.due.timestamp())
            else:
                queue.remove(key)

    def pop(
        self, fits: Callable[[Need], bool], may_go: Callable[[Need, str], bool]
    ) -> tuple[TaskKey, Need] | None:
        """The first task whose need `fits`, from a namespace that `may_go`."""
        return self._launches.pop(fits, may_go) or self._staging.pop(fits, may_go)

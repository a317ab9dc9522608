"""What the caches say when they change."""

from ontick.controller.keys import TaskKey
from ontick.core.workload.job import Job
from ontick.core.workload.pod import Pod


class Listener:
    """This one does nothing."""

    def changed(self, key: TaskKey) -> None:
        """The task has news that it may have to act on."""

    def progressed(self, key: TaskKey) -> None:
        """The task has news that no work waits for, such as that its pod has a node."""

    def rules_changed(self, key: TaskKey) -> None:
        """A policy has changed that may cover the task. Many tasks hear this at once."""

    def stored(self, key: TaskKey, old: Job | Pod | None, new: Job | Pod) -> None:
        """A Job or a pod of the task has arrived or changed. One of the other calls follows."""

    def went_back(self) -> None:
        """A task got a lower version, as after a restore of etcd."""

"""One release of the chart."""

from dataclasses import dataclass

from devtools.cluster.client import Cluster
from devtools.cluster.helm import CHART, helm
from devtools.cluster.waiting import wait_for

WAIT = ("--wait", "--timeout=2m")


@dataclass(frozen=True)
class Release:
    """Its name must contain "ontick", so that its Deployment and its Lease have the same."""

    cluster: Cluster
    name: str
    namespace: str

    def install(self, values, *flags, chart=CHART):
        self._helm("install", self.name, chart, *WAIT, *flags, values=values)

    def upgrade(self, values):
        self._helm("upgrade", self.name, CHART, *WAIT, "--reset-then-reuse-values", values=values)

    def uninstall(self):
        self._helm("uninstall", self.name, "--ignore-not-found")
        wait_for(lambda: not self.pods(), f"the pods of {self.name} to end")

    def pods(self):
        pods = self.cluster.list("Pod", self.namespace, self._selector)
        return {pod["metadata"]["name"]: pod for pod in pods}

    def leader(self, *, other_than=()):
        """Wait until one of its pods holds the Lease, and return that pod's name."""

        def holder():
            lease = self.cluster.get("Lease", self.name, self.namespace)
            identity = (lease and lease["spec"].get("holderIdentity")) or ""
            candidates = self.pods().keys() - other_than
            return next((pod for pod in candidates if identity.startswith(pod)), None)

        return wait_for(holder, f"a pod of {self.name} to lead")

    def describe(self):
        where = (f"--namespace={self.namespace}", f"--selector={self._selector}")
        commands = (("describe", "pods"), ("logs", "--prefix", "--tail=200"))
        return "\n".join(self.cluster.kubectl(*c, *where, check=False).stdout for c in commands)

    @property
    def _selector(self):
        return f"app.kubernetes.io/instance={self.name}"

    def _helm(self, *args, values=None):
        helm(self.cluster, *args, f"--namespace={self.namespace}", values=values)

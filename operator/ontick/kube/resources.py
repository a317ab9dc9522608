"""The kinds of object that ontick reads and writes."""

from dataclasses import dataclass
from urllib.parse import quote

from ontick.api import names


@dataclass(frozen=True)
class Resource:
    group: str
    plural: str
    version: str = "v1"

    def path(self, namespace: str | None, name: str | None = None, sub: str | None = None) -> str:
        """The URL path of one object, or without `name` of the collection."""
        root = f"/apis/{self.group}" if self.group else "/api"
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        item = "".join([f"/{quote(part, safe='')}" for part in (name, sub) if part])
        return f"{root}/{self.version}{scope}/{self.plural}{item}"


TASKS = Resource(names.GROUP, names.PLURAL, names.VERSION)
POLICIES = Resource(names.GROUP, names.POLICY_PLURAL, names.VERSION)
JOBS = Resource("batch", "jobs")
CRON_JOBS = Resource("batch", "cronjobs")
PODS = Resource("", "pods")
EVENTS = Resource("", "events")
LEASES = Resource("coordination.k8s.io", "leases")

"""Objects that the tests of the chart share."""

from devtools.cluster.waiting import wait_for
from tests.tasks import shell


def task(name, namespace, script="true", *, metadata=None, **spec):
    """A task's manifest, for tests in which it matters who creates it, or with what."""
    return {
        "apiVersion": "ontick.dev/v1",
        "kind": "ScheduledTask",
        "metadata": {"name": name, "namespace": namespace, **(metadata or {})},
        "spec": spec if "jobTemplate" in spec else shell(script) | spec,
    }


def until_status(cluster, name, namespace, **fields):
    """Wait until the task's status has these fields, and return the task."""

    def matching():
        found = cluster.get("ScheduledTask", name, namespace)
        return found if fields.items() <= found["status"].items() else None

    return wait_for(matching, f"task {name} to have {fields}")


def one(objects, kind):
    (found,) = (obj for obj in objects if obj["kind"] == kind)
    return found


def container_of(objects):
    """The first container, which is ontick's own."""
    return one(objects, "Deployment")["spec"]["template"]["spec"]["containers"][0]

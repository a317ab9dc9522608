"""CronJobs on a cluster, and tasks that follow them."""

from devtools.cluster.conditions import condition
from devtools.cluster.waiting import wait_for
from ontick.api.names import CRONJOB_SLOT_ANNOTATION
from tests.cli.manifests import cronjob, job_template
from tests.tasks import Task, time_of


class CronJob:
    """A CronJob that exists. By default it is suspended, and has no slot for a long time."""

    def __init__(self, cluster, namespace, name, **spec):
        self.cluster, self.namespace, self.name = cluster, namespace, name
        usual = {"schedule": "@yearly", "suspend": True}
        usual["jobTemplate"] = job_template(command=["true"])
        cluster.create(cronjob(name, namespace, **usual | spec))

    @property
    def status(self):
        return self.get()["status"]

    def get(self):
        return self.cluster.get("CronJob", self.name, self.namespace)

    def edit(self, **spec):
        self.cluster.patch("CronJob", self.name, self.namespace, {"spec": spec})

    def set_last_slot(self, time):
        status = {"status": {"lastScheduleTime": time}}
        self.cluster.patch("CronJob", self.name, self.namespace, status, "status")

    def follow(self, name=None, mode=None, **spec):
        ref = {"name": self.name} | ({"mode": mode} if mode else {})
        spec = {"cronJobRef": ref, "trigger": None} | spec
        return Task(self.cluster, self.namespace, name or self.name, **spec)


def launches(cluster, namespace):
    """By the name of their owner: each Job's slot and the kind of its owner, in order."""
    found = {}
    for job in cluster.list("Job", namespace):
        [owner], notes = job["metadata"]["ownerReferences"], job["metadata"]["annotations"]
        launch = time_of(notes[CRONJOB_SLOT_ANNOTATION]), owner["kind"]
        found[owner["name"]] = sorted([*found.get(owner["name"], ()), launch])
    return found


def in_charge(status):
    handover = status.get("cronJob", {})
    return "takenOverAfter" in handover and "waitingSince" not in handover


def stall_of(status):
    return (condition({"status": status}, "Stalled") or {}).get("reason")


def all_tasks(cluster, namespace, holds, what, timeout=60):
    """Wait until the status of every task meets a condition."""

    def all_hold():
        return all(holds(task["status"]) for task in cluster.list("ScheduledTask", namespace))

    wait_for(all_hold, what, timeout)

"""Made-up histories for the checks of the chaos run."""

from collections import Counter
from datetime import UTC, datetime

from devtools.chaos.history import History, Sighting
from devtools.chaos.invariants import Circumstances, judge


def instant(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


class Story:
    """A made-up cluster. Its tasks were created at second 5, and have slots at 10, 20, 30..."""

    def __init__(self):
        self.history, self.version, self.now = History(), 0, 5
        self.lead("first")

    def show(self, see, obj, **how):
        self.version += 1
        obj["metadata"]["resourceVersion"] = str(self.version)
        see(Sighting(obj, self.now, **how))

    def lead(self, holder):
        spec = {"holderIdentity": holder, "acquireTime": instant(self.now)}
        self.show(self.history.see_lease, {"metadata": {}, "spec": spec})

    def verdict(self, until=0, frozen=(), outages=()):
        circumstances = Circumstances(until=until, pools={"db": 1}, frozen=frozen, outages=outages)
        found = judge(self.history, circumstances)
        return Counter(finding.kind for finding in found for _ in range(finding.size))


class Task:
    def __init__(self, story, name="task", namespace="quiet", **spec):
        self.story, self.name, self.namespace = story, name, namespace
        self.spec = {"trigger": {"every": "10s"}, **spec}
        self.status = {"counts": {"skipped": 0, "missed": 0}, "active": [], "history": []}
        self.annotations, self.runs = {}, 0
        self.write()

    def write(self, **how):
        metadata = {"name": self.name, "creationTimestamp": instant(5)}
        metadata |= {"namespace": self.namespace, "annotations": self.annotations}
        task = {"metadata": metadata, "spec": self.spec, "status": self.status}
        self.story.show(self.story.history.see_task, task, **how)

    def edit(self, **spec):
        self.spec |= spec
        self.write()

    def ask(self, token, answer, value="run"):
        self.annotations[f"request.ontick.dev/{token}"] = value
        self.status["requests"] = [{"token": token, "state": answer}] if answer else []
        self.write()

    def pass_over(self, slot, **counts):
        self.status["lastScheduleTime"] = instant(slot)
        self.status["counts"] |= counts
        self.write()

    def stage(self, slot, request=None):
        self.runs += 1
        return Run(self, self.runs, slot, request)

    def claim(self, slot, request=None, **how):
        return self.stage(slot, request).claim(**how)

    def run(self, slot, request=None):
        return self.claim(slot, request).start().finish()


class Run:
    def __init__(self, task, number, slot, request):
        self.task, self.story, self.slot, self.request = task, task.story, slot, request
        self.listed = {"id": number, "scheduledTime": instant(slot), "request": request}
        self.listed |= {"state": "Staged", "attempts": [{"number": 1}]}
        task.status["active"].append(self.listed)

    def claim(self, decided=None, **how):
        self.story.now = max(self.story.now, self.slot)
        self.listed["state"] = "Running"
        self.listed["attempts"][-1]["startTime"] = instant(decided or self.story.now)
        if not self.request:
            self.task.status["lastScheduleTime"] = instant(self.slot)
        self.task.write(**how)
        return self

    def retry(self, reason):
        self.listed["attempts"][-1] |= {"reason": reason, "endTime": instant(self.story.now)}
        self.listed["attempts"].append({"number": len(self.listed["attempts"]) + 1})
        return self.claim()

    def start(self, creator="first", gated=False, **spec):
        self.uid = f"uid-{self.story.version}"
        self.labels = {
            "ontick.dev/task": self.task.name,
            "ontick.dev/run": self.listed["id"],
            "ontick.dev/attempt": len(self.listed["attempts"]),
            "batch.kubernetes.io/controller-uid": self.uid,
        }
        metadata = {"uid": self.uid, "labels": self.labels}
        metadata["annotations"] = {"ontick.dev/lease-holder": creator}
        self.manifest = {"metadata": metadata, "spec": spec}
        self.listed["attempts"][-1]["jobUID"] = self.uid
        return self.job().pod("Pending", gated=gated)

    def job(self, *conditions, **how):
        status = {"conditions": [{"type": condition} for condition in conditions]}
        self.story.show(self.story.history.see_job, self.manifest | {"status": status}, **how)
        return self

    def at(self, now):
        self.story.now = now
        return self

    def pod(self, phase, gated=False, **how):
        key = f"{self.task.name}/{self.request or self.slot}"
        env = {"ONTICK_IDEMPOTENCY_KEY": key, "ONTICK_SCHEDULED_TIME": instant(self.slot)}
        spec = {"containers": [{"env": [{"name": n, "value": v} for n, v in env.items()]}]}
        spec["schedulingGates"] = [{"name": "ontick.dev/due"}] * gated
        metadata = {"uid": self.uid, "labels": self.labels}
        pod = {"metadata": metadata, "spec": spec, "status": {"phase": phase}}
        self.story.show(self.story.history.see_pod, pod, **how)
        return self

    def record(self, state="Succeeded", reason="Completed"):
        self.listed["state"] = state
        self.listed["attempts"][-1] |= {"reason": reason, "endTime": instant(self.story.now)}
        self.task.status["active"].remove(self.listed)
        self.task.status["history"] = [self.listed]
        self.task.write()
        return self

    def finish(self):
        return self.pod("Succeeded").record()

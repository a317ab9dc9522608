"""Creating ScheduledTasks on a cluster, and waiting for what becomes of them."""

import secrets
from datetime import UTC, datetime, timedelta

from devtools.cluster.waiting import wait_for
from ontick.api.names import task_label

IMAGE = "busybox:local"
MISSING_IMAGE = "busybox:missing"
# A container's first process gets SIGTERM only if it asks for it.
UNTIL_STOPPED = "trap 'exit 143' TERM; echo working; sleep 600 & wait"
LOG_AS_MESSAGE = {"terminationMessagePolicy": "FallbackToLogsOnError"}


def shell(script):
    return {"image": IMAGE, "command": ["sh", "-c", script]}


def container(name, script, **fields):
    return {"name": name, **shell(script), **fields}


def template(*containers, job=None, **pod):
    """A spec's `jobTemplate` around these containers."""
    pod = {"containers": list(containers), **pod}
    return {"jobTemplate": {"spec": {"template": {"spec": pod}, **(job or {})}}}


def from_now(seconds):
    instant = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=seconds)
    return instant.isoformat().replace("+00:00", "Z")


def time_of(text):
    return datetime.fromisoformat(text)


def reasons(run):
    return [attempt.get("reason") for attempt in run["attempts"]]


class Task:
    """A task that exists. Without `trigger` it runs once, at once; with None, only on request."""

    def __init__(self, cluster, namespace, name="task", *, metadata=None, **spec):
        self.cluster, self.namespace, self.name = cluster, namespace, name
        spec = {"trigger": {"onceAfter": "0s"}} | spec
        if not spec.keys() & {"image", "jobTemplate", "cronJobRef"}:
            spec |= shell("true")
        self.created = cluster.create(
            {
                "apiVersion": "ontick.dev/v1",
                "kind": "ScheduledTask",
                "metadata": {"name": name, "namespace": namespace, **(metadata or {})},
                "spec": spec,
            }
        )

    def get(self):
        return self.cluster.get("ScheduledTask", self.name, self.namespace)

    @property
    def status(self):
        return self.get()["status"]

    def wait(self, condition, what, timeout=60):
        """The first status, once the operator has seen the latest spec, that meets `condition`."""
        last = None
        selected = self.cluster.watch("ScheduledTask", self.namespace, timeout=timeout)
        try:
            with selected as changes:
                for _, task in changes:
                    if task["metadata"]["name"] == self.name:
                        last = task["status"]
                        seen = last["observedGeneration"] == task["metadata"]["generation"]
                        if seen and condition(last):
                            return last
        except TimeoutError:
            pass
        raise TimeoutError(f"{self.name} never reached: {what}. Its status: {last}")

    def seen(self):
        return self.wait(lambda status: True, "being seen")

    def phase(self, phase, **options):
        return self.wait(lambda status: status["phase"] == phase, phase, **options)

    def waits(self, reason, naming="", **options):
        """Wait for a waitingReason, with a message that passes on a name or a cause."""

        def holds(status):
            return status.get("waitingReason") == reason and naming in status["message"]

        return self.wait(holds, f"waiting with {reason} {naming}", **options)

    def count(self, kind, at_least, **options):
        enough = lambda status: status["counts"][kind] >= at_least  # noqa: E731
        return self.wait(enough, f"{at_least} {kind}", **options)

    def edit(self, **spec):
        return self.cluster.patch("ScheduledTask", self.name, self.namespace, {"spec": spec})

    def annotate(self, token, value):
        annotations = {f"request.ontick.dev/{token}": value}
        patch = {"metadata": {"annotations": annotations}}
        self.cluster.patch("ScheduledTask", self.name, self.namespace, patch)

    def request(self, value, token=None):
        """Make a request, and return its answer."""
        token = token or secrets.token_hex(4)
        self.seen()
        self.annotate(token, value)

        def answer(status):
            return next((found for found in status["requests"] if found["token"] == token), None)

        return answer(self.wait(answer, f"an answer to {value!r}"))

    def jobs(self):
        return self._labelled("Job")

    def pods(self):
        return self._labelled("Pod")

    def running_pod(self):
        def find():
            running = (pod for pod in self.pods() if pod["status"]["phase"] == "Running")
            return next((p for p in running if "deletionTimestamp" not in p["metadata"]), None)

        return wait_for(find, f"a running pod of {self.name}")

    def event(self, reason):
        def find():
            events = self.cluster.list("Event", self.namespace)
            own = (event for event in events if event["involvedObject"]["name"] == self.name)
            return next((event for event in own if event["reason"] == reason), None)

        return wait_for(find, f"a {reason} Event")

    def _labelled(self, kind):
        found = self.cluster.list(kind, self.namespace, f"ontick.dev/task={task_label(self.name)}")
        return sorted(found, key=lambda item: item["metadata"]["name"])

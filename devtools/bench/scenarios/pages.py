"""The console's pages and API, with 10,000 tasks and 1,000,000 runs, and with a tenth of each.

Both consoles run at once with `--auth token`, and take turns, so that noise hits them alike.
"""

import json
import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import requests

from devtools.bench import made_up_fleet as fleet
from devtools.bench.etcd import Etcd
from devtools.bench.made_up_fleet import BUSY_TASK, TASKS_PER_NAMESPACE, name_of, namespace_of
from devtools.bench.testbed import Testbed, start_testbed
from devtools.bench.trial import BenchError, Trial
from devtools.bench.usage import cpu_seconds
from devtools.cluster.client import Object
from devtools.cluster.kubeconfig import Kubeconfig
from devtools.cluster.operator import Console
from devtools.cluster.scratch import scratch_directory
from devtools.cluster.waiting import wait_for
from ontick.api.names import GROUP, KIND, PLURAL

_TASKS, _RUNS = 10_000, 1_000_000
_ROUNDS = 40
_TEAM_NAMESPACES = 3
_NO_GARBAGE_COLLECTOR = "--controllers=*,-garbage-collector-controller"

_TASK = "/tasks/{namespace}/{name}"
# An administrator sees everything. A team has rights in three namespaces, and no others.
_REQUESTS = {
    "overview": ("admin", "/"),
    "overview, later page": ("admin", "/?page={page}"),
    "overview, search": ("admin", "/?q=task-00{digit}"),
    "overview, label": ("admin", "/?label=tier%3D{tier}"),
    "overview, state": ("admin", "/?state=Scheduled"),
    "overview, a team's": ("team", "/"),
    "runs": ("admin", "/runs"),
    "runs, failed": ("admin", "/runs?state=Failed&since=30d"),
    "runs, a team's": ("team", "/runs?since=30d&until={days}d"),
    "task": ("admin", _TASK),
    "task, once a minute": ("admin", f"/tasks/{namespace_of(BUSY_TASK)}/{name_of(BUSY_TASK)}"),
    "run": ("admin", _TASK + "/runs/1"),
    "activity": ("admin", "/activity"),
    "activity, a team's": ("team", "/activity?since=30d&until={days}d"),
    "API, activity": ("admin", "/api/v1/activity?until={days}d"),
    "API, a task's activity": ("admin", "/api/v1/activity?task={name}&kind=SpecChanged"),
    "API, runs": ("admin", "/api/v1/runs?until={days}d"),
    "API, a task's": ("admin", "/api/v1/runs?task={name}&limit=20"),
    "API, no match": ("admin", "/api/v1/runs?namespace={namespace}&state=Cancelled"),
    "API, a team's": ("team", "/api/v1/runs?state=Failed"),
    "API, log": ("admin", f"/api/v1{_TASK}/runs/1/log"),
}


@dataclass(frozen=True)
class _Side:
    console: Console
    session: requests.Session
    tasks: int

    def get(self, path: str, token: str) -> str:
        url, headers = f"http://{self.console.address}{path}", {"Authorization": f"Bearer {token}"}
        response = self.session.get(url, headers=headers, timeout=60)
        if response.status_code != 200:
            raise BenchError(f"{path} gave {response.status_code}: {self.console.log[-2000:]}")
        return response.text


def measure(trial: Trial) -> Object:
    tasks, runs = trial.scaled(_TASKS, at_least=1000), trial.scaled(_RUNS, at_least=100_000)
    sizes = {"small": (tasks // 10, runs // 10), "large": (tasks, runs)}
    with ExitStack() as stack:
        bed = stack.enter_context(
            start_testbed(trial, controller_manager_flags=[_NO_GARBAGE_COLLECTOR])
        )
        directory = stack.enter_context(scratch_directory("pages"))
        tokens = {"admin": Kubeconfig.read(bed.cluster.kubeconfig).token, "team": _team_token(bed)}
        now = int(time.time())
        trial.say(f"creating {tasks} tasks")
        Etcd(bed.plane.etcd_url).put(_stored_tasks(tasks, now))
        sides = {}
        for label, (its_tasks, its_runs) in sizes.items():
            trial.say(f"storing {its_runs} runs")
            file = directory / f"{label}.db"
            fleet.write_history(file, tasks=its_tasks, runs=its_runs, now=now)
            sides[label] = _start(stack, bed, file, label, its_tasks)
        for side in sides.values():
            wait_for(_has_loaded(side, tokens["admin"]), "the console to load", timeout=600)
        rounds = trial.scaled(_ROUNDS, at_least=5)
        trial.say(f"timing {len(_REQUESTS)} kinds of request, {rounds} times each")
        return _time(bed, sides, tokens, rounds)


def _stored_tasks(count: int, now: int) -> Iterator[tuple[bytes, bytes]]:
    for number in range(count):
        labels = {"large": "yes"} | ({"small": "yes"} if number < count // 10 else {})
        key = f"/registry/{GROUP}/{PLURAL}/{namespace_of(number)}/{name_of(number)}"
        yield key.encode(), json.dumps(fleet.task(number, labels, now)).encode()


def _team_token(bed: Testbed) -> str:
    cluster, account = bed.cluster, {"name": "team", "namespace": "default"}
    cluster.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1"}
    rules = [{"apiGroups": [GROUP], "resources": [PLURAL], "verbs": ["list"]}]
    cluster.create(rbac | {"kind": "ClusterRole", "metadata": {"name": "team"}, "rules": rules})
    for index in range(_TEAM_NAMESPACES):
        namespace = namespace_of(index * TASKS_PER_NAMESPACE)
        _add_old_namespace(bed, namespace)
        binding = {
            "kind": "RoleBinding",
            "metadata": {"name": "team", "namespace": namespace},
            "roleRef": {"kind": "ClusterRole", "name": "team"},
            "subjects": [{"kind": "ServiceAccount", **account}],
        }
        cluster.create(rbac | binding)
    return Kubeconfig.read(cluster.kubeconfig_for("team", "default")).token


def _add_old_namespace(bed: Testbed, name: str) -> None:
    """One made through the API would be younger than its runs, and hide them from the team."""
    metadata = {"name": name, "uid": f"uid-{name}", "creationTimestamp": "2020-01-01T00:00:00Z"}
    stored = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
    key = f"/registry/namespaces/{name}"
    Etcd(bed.plane.etcd_url).put([(key.encode(), json.dumps(stored).encode())])
    wait_for(lambda: bed.cluster.get("ServiceAccount", "default", name), f"namespace {name}")


def _start(stack: ExitStack, bed: Testbed, file: Path, label: str, tasks: int) -> _Side:
    flags = ("--auth=token", f"--database=sqlite:///{file}", f"--selector={label}")
    console = stack.enter_context(closing(Console(bed.cluster, *flags)))
    console.start(wait=False)
    session = stack.enter_context(requests.Session())
    session.trust_env = False
    return _Side(console, session, tasks)


def _has_loaded(side: _Side, token: str) -> Callable[[], bool]:
    def check() -> bool:
        page = side.get("/", token) if side.console.is_ready() else ""
        return f"{side.tasks:,} tasks, page 1" in page and "start together" in page

    return check


def _time(bed: Testbed, sides: dict[str, _Side], tokens: dict[str, str], rounds: int) -> Object:
    if not json.loads(sides["large"].get("/api/v1/runs?until=7d", tokens["team"]))["items"]:
        raise BenchError("the team sees none of its runs")
    chance = random.Random(bed.trial.repeat)
    seconds: Object = {label: {kind: [] for kind in _REQUESTS} for label in sides}
    cpu: Object = {label: dict.fromkeys(_REQUESTS, 0.0) for label in sides}
    for number in range(rounds):
        # A change makes both consoles write to their databases, and sort their fleets again.
        change = {"metadata": {"labels": {"round": str(number)}}}
        bed.cluster.patch(KIND, name_of(1), namespace_of(1), change)
        for kind, (viewer, pattern) in _REQUESTS.items():
            for label, side in sides.items():
                path = pattern.format_map(_choices(chance, side.tasks))
                used, started = cpu_seconds(side.console.pid), time.perf_counter()
                side.get(path, tokens[viewer])
                seconds[label][kind].append(time.perf_counter() - started)
                cpu[label][kind] += (cpu_seconds(side.console.pid) - used) / rounds
    return {label: {"seconds": seconds[label], "mean_cpu_seconds": cpu[label]} for label in sides}


def _choices(chance: random.Random, tasks: int) -> dict[str, object]:
    number = chance.randrange(1, tasks)
    return {
        "namespace": namespace_of(number),
        "name": name_of(number),
        "page": number // 50 + 1,
        "digit": chance.randrange(10),
        "tier": chance.choice("abc"),
        "days": chance.randrange(1, 25),
    }

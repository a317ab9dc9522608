"""10,000 tasks under 100 policies: memory, a new freeze, and an edit that changes no status."""

import time
from datetime import UTC, datetime, timedelta

from devtools.bench.audit import OPERATOR, AuditLog
from devtools.bench.contenders import Ontick, job_template
from devtools.bench.lateness import lone_lateness
from devtools.bench.scenarios.fleet import (
    NO_GARBAGE_COLLECTOR,
    run_original,
    task_name,
    until_at_rest,
)
from devtools.bench.testbed import Testbed, start_testbed
from devtools.bench.trial import BenchError, Trial
from devtools.bench.usage import own_megabytes
from devtools.cluster.client import Object
from devtools.cluster.scratch import scratch_directory
from devtools.cluster.stand_in import StandInNode
from devtools.cluster.waiting import wait_for
from ontick.api.names import API_VERSION, KIND, POLICY_KIND
from ontick.api.scalars import format_instant

_TASKS, _POLICIES, _PROBES, _LONE_SAMPLES = 10_000, 100, 4, 15
_SCRAPES = 2
_UNSELECTED, _PROBED = "bench-actual", "team-probing"  # A copy's namespace has the same length.
_RULES = {
    "defaults": {"attemptTimeout": "6h", "expect": {"finishWithin": "2h"}, "deadLetterLimit": 20},
    "limits": {"maxPriority": 0, "maxAttempts": 10},
    "except": ["2099-12-24/2099-12-26"],
}


def measure(trial: Trial) -> Object:
    with scratch_directory("audit") as directory:
        audit = AuditLog(directory)
        with start_testbed(
            trial,
            api_server_flags=audit.api_server_flags,
            controller_manager_flags=[NO_GARBAGE_COLLECTOR],
        ) as bed:
            bed.add_namespace(_UNSELECTED)
            bed.add_namespace(_PROBED)
            with StandInNode(bed.cluster, bind=False, instant=True):
                return _measure(bed, audit)


def _measure(bed: Testbed, audit: AuditLog) -> Object:
    trial, side = bed.trial, Ontick(bed.cluster, _UNSELECTED)
    original = run_original(bed, side, (KIND, "Job", "Pod"))
    teams = [f"team-{number:07}" for number in range(trial.scaled(_POLICIES))]
    for team in teams:
        bed.cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team}})
        original.clone(team, [task_name(number) for number in range(_TASKS // _POLICIES)])
    with bed.operator() as operator:
        until_at_rest(operator)
        for _ in range(_SCRAPES):  # What these leave in the heap is no cost of the policies.
            operator.metrics()
        before = own_megabytes(operator.pid)
        trial.say(f"adding {len(teams)} policies")
        for team in teams:
            _create_policy(bed, team, {"namespaces": [team]} | _RULES)
        until_at_rest(operator)
        after = own_megabytes(operator.pid)

        trial.say("raising a limit that no task reaches")
        edited = time.time()
        for team in teams:
            bed.cluster.patch(POLICY_KIND, team, None, {"spec": {"limits": {"maxAttempts": 11}}})
        until_at_rest(operator)
        writes = sum(w.writer == OPERATOR and not w.is_lease for w in audit.writes(edited))

        frozen = _freeze_busy_tasks(bed)
        lone = lone_lateness(trial, side, trial.scaled(_LONE_SAMPLES, at_least=3))
        until_at_rest(operator)
        return {
            "megabytes": [before, after],
            "needless_writes": writes,
            "last_start": _last_start(bed) - frozen,
            "lone": lone,
        }


def _create_policy(bed: Testbed, name: str, spec: Object) -> None:
    kind = {"apiVersion": API_VERSION, "kind": POLICY_KIND}
    bed.cluster.create(kind | {"metadata": {"name": name}, "spec": spec})


def _freeze_busy_tasks(bed: Testbed) -> float:
    """A few tasks start each second, and show when the freeze holds. Returns when it was sent."""
    for name in map(task_name, range(_PROBES)):
        spec = {"trigger": {"every": "1s"}, "concurrencyPolicy": "Allow", "maxConcurrent": 100}
        task = {
            "apiVersion": API_VERSION,
            "kind": KIND,
            "spec": spec | {"jobTemplate": job_template(name)},
        }
        bed.cluster.create(task | {"metadata": {"name": name, "namespace": _PROBED}})
    wait_for(lambda: all("lastSuccessfulTime" in each for each in _probes(bed)), "the first runs")
    now = datetime.now(UTC).replace(microsecond=0)
    freeze = {"from": format_instant(now), "until": format_instant(now + timedelta(days=2))}
    sent = time.time()
    _create_policy(bed, "freeze", {"namespaces": ["team-*"], "freezes": [freeze]})
    return sent


def _probes(bed: Testbed) -> list[Object]:
    return [task["status"] for task in bed.cluster.list(KIND, _PROBED)]


def _last_start(bed: Testbed) -> float:
    tasks = (
        each for each in bed.cluster.list(KIND) if each["metadata"]["namespace"] != _UNSELECTED
    )
    if any(task["status"].get("waitingReason") != "Frozen" for task in tasks):
        raise BenchError("not every selected task is frozen")
    return max(datetime.fromisoformat(each["lastRunTime"]).timestamp() for each in _probes(bed))

"""Reading a pod's status as the API server gives it."""

import pytest

from ontick.core.workload.job import Ending
from ontick.core.workload.outcome import judge_finished_job
from ontick.core.workload.pod import read_pod

TIME = "2027-01-07T10:00:00Z"
FAILED = Ending(succeeded=False, reason="BackoffLimitExceeded", message="limit", time=None)


def pod(metadata=None, spec=None, **status):
    metadata = {"name": "pod", "uid": "uid", "creationTimestamp": TIME, **(metadata or {})}
    return read_pod({"metadata": metadata, "spec": spec or {}, "status": status})


def exited(code, reason="Error"):
    state = {"terminated": {"exitCode": code, "reason": reason, "finishedAt": TIME}}
    return {"phase": "Failed", "containerStatuses": [{"name": "task", "state": state}]}


def conditions(**by_type):
    return [{"type": kind, "lastTransitionTime": TIME, **rest} for kind, rest in by_type.items()]


PREEMPTED = conditions(DisruptionTarget={"status": "True", "reason": "PreemptionByScheduler"})
VERDICTS = {
    "out of memory": ([pod(**exited(137, "OOMKilled"))], "OOMKilled"),
    "preempted": ([pod(**exited(143), conditions=PREEMPTED)], "Disrupted"),
    "evicted by its node": ([pod(**exited(137), reason="Evicted")], "Disrupted"),
    "not admitted by its node": ([pod(phase="Failed", reason="OutOfcpu")], "Disrupted"),
    "deleted while it ran": ([pod({"deletionTimestamp": TIME}, **exited(143))], "Disrupted"),
    "deleted after it had failed": (
        [pod({"deletionTimestamp": "2027-01-07T10:05:00Z"}, **exited(1))],
        "Error",
    ),
    "gone before its end was seen": ([pod(phase="Running").vanished()], "Disrupted"),
    "gone and never seen": ([], "Disrupted"),
    "one of several succeeded, and the rest are gone": ([pod(**exited(0))], "Disrupted"),
    "failed with no word of why": ([pod(phase="Failed")], "Error"),
    "one of several failed, and the Job deleted the rest": (
        [pod(**exited(1)), pod({"deletionTimestamp": TIME}, **exited(143))],
        "Error",
    ),
}


@pytest.mark.parametrize(("pods", "reason"), VERDICTS.values(), ids=VERDICTS)
def test_a_failed_job_is_judged_by_its_pods(pods, reason):
    assert judge_finished_job(FAILED, pods, None).reason == reason


def test_a_fatal_exit_code_counts_whichever_pod_has_it():
    pods = [pod(**exited(code)) for code in (1, 7, 2)]
    assert judge_finished_job(FAILED, pods, None, [7]).exit_code == 7


@pytest.mark.parametrize(
    ("ready", "containers_ready", "silent"),
    [
        ({"status": "False"}, "True", True),
        ({"status": "True"}, "True", False),
        ({"status": "False", "reason": "ContainersNotReady"}, "False", False),
        ({"status": "False", "reason": "ReadinessGatesNotReady"}, "True", False),
    ],
)
def test_only_the_control_planes_mark_means_a_silent_node(ready, containers_ready, silent):
    marks = conditions(Ready=ready, ContainersReady={"status": containers_ready})
    assert bool(pod(phase="Running", conditions=marks).silent_since) == silent


@pytest.mark.parametrize(
    ("gates", "explained"), [([], False), (["ontick.dev/due"], False), (["kueue"], True)]
)
def test_only_somebody_elses_gate_explains_an_unscheduled_pod(gates, explained):
    marks = conditions(PodScheduled={"status": "False", "reason": "SchedulingGated"})
    spec = {"schedulingGates": [{"name": name} for name in gates]}
    assert bool(pod(spec=spec, conditions=marks).unschedulable) == explained


@pytest.mark.parametrize(
    "metadata",
    [
        {"annotations": {"ontick.dev/stopped-at": TIME}},
        {"deletionTimestamp": "33715-10-04T11:46:39Z", "deletionGracePeriodSeconds": 10**12},
        {"deletionTimestamp": "5195-11-22T19:46:40Z", "deletionGracePeriodSeconds": 10**11},
    ],
)
def test_an_endless_grace_period_ends_in_a_century(metadata):
    found = pod(metadata, {"terminationGracePeriodSeconds": 10**12})
    assert found.must_end_by.year == 2126
    assert found.deleted_at in (None, found.created)

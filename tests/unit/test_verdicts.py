"""Verdicts on a cluster with outages, janitors, webhooks and other controllers."""

from dataclasses import replace
from datetime import timedelta

import pytest

from ontick.api.scalars import format_instant
from ontick.core.actions import DeleteJob, DeletePod, ReplaceTerminatingPods, StopPod
from ontick.core.snapshot import Reply
from ontick.core.workload.container import Container
from ontick.core.workload.job import Ending
from ontick.core.workload.pod import read_pod
from tests.unit.test_failure import launched, reasons
from tests.unit.world import World

POD = {"template": {"spec": {"containers": [{"name": "task", "image": "work"}]}}}


def first_run(world):
    return next(world.status.runs())


def report_pod(world, status, **container):
    """Give the Job's pod this container status, as the API server would show it."""
    job = world.job
    metadata = {"name": "pod", "uid": "pod", "creationTimestamp": format_instant(job.created)}
    metadata["labels"] = {"ontick.dev/task": "task"}
    metadata["ownerReferences"] = [{"name": job.name, "uid": job.uid, "controller": True}]
    kind = container.pop("kind", "container")
    spec = {f"{kind}s": [{"name": "task", **container}]}
    pod_status = {"startTime": format_instant(job.created), "phase": status.pop("phase", "Running")}
    pod_status[f"{kind}Statuses"] = [{"name": "task", **status}]
    world.pods[job.name] = read_pod({"metadata": metadata, "spec": spec, "status": pod_status})
    world.jobs[job.name] = replace(job, touched=True, active=1)
    world.settle()


def exit_of(code, started, finished):
    times = {"startedAt": f"2027-01-07T{started}Z", "finishedAt": f"2027-01-07T{finished}Z"}
    return {"terminated": {"exitCode": code, "message": "last words", **times}}


def after_an_outage(world):
    """Nodes and operator are cut off from 10:01 to 10:09, and the operator returns first."""
    world.run_until("10:01")
    world.operator_up = False
    world.set_pod(silent_since=world.time("10:01:50"), node="node")
    world.restart_at("10:09")


@pytest.mark.parametrize("spec", [{}, {"lease": {"duration": "10s"}}, {"attemptTimeout": "5m"}])
def test_kubelets_get_time_to_report_after_an_outage(spec):
    world = launched(**spec)
    world.start()
    after_an_outage(world)
    world.run_for("59s")
    assert not world.did(StopPod)
    world.finish(silent_since=None)
    assert (reasons(first_run(world)), len(world.manifests)) == (["Completed"], 1)


def test_a_node_that_stays_silent_after_an_outage_loses_its_lease():
    world = launched()
    world.start()
    after_an_outage(world)
    world.run_until("10:11:29")
    assert world.status.waiting_reason == "NodeSilent"
    world.run_until("10:11:30")
    assert reasons(first_run(world)) == ["Lost", None]


def test_a_pod_whose_start_could_not_be_reported_is_not_taken_for_stuck():
    world = launched(pendingTimeout="2m")
    world.set_pod(Container(name="task", reason="ContainerCreating"), node="node")
    world.restart_at("10:09")
    world.run_for("59s")
    assert reasons(first_run(world)) == [None]
    world.run_for("1s")
    assert reasons(first_run(world)) == ["NeverStarted"]


@pytest.mark.parametrize(
    ("job", "replaced"), [({}, True), ({"podReplacementPolicy": "Failed"}, False)]
)
def test_a_job_of_several_pods_replaces_a_lost_one_unless_it_says_not_to(job, replaced):
    template = {"spec": POD | {"parallelism": 3, "backoffLimit": 6} | job}
    world = launched(jobTemplate=template, retry={"maxAttempts": 1})
    world.start(silent_since=world.now)
    world.run_until("10:05")
    assert reasons(first_run(world)) == [None if replaced else "Lost"]
    assert bool(world.did(DeletePod)) == bool(world.did(ReplaceTerminatingPods)) == replaced


def managed_elsewhere(**spec):
    world = launched(jobTemplate={"spec": POD | {"managedBy": "kueue.x-k8s.io/multikueue"}}, **spec)
    world.jobs[world.job.name] = replace(world.job, touched=True, active=1, started_at=world.now)
    world.run_until("10:15")
    return world


@pytest.mark.parametrize(("why", "verdict"), [("", "Completed"), ("BackoffLimitExceeded", "Error")])
def test_a_job_that_runs_in_another_cluster_is_judged_by_its_status(why, verdict):
    world = managed_elsewhere()
    assert world.status.waiting_reason is None
    ending = Ending(succeeded=not why, reason=why, message="", time=world.now)
    world.jobs[world.job.name] = replace(world.job, active=0, ending=ending)
    world.settle()
    assert (reasons(first_run(world)), len(world.manifests)) == ([verdict], 1)


def test_a_job_that_runs_in_another_cluster_is_stopped_by_deletion():
    world = managed_elsewhere(attemptTimeout="12m", retry={"maxAttempts": 1})
    assert reasons(world.status.dead_letters[0]) == ["TimedOut"]
    assert len(world.did(DeleteJob)) == 1


@pytest.mark.parametrize(
    "template",
    [
        {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "batch"}}, "spec": POD},
        {"spec": POD | {"managedBy": "example.com/other"}},
    ],
)
def test_a_job_for_a_queue_or_another_controller_is_not_staged(template):
    world = World(trigger={"cron": "0 10 * * *"}, prepareAhead="1m", jobTemplate=template)
    assert world.manifests == []
    world.run_until("10:00")
    assert world.started == ["10:00"]


@pytest.mark.parametrize(
    "message",
    [
        "Pod ephemeral local storage usage exceeds the total limit of containers 1Mi. ",
        'Container task exceeded its local ephemeral storage limit "1Mi". ',
        'Usage of EmptyDir volume "scratch" exceeds the limit "1Mi". ',
    ],
)
def test_an_eviction_for_the_pods_own_storage_limit_is_its_own_failure(message):
    world = launched(retry={"maxAttempts": 2})
    while world.status.active:
        world.operator_up = False
        world.set_pod(reason="Evicted", message=message)
        world.operator_up = True
        world.finish(137)
        world.run_for("10s")
    assert reasons(world.status.dead_letters[0]) == ["Error", "Error"]


def test_requeues_after_the_first_back_off():
    world, waits = launched(), []
    while True:
        world.finish(137, disruption="OutOfcpu")
        if not world.status.active:
            break
        due = first_run(world).next_attempt_time or world.now
        waits.append((due - world.now).total_seconds())
        world.run_until(format_instant(due))
    assert waits[0] == 0
    assert all(5 * 2**n <= wait <= 10 * 2**n for n, wait in enumerate(waits[1:]))
    assert (len(waits), world.status.dead_letters[0].reason) == (5, "RequeuesExhausted")


@pytest.mark.parametrize(("policy", "end"), [("Never", "Fatal"), ("Always", None)])
def test_only_an_init_container_that_always_restarts_is_a_sidecar(policy, end):
    world = launched(retry={"fatalExitCodes": [42]})
    ending = Ending(succeeded=False, reason="BackoffLimitExceeded", message="", time=world.now)
    world.jobs[world.job.name] = replace(world.job, ending=ending)
    status = {"phase": "Failed", "state": exit_of(42, "10:00:00", "10:00:00")}
    report_pod(world, status, kind="initContainer", restartPolicy=policy)
    run = first_run(world)
    assert (run.reason, run.attempts[0].message == "last words") == (end, end is not None)


def test_a_container_that_is_restarted_in_place_keeps_its_first_start():
    world = launched(attemptTimeout="20m", pendingTimeout="5m", mainContainer="task")
    rules = [{"action": "Restart", "exitCodes": {"operator": "In", "values": [42]}}]
    spec = {"restartPolicy": "Never", "restartPolicyRules": rules}
    world.run_until("10:02")
    report_pod(world, {"state": exit_of(42, "10:01:00", "10:02:00")}, **spec)
    world.run_until("10:12")
    backing_off = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "restartCount": 4}
    report_pod(world, backing_off | {"lastState": exit_of(42, "10:11:00", "10:12:00")}, **spec)
    world.run_until("10:21")
    assert reasons(first_run(world)) == [None]
    world.run_until("10:21:01")
    assert reasons(first_run(world)) == ["TimedOut"]


def test_an_attempt_continues_when_all_its_containers_are_restarted_in_place():
    world = launched(attemptTimeout="20m", pendingTimeout="5m", mainContainer="task")
    report_pod(world, {"state": {"running": {"startedAt": "2027-01-07T10:01:00Z"}}})
    world.run_until("10:12")
    removed = {"reason": "RestartingAllContainers"}
    last = {"terminated": removed | {"exitCode": 137}}
    report_pod(world, {"state": {"waiting": removed}, "lastState": last, "restartCount": 1})
    world.run_until("10:20")
    assert reasons(first_run(world)) == [None]
    world.run_until("10:21:01")
    assert reasons(first_run(world)) == ["TimedOut"]


@pytest.mark.parametrize(
    ("code", "ended_first", "verdict"),
    [(0, True, "Completed"), (1, True, "Error"), (143, False, "JobDeleted")],
)
def test_a_result_that_was_seen_outranks_the_deletion_of_its_job(code, ended_first, verdict):
    world = launched()
    world.start()
    world.jobs[world.job.name] = replace(world.job, deleting=True, ended_first=ended_first)
    world.finish(code, deleted_at=world.now, ended_first=ended_first)
    assert reasons(first_run(world)) == [verdict]


def test_a_refused_template_is_tried_again_now_and_then():
    world = World(trigger={"cron": "0 12 * * *"})
    world.dry_run = Reply(world.now, 'unknown field "spec.new"', 400)
    world.edit(image="new")
    world.run_until("11:00")
    assert world.status.condition("Stalled").reason == "TemplateRefused"
    assert timedelta(minutes=1) < world.decision.check_at - world.time("10:30")
    world.dry_run = Reply(world.now, code=201)
    world.run_until("12:00")
    assert world.started == ["12:00"]


def test_a_task_that_a_finalizer_holds_records_the_end_of_its_attempt_and_starts_no_other():
    world = launched(pool="database")
    world.start()
    world.task.metadata.deletion_timestamp = world.now
    world.settle()
    assert (world.status.waiting_reason, world.did(StopPod)) == ("Deleting", [])
    world.finish(1)
    world.run_for("1h")
    assert (world.status.active, len(world.manifests)) == ([], 1)

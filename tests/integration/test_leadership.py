"""Each slot gets one run and each attempt one Job, whatever happens to the leader."""

import pytest

from devtools.chaos.interference import Disconnect, DropReply, Hold, Refuse, watches, writes
from devtools.cluster.waiting import wait_for
from tests.replicas import (
    SHORT_LEASE,
    about_the_lease,
    jobs_ever,
    leading,
    more_requests,
    standing_by,
)
from tests.tasks import UNTIL_STOPPED, from_now, reasons, shell, time_of

# No test lasts this long, so such a Lease changes hands only by being released.
ENDLESS_LEASE = "--leader-elect-duration=1h"
EVERY_SLOT = {"trigger": {"every": "2s"}, "catchUp": "All", "historyLimit": 50}
JOB_CREATIONS = writes("POST", "jobs")
STATUS_WRITES = writes("PATCH", "scheduledtasks/status")


@pytest.fixture
def job_watch(cluster, namespace):
    with cluster.watch("Job", namespace, timeout=300) as watch:
        yield watch


def assert_each_slot_ran_once(task, job_watch):
    task.edit(suspend=True)
    runs = task.wait(lambda status: not status["active"], "its last run to end")["history"][::-1]
    created = int(time_of(task.created["metadata"]["creationTimestamp"]).timestamp())
    first = created // 2 * 2 + 2
    slots = [time_of(run["scheduledTime"]).timestamp() for run in runs]
    assert slots == list(range(first, first + 2 * len(runs), 2))
    assert [reasons(run) for run in runs] == [["Completed"]] * len(runs)
    assert jobs_ever(job_watch, task) == [run["attempts"][0]["job"] for run in runs]


def two_more_runs(task):
    task.count("succeeded", task.seen()["counts"]["succeeded"] + 2)


def test_a_standby_is_ready_once_loaded_watches_the_lease_and_writes_nothing(
    node, proxy, start_operator, new_task
):
    leading(start_operator(ENDLESS_LEASE))
    with proxy.inject(Hold(), lambda request: request.resource == "pods") as rule:
        standby = start_operator(ENDLESS_LEASE, kubeconfig=proxy.kubeconfig, wait=False)
        wait_for(lambda: rule.hits, "the standby to list pods")
        assert standby.http("/readyz").status_code == 503
        assert standby.http("/healthz").status_code == 200
    wait_for(standby.is_ready, "the standby to be ready")

    new_task().phase("Completed")
    wait_for(lambda: any(map(watches("leases"), proxy.requests)), "it to watch the Lease")
    assert standby.stop() == 0
    assert sum(about_the_lease(request) and not request.watch for request in proxy.requests) == 1
    assert [request for request in proxy.requests if request.writes] == []


def test_sigterm_hands_over_the_lease_and_leaves_jobs_alone(
    node, start_operator, new_task, job_watch, tmp_path
):
    leader = leading(start_operator(ENDLESS_LEASE))
    standby = start_operator(ENDLESS_LEASE)
    task = new_task(**shell(f"until [ -e {tmp_path}/go ]; do sleep 0.1; done"))
    pod = task.running_pod()

    assert leader.stop() == 0
    leading(standby)
    (tmp_path / "go").touch()
    (run,) = task.phase("Completed")["history"]
    assert reasons(run) == ["Completed"]
    assert [each["metadata"]["uid"] for each in task.pods()] == [pod["metadata"]["uid"]]
    assert len(jobs_ever(job_watch, task)) == 1


def test_a_standby_that_may_not_watch_the_lease_still_takes_over(proxy, start_operator):
    leader = leading(start_operator(ENDLESS_LEASE))
    with proxy.inject(Refuse(403), watches("leases")) as rule:
        standby = start_operator(ENDLESS_LEASE, kubeconfig=proxy.kubeconfig)
        more_requests(proxy, about_the_lease, 5)
        assert leader.stop() == 0
        leading(standby)
    assert len(rule.hits) == 1


def test_sigterm_releases_a_lease_that_the_replica_does_not_know_it_won(
    cluster, namespace, proxy, start_operator
):
    with (
        proxy.inject(DropReply(), writes("POST", "leases")) as won,
        proxy.inject(Hold(), lambda r: about_the_lease(r) and bool(won.hits), times=1) as asking,
    ):
        operator = start_operator(ENDLESS_LEASE, kubeconfig=proxy.kubeconfig)
        wait_for(lambda: asking.hits, "the replica to ask who leads")
        assert operator.stop() == 0

    (lease,) = cluster.list("Lease", namespace)
    assert not lease["spec"]["holderIdentity"]


def test_a_standby_finishes_the_claim_of_a_leader_that_was_killed(
    node, proxy, start_operator, new_task, job_watch
):
    with proxy.inject(Disconnect(), JOB_CREATIONS) as rule:
        leader = leading(start_operator(SHORT_LEASE, kubeconfig=proxy.kubeconfig))
        task = new_task(**EVERY_SLOT)
        wait_for(lambda: rule.hits, "a claim")
        leader.kill()
    assert (len(task.status["active"]), task.jobs()) == (1, [])

    start_operator(SHORT_LEASE)
    two_more_runs(task)
    assert_each_slot_ran_once(task, job_watch)


def test_a_frozen_leader_thaws_stands_down_and_doubles_nothing(
    node, proxy, start_operator, new_task, job_watch
):
    first = leading(start_operator(SHORT_LEASE, kubeconfig=proxy.kubeconfig))
    task = new_task(**EVERY_SLOT)
    task.count("succeeded", 1)
    first.freeze()
    leading(start_operator())
    two_more_runs(task)

    first.thaw()
    wait_for(lambda: "No longer leading" in first.log, "the first leader to stand down")
    wait_for(lambda: any(map(watches("leases"), proxy.requests)), "it to watch the Lease")
    stood_down = len(proxy.requests)
    two_more_runs(task)
    standing_by(first)
    assert [request for request in proxy.requests[stood_down:] if request.writes] == []
    assert_each_slot_ran_once(task, job_watch)


def test_a_leader_that_cannot_renew_stops_writing_until_it_can(
    node, proxy, start_operator, new_task
):
    operator = leading(start_operator(SHORT_LEASE, kubeconfig=proxy.kubeconfig))
    with proxy.inject(Refuse(429, retry_after=3), about_the_lease) as rule:
        wait_for(lambda: "No longer leading" in operator.log, "the leader to stand down")
        assert len(rule.hits) < 4, "it sat out every retry of its renewal first"
        task = new_task()
        more_requests(proxy, about_the_lease, 1)
        assert task.status["observedGeneration"] == -1
    task.phase("Completed")


def test_writes_whose_replies_are_lost_double_nothing(
    node, proxy, start_operator, new_task, job_watch
):
    start_operator(kubeconfig=proxy.kubeconfig)
    with (
        proxy.inject(DropReply(), STATUS_WRITES) as claims,
        proxy.inject(DropReply(), JOB_CREATIONS) as creations,
    ):
        task = new_task(**EVERY_SLOT)
        two_more_runs(task)
        assert_each_slot_ran_once(task, job_watch)
    assert 200 in claims.replies
    assert 201 in creations.replies


def test_a_suspension_wins_over_a_claim_that_is_on_its_way(proxy, start_operator, new_task):
    start_operator(kubeconfig=proxy.kubeconfig)
    with proxy.inject(Hold(), STATUS_WRITES, times=1) as claim:
        task = new_task()
        wait_for(lambda: claim.hits, "the claim")
        task.edit(suspend=True)

    assert task.phase("Suspended")["active"] == []
    assert wait_for(lambda: claim.replies, "the claim's refusal") == [409]
    assert not any(map(JOB_CREATIONS, proxy.requests))


def test_a_write_is_given_up_before_another_replica_may_lead(proxy, start_operator, new_task):
    start_operator(SHORT_LEASE, kubeconfig=proxy.kubeconfig)
    new_task(trigger={"at": from_now(3600)}).seen()

    timeouts = [r.query["timeout"] for r in proxy.requests if STATUS_WRITES(r)]
    assert max(float(timeout.removesuffix("s")) for timeout in timeouts) <= 3


@pytest.fixture
def overtake(proxy, start_operator):
    """Freeze the leader once it has sent a Job's creation, and have another run the task."""

    def overtake(make_task, meanwhile):
        with proxy.inject(Hold(), JOB_CREATIONS, times=1) as creation:
            first = start_operator(SHORT_LEASE, kubeconfig=proxy.kubeconfig)
            with proxy.inject(Disconnect(), lambda r: JOB_CREATIONS(r) and bool(creation.hits)):
                task = make_task()
                wait_for(lambda: creation.hits, "the Job's creation")
                first.freeze()
                start_operator()
                task.phase("Completed")
            meanwhile(task)
        (reply,) = wait_for(lambda: creation.replies, "the late creation to arrive")
        return task, reply

    return overtake


def test_a_late_creation_is_refused_while_the_job_exists(node, overtake, new_task, job_watch):
    task, reply = overtake(new_task, lambda task: None)

    assert reply == 409
    assert len(jobs_ever(job_watch, task)) == 1


def test_a_late_creation_after_the_job_has_gone_makes_a_job_that_is_deleted(
    cluster, namespace, node, overtake, new_task, job_watch, tmp_path
):
    """The window that cannot be closed: the work may start again, under the same key."""

    def delete_its_job(task):
        cluster.delete("Job", task.jobs()[0]["metadata"]["name"], namespace)
        wait_for(lambda: not task.jobs() and not task.pods(), "the first Job to go")

    only_once = shell(f"mkdir {tmp_path}/ran || {{ {UNTIL_STOPPED}; }}")
    task, reply = overtake(lambda: new_task(**only_once), delete_its_job)

    assert reply == 201
    assert task.event("StrayJob")["type"] == "Warning"
    wait_for(lambda: not task.jobs() and not task.pods(), "the second Job to go")
    (run,) = task.status["history"]
    assert jobs_ever(job_watch, task) == [run["attempts"][0]["job"]] * 2
    assert task.status["counts"]["succeeded"] == 1

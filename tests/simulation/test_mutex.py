"""Of the tasks in a namespace that name a mutex, one attempt runs at a time, in turns."""

import pytest

from ontick.controller.queue.mutexes import Mutexes
from ontick.controller.settings import Limits
from tests.simulation.cluster.objects import JOB_NAME, TASKS, label
from tests.simulation.oracle.violation import ViolationError
from tests.simulation.replicas.client import Mishap
from tests.simulation.scenes import claims_in, every, let_pods, once_at, started_pods, status_of
from tests.simulation.world import World


def in_order_of_start(world):
    pods = sorted(started_pods(world), key=lambda work: work.started)
    return [label(work.pod, "ontick.dev/task") for work in pods]


def world_with_a_holder(run_seconds=30, **options):
    world = World(**options)
    let_pods(world, run_seconds=run_seconds, stop_seconds=20)
    return world, world.user.create("holder", once_at(2, mutex="db"))


def test_a_waiting_task_names_each_holder_in_turn():
    world, _ = world_with_a_holder()
    world.user.create("second", once_at(5, mutex="db"))
    third = world.user.create("third", once_at(6, mutex="db"))

    for holder in ("holder", "second"):
        world.run(25)
        status = status_of(world, third)
        assert (status["phase"], status["waitingReason"]) == ("Due", "MutexHeld")
        assert f"waits for mutex db, which task {holder} holds" in status["message"]
    world.oracle.check_end()
    assert "mutexWaitingSince" not in status_of(world, third)


def test_another_name_or_another_namespace_is_another_mutex():
    world, _ = world_with_a_holder()
    world.user.create("other-name", once_at(5, mutex="cache"))
    world.user.create("other-namespace", once_at(5, mutex="db"), namespace="elsewhere")
    world.run(15)
    assert len(started_pods(world)) == 3


@pytest.mark.parametrize("new_leader", [False, True])
def test_the_task_that_has_waited_longest_is_next_whatever_its_priority(new_leader):
    world, _ = world_with_a_holder(run_seconds=60)
    for task, seconds, priority in [("c", 9, 100), ("b", 7, 0), ("a", 5, -100)]:
        world.user.create(task, once_at(seconds, mutex="db", priority=priority))
    world.run(20)
    if new_leader:
        world.fleet.kill(world.fleet.leader)
    world.oracle.check_end()
    assert in_order_of_start(world) == ["holder", "a", "b", "c"]


def test_tasks_that_are_always_due_take_turns_whatever_their_backlog():
    world = World()
    let_pods(world, run_seconds=10)
    world.user.create("backlog", every(2, until=150, mutex="db", catchUp="All"))
    world.user.create("latest", every(3, until=150, mutex="db"))
    world.user.create("parallel", every(5, until=150, mutex="db", concurrencyPolicy="Allow"))
    world.run(150)
    turns = in_order_of_start(world)
    assert turns[:9] == turns[:3] * 3
    assert len(set(turns[:3])) == 3


def test_a_staged_pod_holds_nothing_and_stays_gated_until_the_mutex_is_free():
    world = World()
    let_pods(world, run_seconds=30)
    staged = world.user.create("staged", once_at(20, mutex="db", prepareAhead="19s"))
    world.user.create("holder", once_at(10, mutex="db"))
    world.run(30)

    (run,) = status_of(world, staged)["active"]
    assert (run["state"], status_of(world, staged)["waitingReason"]) == ("Staged", "MutexHeld")
    world.oracle.check_end()
    assert in_order_of_start(world) == ["holder", "staged"]
    assert run["attempts"][0]["job"] in [label(w.pod, JOB_NAME) for w in started_pods(world)]


def test_a_run_that_waits_to_retry_lets_go():
    world = World()
    let_pods(world, run_seconds=5, exit_code=1)
    world.user.create("fails", once_at(2, mutex="db", retry={"maxAttempts": 2, "delay": "60s"}))
    world.user.create("other", once_at(4, mutex="db", retry={"maxAttempts": 1}))
    world.oracle.check_end()
    assert in_order_of_start(world) == ["fails", "other", "fails"]


def test_an_attempt_keeps_the_mutex_that_it_started_with():
    world, holder = world_with_a_holder()
    world.run(10)
    world.user.edit(holder, mutex="cache")
    old = world.user.create("old", once_at(12, mutex="db"))
    world.user.create("new", once_at(12, mutex="cache"))
    world.run(10)
    assert in_order_of_start(world) == ["holder", "new"]

    world.user.edit(old, mutex=None)
    world.run(5)
    assert in_order_of_start(world) == ["holder", "new", "old"]
    world.oracle.check_end()


def test_the_first_in_line_keeps_its_turn_while_its_pool_is_full():
    world, _ = world_with_a_holder(run_seconds=10, limits=Limits(pools={"gpu": 1}))
    world.run(5)
    let_pods(world, run_seconds=60)
    world.user.create("in-pool", once_at(6, pool="gpu"))
    first = world.user.create("first", once_at(8, mutex="db", pool="gpu"))
    second = world.user.create("second", once_at(9, mutex="db"))
    world.run(30)

    assert status_of(world, first)["waitingReason"] == "LimitReached"
    assert "mutex db, which task first gets next" in status_of(world, second)["message"]
    world.oracle.check_end()
    assert in_order_of_start(world)[2:] == ["first", "second"]


def test_a_claim_whose_reply_was_lost_keeps_the_mutex():
    world, _ = world_with_a_holder()
    second = world.user.create("second", once_at(4, mutex="db"))
    world.run(1)
    world.fleet.leader.watches[TASKS].silence(60)
    world.next_request(claims_in("holder"), then=lambda: Mishap.LOST_REPLY)
    world.run(20)
    assert not status_of(world, second)["active"]
    world.oracle.check_end()


def hand_over_to_a_replica_that_has_not_seen_the_holder():
    world = World()
    let_pods(world, run_seconds=60)
    world.user.create("second", once_at(20, mutex="db"))
    world.run(2)
    leader, standby = world.fleet.replicas
    standby.watches[TASKS].silence(100)
    world.user.create("holder", once_at(5, mutex="db"))
    world.run(10)
    world.fleet.terminate(leader)
    world.oracle.check_end()
    return world


def test_a_new_leader_lists_the_tasks_before_it_gives_out_a_mutex():
    world = hand_over_to_a_replica_that_has_not_seen_the_holder()
    assert in_order_of_start(world) == ["holder", "second"]


def test_without_that_list_the_oracle_sees_two_holders(monkeypatch):
    obstacle_for = Mutexes.obstacle_for

    def trusting(self, key, name, *, granted):
        self.set_listed_anew(key.namespace)
        return obstacle_for(self, key, name, granted=granted)

    monkeypatch.setattr(Mutexes, "obstacle_for", trusting)
    with pytest.raises(ViolationError, match="share a mutex"):
        hand_over_to_a_replica_that_has_not_seen_the_holder()


@pytest.mark.parametrize(("on_expiry", "starts"), [("Requeue", True), ("Wait", False)])
def test_a_lost_attempt_lets_go_unless_its_task_says_to_wait(on_expiry, starts):
    world = World()
    let_pods(world, run_seconds=500)
    lease = {"duration": "20s", "onExpiry": on_expiry}
    world.user.create("holder", once_at(2, mutex="db", lease=lease))
    second = world.user.create("second", once_at(5, mutex="db"))
    world.run(10)
    world.nodes.silence(started_pods(world)[0].node, 200)
    world.run(150)
    assert bool(status_of(world, second)["active"]) == starts


@pytest.mark.parametrize("name", ["holder", "long-" * 16 + "name"], ids=["short", "long"])
@pytest.mark.parametrize("place", [{"mutex": "db"}, {"pool": "gpu"}], ids=["mutex", "pool"])
@pytest.mark.parametrize("propagation", ["Background", "Foreground", "Orphan"])
def test_a_deleted_task_holds_its_place_until_its_pod_has_ended(propagation, place, name):
    world = World(limits=Limits(pools={"gpu": 1}))
    let_pods(world, run_seconds=60, stop_seconds=20)
    holder = world.user.create(name, once_at(2, **place))
    world.user.create("second", once_at(5, **place))
    world.run(10)
    world.user.delete_task(holder, propagation)
    world.fleet.terminate(world.fleet.leader)
    world.oracle.check_end()
    first, second = started_pods(world)
    assert 0 < second.started - first.exits["task"][1] < 10


def test_the_pod_of_a_deleted_task_lets_go_when_its_node_does_not_end_it():
    world, holder = world_with_a_holder(run_seconds=1000)
    second = world.user.create("second", once_at(5, mutex="db"))
    world.run(10)
    world.nodes.silence(started_pods(world)[0].node, 500)
    world.user.delete_task(holder, "Background")
    world.run(25)
    assert not status_of(world, second)["active"]
    world.run(20)
    assert status_of(world, second)["active"]

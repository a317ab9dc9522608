"""What one task decides and says about its mutex. The simulation has several tasks."""

import pytest

from ontick.core.snapshot import MutexTurn, Room
from ontick.views.task_words import policy
from tests.unit.world import World

HELD = Room(mutex=MutexTurn(holder="backup"))


def waiting_task(room=HELD, **spec):
    world = World(trigger={"cron": "* * * * *"}, mutex="shop-db", **spec)
    world.room = room
    world.run_until("10:00:30")
    return world


@pytest.mark.parametrize(
    ("turn", "words"),
    [
        (MutexTurn(holder="backup"), "waits for mutex shop-db, which task backup holds"),
        (MutexTurn(first_in_line="backup"), "mutex shop-db, which task backup gets next"),
        (MutexTurn(holder="task"), "waits for its turn at mutex shop-db"),
        (MutexTurn(), "waits for its turn at mutex shop-db"),
    ],
)
def test_the_message_names_the_task_that_comes_first(turn, words):
    status = waiting_task(Room(mutex=turn, limit_reached="pool database is full")).status
    assert status.waiting_reason == "MutexHeld"
    assert status.message.endswith(words)


def test_a_task_keeps_its_place_when_a_later_slot_replaces_the_one_that_waits():
    world = waiting_task()
    world.run_until("10:05:30")
    assert world.status.counts.missed == 5
    assert world.decision.demand.mutex == ("shop-db", world.time("10:00:00"))


@pytest.mark.parametrize("edit", [{"suspend": True}, {"pool": "unknown"}, {"mutex": None}])
def test_a_task_that_no_longer_waits_gives_up_its_place(edit):
    world = waiting_task()
    world.edit(**edit)
    assert (world.status.mutex_waiting_since, world.decision.demand) == (None, None)


def test_describe_shows_the_mutex():
    assert "mutex shop-db" in policy(waiting_task().task.spec)

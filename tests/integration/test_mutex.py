"""`spec.mutex` on a real API server. The simulation has the many cases."""

import pytest

from devtools.cluster.client import ApiError
from tests.tasks import UNTIL_STOPPED, shell, time_of


def waits_for_mutex(task):
    return task.wait(lambda status: status.get("waitingReason") == "MutexHeld", "waiting")


def test_a_mutex_holds_across_a_change_of_leader_and_goes_to_the_longest_waiting(
    node, start_operator, new_task
):
    leader = start_operator()
    holder = new_task("holder", **shell(UNTIL_STOPPED), mutex="shop-db")
    holder.running_pod()
    waiting = []
    for name, priority in [("first", 0), ("second", 50)]:
        waiting.append(new_task(name, mutex="shop-db", priority=priority))
        assert "which task holder holds" in waits_for_mutex(waiting[-1])["message"]

    start_operator()
    leader.stop()
    waiting.append(new_task("third", mutex="shop-db", priority=100))
    waits_for_mutex(waiting[-1])
    holder.edit(cancel=True)

    ended = [holder.phase("Cancelled"), *(task.phase("Completed") for task in waiting)]
    attempts = [status["history"][0]["attempts"][0] for status in ended]
    assert {attempt["mutex"] for attempt in attempts} == {"shop-db"}
    times = [attempt[edge] for attempt in attempts for edge in ("startTime", "endTime")]
    assert times == sorted(times, key=time_of)


@pytest.mark.parametrize("name", ["", "Shop DB", "other/db", "a" * 64])
def test_a_mutex_has_a_name_like_a_label_value(new_task, name):
    with pytest.raises(ApiError, match=r"spec\.mutex"):
        new_task(mutex=name)

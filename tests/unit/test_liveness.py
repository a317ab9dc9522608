"""What /healthz takes for a fault that a restart might mend."""

from types import SimpleNamespace

import pytest

from ontick.controller.keys import Lane, TaskKey
from ontick.controller.queue.timers import Timers
from ontick.controller.telemetry.probes import Health
from ontick.kube.election import Contact
from ontick.kube.resources import JOBS
from ontick.kube.watch import Feed, Scope


class Process:
    def __init__(self):
        self.monotonic = self.server = 0.0
        self.timers = Timers(lambda: self.server, wake=print)
        self.feed = Feed(Scope(JOBS, "batch", None), sink=None)
        self.feed.last_progress = 0.0
        self.election = SimpleNamespace(contact=None)
        self.health = Health(
            timers=self.timers,
            feeds=[self.feed],
            election=self.election,
            watch_patience=100,
            monotonic=lambda: self.monotonic,
        )

    def fault_at(self, seconds):
        self.monotonic = self.server = seconds
        return self.health.fault()

    def wake_at(self, seconds):
        self.timers.set(TaskKey("batch", "report"), Lane.LAUNCH, seconds)


@pytest.fixture
def process():
    return Process()


def test_a_timer_with_nothing_due_may_sleep_for_ever(process):
    assert process.fault_at(86400) is None
    process.wake_at(2 * 86400)
    assert process.fault_at(2 * 86400) is None


def test_a_timer_that_sleeps_through_a_wake_up_is_stuck(process):
    process.wake_at(1000)
    assert process.fault_at(1030) is None
    assert process.fault_at(1031) == "the timer is stuck"


def test_a_timer_that_works_through_a_backlog_is_not_stuck(process):
    process.wake_at(1000)
    process.timers.last_turn = 4990
    assert process.fault_at(5000) is None


@pytest.mark.parametrize(
    ("contact", "progress", "stuck"),
    [
        pytest.param(Contact(since=0, last=1000), 900, False, id="at the end of its patience"),
        pytest.param(Contact(since=0, last=1000), 899, True, id="silent while the server answers"),
        pytest.param(None, 0, False, id="the server is away"),
        pytest.param(Contact(since=0, last=50), 0, False, id="it may be away, or we were frozen"),
        pytest.param(Contact(since=900, last=1000), 0, False, id="the server has just returned"),
        pytest.param(Contact(since=899, last=1000), 0, True, id="it returned long ago"),
    ],
)
def test_a_watch_is_stuck_only_if_the_api_server_answered_meanwhile(
    process, contact, progress, stuck
):
    process.election.contact, process.feed.last_progress = contact, progress
    assert process.fault_at(1000) == ("the watch of jobs in batch is stuck" if stuck else None)

"""The estimate of the API server's time, from Date headers that are whole seconds."""

from email.utils import formatdate

import pytest

from ontick.kube.client import Exchange
from ontick.kube.clock import AGREEMENT_SECONDS, TOLERANCE_SECONDS, ServerClock


class Clocks:
    """The server's clock, and the operator's two."""

    def __init__(self, ahead=0.0):
        self.server, self.monotonic, self.ahead = 1_800_000_000.5, 100.0, ahead
        self.estimate = ServerClock(lambda: self.server + self.ahead, lambda: self.monotonic)
        self.steps = 0
        self.estimate.on_step = self._count_step

    @property
    def error(self):
        return self.estimate.timestamp() - self.server

    def wait(self, seconds):
        self.server += seconds
        self.monotonic += seconds

    def exchange(self, *, there=0.005, back=0.005, code=200, date=None):
        sent = self.monotonic
        self.wait(there)
        date = formatdate(int(self.server), usegmt=True) if date is None else date
        self.wait(back)
        self.estimate.observe(Exchange("GET", code, date, sent, self.monotonic))

    def odd_exchange(self, ahead):
        self.exchange(date=formatdate(int(self.server + ahead), usegmt=True))

    def settle(self):
        for _ in range(100):
            self.wait(0.37)
            self.exchange()

    def _count_step(self):
        self.steps += 1


@pytest.mark.parametrize("ahead", [0, 0.9, -0.9])
def test_a_clock_within_the_tolerance_is_used_as_it_is(ahead):
    clocks = Clocks(ahead)
    clocks.settle()
    assert clocks.error == pytest.approx(ahead, abs=1e-3)
    assert clocks.steps == 0


@pytest.mark.parametrize("ahead", [600, -600, 2.5, -2.5, 400 * 86400])
def test_one_reply_corrects_a_wrong_clock_and_more_refine_it_but_never_run_ahead(ahead):
    clocks = Clocks(ahead)
    clocks.exchange()
    assert -1.01 <= clocks.error <= 0
    assert clocks.steps == 1

    clocks.settle()
    assert -0.1 <= clocks.error <= 0
    assert clocks.estimate.offset == pytest.approx(-ahead, abs=0.1)


def test_a_clock_just_past_the_tolerance_is_corrected_once_that_is_certain():
    clocks = Clocks(TOLERANCE_SECONDS + 0.2)
    clocks.settle()
    assert -0.1 <= clocks.error <= 0


@pytest.mark.parametrize("jump", [7200, -7200])
def test_a_jump_of_the_local_clock_shows_only_in_the_offset(jump):
    clocks = Clocks()
    clocks.settle()
    for clocks.ahead in (jump, 0):
        assert clocks.error == pytest.approx(0, abs=0.1)
        assert clocks.estimate.offset == pytest.approx(-clocks.ahead, abs=0.1)
        clocks.exchange()
        assert clocks.error == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("jump", [7200, -7200])
def test_a_jump_of_the_servers_clock_is_followed_once_it_has_lasted_and_wakes_sleepers(jump):
    clocks = Clocks()
    clocks.settle()
    clocks.server += jump
    clocks.ahead -= jump
    for _ in range(AGREEMENT_SECONDS // 3):
        clocks.exchange()
        clocks.wait(3)
        assert clocks.error == pytest.approx(-jump, abs=1e-3)
    clocks.exchange()
    assert -1.01 <= clocks.error <= 0
    assert clocks.steps == 1


@pytest.mark.parametrize("odd", [600, -600, 2, -2])
@pytest.mark.parametrize("ahead", [0, 300])
def test_odd_replies_among_good_ones_move_nothing(ahead, odd):
    clocks = Clocks(ahead)
    clocks.settle()
    for burst in (1, 1000, 1, 1000):
        error, steps = clocks.error, clocks.steps
        for _ in range(burst):
            clocks.odd_exchange(odd)
        assert (clocks.error, clocks.steps) == (pytest.approx(error, abs=1e-3), steps)
        clocks.wait(AGREEMENT_SECONDS)
        clocks.exchange()


def test_odd_replies_that_disagree_with_each_other_move_nothing():
    clocks = Clocks()
    clocks.settle()
    for odd in range(600, 6000, 600):
        clocks.wait(AGREEMENT_SECONDS)
        clocks.odd_exchange(odd)
    assert clocks.steps == 0


def test_an_odd_first_reply_is_outvoted_by_the_next_two():
    clocks = Clocks()
    clocks.odd_exchange(600)
    clocks.exchange()
    clocks.exchange()
    assert clocks.error == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("drift", [1e-3, -1e-3])
def test_a_slow_drift_is_followed(drift):
    clocks = Clocks(600)
    clocks.settle()
    for _ in range(2000):
        clocks.wait(2.87)
        clocks.server += 2.87 * drift
        clocks.exchange()
        assert -1.01 <= clocks.error <= 0.25


@pytest.mark.parametrize(("there", "back"), [(60, 0), (0, 60)])
def test_a_slow_exchange_does_not_spoil_the_estimate(there, back):
    clocks = Clocks(600)
    clocks.settle()
    clocks.exchange(there=there, back=back)
    assert -0.1 <= clocks.error <= 0


@pytest.mark.parametrize(
    ("code", "date"),
    [(200, ""), (200, "soon"), (502, "Fri, 01 Jan 2100 00:00:00 GMT")],
    ids=["no date", "no valid date", "an error page, which may be a load balancer's"],
)
def test_a_reply_that_does_not_tell_the_servers_time_is_ignored(code, date):
    clocks = Clocks(600)
    clocks.settle()
    clocks.exchange(code=code, date=date)
    assert -0.1 <= clocks.error <= 0

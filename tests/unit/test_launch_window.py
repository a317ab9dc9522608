"""The launch window, in front of a cluster that has a rate limiter."""

from collections import deque

import pytest

from ontick.controller.keys import TaskKey
from ontick.controller.queue.launch_window import LaunchWindow
from ontick.controller.settings import Limits


class Crowd:
    def __init__(self, **limits):
        self.now, self.inside = 0.0, deque()
        self.window = LaunchWindow(Limits(**limits), lambda: self.now)

    def pass_through(self, count, *, a_second, burst=0):
        """Returns how many were in the window as each left."""
        waiting, sizes = [TaskKey("team", f"task-{n}") for n in range(count)], []
        while waiting or self.inside:
            while waiting and self.window.has_room("team"):
                self.inside.append(waiting.pop())
                self.window.add("team", 1)
                self.window.note(self.inside[-1], inside=True)
            sizes.append(len(self.inside))
            self.now += (len(sizes) > burst) / a_second
            self.window.add("team", -1)
            self.window.note(self.inside.popleft(), inside=False)
        return sizes


@pytest.mark.parametrize("rate", [8, 50, 150])
def test_it_comes_to_hold_between_half_a_second_and_a_second_of_work(rate):
    sizes = Crowd().pass_through(1000, a_second=rate)
    assert sizes[0] == 8
    assert rate / 2 <= sizes[700] <= max(sizes) <= rate


@pytest.mark.parametrize(("base", "rate", "burst"), [(8, 8, 12), (40, 50, 100)])
def test_the_burst_of_a_rate_limiter_does_not_pass_for_its_speed(base, rate, burst):
    sizes = Crowd(base_window=base).pass_through(500, a_second=rate, burst=burst)
    assert max(sizes) / rate <= 1.25


def test_it_reaches_its_base_however_slow_the_cluster_is():
    assert max(Crowd(base_window=40).pass_through(200, a_second=20)) == 40


def test_the_flag_is_a_cap():
    assert max(Crowd(launch_window=20).pass_through(500, a_second=150)) == 20
    assert max(Crowd(launch_window=2).pass_through(50, a_second=150)) == 2


def test_a_crowd_starts_small_however_fast_the_last_one_went():
    crowd = Crowd()
    crowd.pass_through(500, a_second=150)
    crowd.now += 5
    assert max(crowd.pass_through(100, a_second=8)) == 8

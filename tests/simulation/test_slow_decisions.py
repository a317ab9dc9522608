"""A decision that holds up the event loop is logged with its task."""

import itertools

import pytest

from ontick.controller import reconciler
from tests.simulation.scenes import once_at
from tests.simulation.world import World


@pytest.mark.parametrize(("seconds", "logged"), [(0.01, set()), (0.5, {"default/report"})])
def test_only_a_slow_decision_is_logged(monkeypatch, caplog, seconds, logged):
    monkeypatch.setattr(reconciler, "thread_time", itertools.count(step=seconds).__next__)
    world = World()
    world.user.create("report", once_at(5))
    world.run(30)
    assert {each.task for each in caplog.records if "decision took" in each.message} == logged

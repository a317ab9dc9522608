"""With one safeguard taken out of the operator, the random worlds must notice."""

import re

import pytest

from ontick.controller.controller import Controller
from ontick.controller.keys import Lane
from ontick.controller.queue.capacity import Capacity
from ontick.controller.reconciler import Reconciler
from ontick.core.actions import CreateJob
from ontick.core.draft import Draft
from tests.simulation.oracle.violation import ViolationError
from tests.simulation.replicas.client import SimulatedClient
from tests.simulation.simulate import simulate


def assert_some_world_fails(complaint):
    others = []
    for seed in range(40):
        try:
            simulate(seed)
        except ViolationError as violation:
            if re.search(complaint, str(violation)):
                return
            others.append(str(violation))
    pytest.fail(f"No world failed with {complaint!r}. Other failures: {others}")


def test_a_status_write_without_its_resource_version_is_caught(monkeypatch):
    patch = SimulatedClient.patch

    def unguarded(self, path, body, *args, **options):
        if "/scheduledtasks/" in path:
            body = [each for each in body if each["path"] != "/metadata/resourceVersion"]
        return patch(self, path, body, *args, **options)

    monkeypatch.setattr(SimulatedClient, "patch", unguarded)
    assert_some_world_fails("claimed a|accounted for|answered .* twice|reopened|moved back")


def test_creating_before_claiming_is_caught(monkeypatch):
    record = Reconciler._record

    async def create_first(self, key, snapshot, decision):
        creations = [action for action in decision.actions if isinstance(action, CreateJob)]
        await self._actor.act(key, snapshot.memory, creations)
        return await record(self, key, snapshot, decision)

    monkeypatch.setattr(Reconciler, "_record", create_first)
    assert_some_world_fails("created before its attempt was recorded")


def test_trusting_the_cache_about_an_absence_is_caught(monkeypatch):
    monkeypatch.setattr(Draft, "require_live_read", lambda self, attempt: None)
    assert_some_world_fails("did not end with|had not ended|starts after its attempt has ended")


def test_not_counting_the_attempts_that_statuses_list_is_caught(monkeypatch):
    monkeypatch.setattr(Capacity, "set_listed", lambda self, key, places: None)
    assert_some_world_fails("is exceeded|share a mutex")


def test_a_missing_timer_is_caught(monkeypatch):
    wake_at = Controller.wake_at

    def launches_only(self, key, lane, time):
        wake_at(self, key, lane, time if lane == Lane.LAUNCH else None)

    monkeypatch.setattr(Controller, "wake_at", launches_only)
    assert_some_world_fails("a wake-up was missing")

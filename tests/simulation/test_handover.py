"""A CronJob and the task that follows it run each slot once between them."""

import itertools
import re
from collections import Counter

import pytest

from ontick.controller.cache import store
from ontick.core.following import sync_cron_job
from ontick.core.jobs import job_manifest
from ontick.core.launch import launch_next
from ontick.kube import cron_jobs
from tests.simulation.handover import PERIOD, HandoverWorld, simulate_handover
from tests.simulation.oracle.violation import ViolationError
from tests.simulation.replicas.client import Mishap
from tests.simulation.timeline import START

STATES_TO_REACH = {
    "slot run by the task",
    "slot run by the CronJob",
    "HandedBack",
    "unrecorded Job",
    "PATCH cronjobs: 409",
    Mishap.CRASH_AFTER,
    Mishap.LOST_REPLY,
}


def test_each_slot_is_run_once_in_random_worlds():
    seen = Counter()
    for seed in range(24):  # A rare state may come late.
        if seed >= 8 and seen.keys() >= STATES_TO_REACH:
            break
        try:
            seen += simulate_handover(seed)
        except ViolationError as violation:
            violation.add_note(f"Replay it with: make simulate SEED={seed} ARGS=--handover")
            raise
    assert STATES_TO_REACH - seen.keys() == set()


@pytest.mark.parametrize("policy", [{}, {"prepareAhead": "10s"}], ids=["created", "staged"])
@pytest.mark.parametrize("flips", [0, 1, 2], ids=["left alone", "resumed", "resumed for a moment"])
def test_the_operator_may_die_after_any_write_of_a_slot(policy, flips):
    runners = set()
    for writes in range(1, 6):
        world = HandoverWorld(catchUp="All", **policy)
        world.cron_job_controller.lag = lambda: 0.1
        world.run(PERIOD - 1)
        count = itertools.count(1)

        def die(world=world):
            for flip in range(flips):
                world.timeline.after(1 + 2 * flip, world.flip)
            return Mishap.CRASH_AFTER

        world.next_request(lambda r, n=count, last=writes: r.writes and next(n) == last, die)
        world.run(3 * PERIOD)
        assert world.seen[Mishap.CRASH_AFTER]
        world.oracle.check_slots(until=START + 3 * PERIOD + 1)
        runners |= world.oracle.runners[START + PERIOD]
    assert runners == ({"run 1", "the CronJob"} if flips else {"run 1"})


@pytest.mark.parametrize(
    ("modules", "name", "broken", "complaint"),
    [
        ([launch_next], "begin_claim", lambda draft, run: None, "is run by both"),
        ([cron_jobs, store], "cron_job_of", lambda metadata: {}, "is run by both"),
        ([sync_cron_job, job_manifest], "has_namesake", lambda draft: False, "CronJob deleted"),
    ],
    ids=["no second write", "no list of Jobs", "a controlling owner"],
)
def test_a_missing_safeguard_is_caught(monkeypatch, modules, name, broken, complaint):
    for module in modules:
        monkeypatch.setattr(module, name, broken)
    with pytest.raises(ViolationError, match=re.escape(complaint)):
        sum(map(simulate_handover, range(40)), Counter())

"""The same few random worlds each time. `make simulate` tries many more."""

from collections import Counter

from tests.simulation.oracle.violation import ViolationError
from tests.simulation.replicas.client import Mishap
from tests.simulation.simulate import simulate

WORLDS = 16
RARE_SEEDS = [44]  # These reach a rare state, so trying them first saves many worlds.
MOST_WORLDS = 90  # Any new kind of trouble reshuffles the worlds, and a rare state may come late.
STATES_TO_REACH = {
    *Mishap,
    *(f"attempt {reason}" for reason in ("Completed", "Error", "OOMKilled", "TimedOut")),
    *(f"attempt {reason}" for reason in ("NeverStarted", "Disrupted", "Lost")),
    *(f"attempt {reason}" for reason in ("Cancelled", "Replaced", "JobDeleted")),
    *(f"claim for a {origin}" for origin in ("Schedule", "Request", "Backfill", "Replay")),
    *(f"phase {phase}" for phase in ("Due", "Retrying", "Held", "Suspended", "Stalled")),
    *(f"slots {why}" for why in ("RunActive", "Suspended", "Superseded", "TooLate")),
    *(f"waits for {limit}" for limit in ("LimitReached", "LaunchWindow", "RunActive")),
    *(f"problem {kind}" for kind in ("Stalled", "Failing", "CannotStart", "MissingSlots")),
    "waits for MutexHeld",
    "slots ScheduleChanged",
    "slots Frozen",
    "Completed with a remote Job",
    "Completed with a restart in place",
    "Completed with a janitor",
    *(f"{reason} with a direct Job" for reason in ("Completed", "Error", "Disrupted")),
    "launcher changed",
    "Error with a storage eviction",
    "Disrupted with a rejection",
    *(f"{verb} Accepted" for verb in ("cancel", "suspend", "resume", "skip")),
    "slots Requested",
    "partial run claimed",
    "claim after another task",
    "staged run claimed",
    "staged run discarded",
    "overlap under Allow",
    "needless wake-up",
    "PATCH scheduledtasks: 409",
    "POST jobs: 403",
}


def test_the_guarantees_hold_in_worlds_that_reach_every_kind_of_trouble():
    seen = Counter()
    for count, seed in enumerate([*RARE_SEEDS, *range(MOST_WORLDS)]):
        if count > WORLDS and seen.keys() >= STATES_TO_REACH:
            break
        try:
            seen += simulate(seed)
        except ViolationError as violation:
            violation.add_note(f"Replay it with: make simulate SEED={seed}")
            raise

    assert STATES_TO_REACH - seen.keys() == set()


def test_a_seed_replays_the_same_world():
    first, second = [], []

    simulate(4, trace=first.append)
    simulate(4, trace=second.append)

    assert len(first) > 100
    assert first == second

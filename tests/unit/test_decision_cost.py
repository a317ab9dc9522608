"""No legal spec or request makes one decision expensive.

Work is counted in lines of Python, with every cache empty, as when many tasks thrash them. The
cost of a line varies little here: none handles more than a year of days.
"""

import random
import sys
from datetime import date, datetime, timedelta

import pytest

from ontick.api.spec import TaskSpec
from tests.unit.world import World

MOST_LINES = 500_000
"""For a task that is at every limit at once. A walk through the days takes many millions."""
CREATED = "2027-01-07T09:59:30Z"
BACKFILL = "backfill 2017-01-01 2026-12-31"
DATES = [str(date(2027, 1, 8) + timedelta(days=n)) for n in range(365)]


def empty_the_caches():
    for name, module in list(sys.modules.items()):
        for each in vars(module).values() if name.startswith("ontick.core") else ():
            if hasattr(each, "cache_info") and each.cache_info().maxsize:
                each.cache_clear()


def lines_run(function):
    count, before = 0, sys.gettrace()

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    empty_the_caches()
    sys.settrace(trace)
    try:
        return function(), count
    finally:
        sys.settrace(before)


def cost(trigger, *, requests=(), years_down=0, edit=None, **spec):
    """Of the first decision after an outage, in which requests were made and the trigger edited."""
    world = World(created=CREATED, trigger=trigger, **spec)
    world.now += timedelta(days=365 * years_down, minutes=5)
    if edit:
        world.task.spec = TaskSpec.model_validate(world.spec | {"trigger": edit})
    for number, value in enumerate(requests):
        world.task.metadata.annotations[f"request.ontick.dev/r{number:04}"] = value
    return lines_run(world.decide)[1]


def many_lines(rng):
    """Expressions that make as many different days as they can."""

    def some(values, count):
        return ",".join(map(str, rng.sample(values, count)))

    return [
        f"{rng.randrange(60)} {rng.choice(['*', rng.randrange(24)])} {some(range(1, 32), 6)} "
        f"{some(range(1, 13), 7)} {some(range(7), 2)}"
        for _ in range(32)
    ]


def many_gaps(rng, count, years):
    starts = (
        datetime.fromisoformat(CREATED) + timedelta(minutes=rng.randrange(years * 525_600))
        for _ in range(count)
    )
    return [f"{at:%Y-%m-%dT%H:%M}/{at + timedelta(hours=30):%Y-%m-%dT%H:%M}" for at in starts]


LINES = many_lines(random.Random(0))
GAPS = many_gaps(random.Random(0), 334, 10)
DENSE = {"every": "1m", "except": ["*/2 * * * *"]}
CROWDED = {"cron": "\n".join(LINES), "timeZone": "Europe/Berlin"}
KNOWN = {
    "two backfills of ten years": (DENSE, {"requests": [BACKFILL] * 2}),
    "32 backfills": (CROWDED, {"requests": [BACKFILL] * 32}),
    "32 backfills of no slot": (
        {"every": "2m", "except": ["*/2 * * * *"]},
        {"requests": [BACKFILL] * 32},
    ),
    "as many requests as fit": (DENSE, {"requests": ["run"] * 6000}),
    "a request as long as fits": (DENSE, {"requests": ["run " + "a=b " * 60_000]}),
    "a rate that except always covers": ({"every": "24h", "except": ["* 0 * * *", *DATES]}, {}),
    "a rate that drifts inside except": ({"every": "86401s", "except": ["* 0-22 * * *"]}, {}),
    "every line covered": (CROWDED | {"except": LINES + GAPS}, {}),
    "no weekday to move to": (
        CROWDED | {"except": ["* * * * *", *LINES[1:], *GAPS], "onExcept": "NextWeekday"},
        {"years_down": 10},
    ),
    "an edit during a long backlog": (
        {"cron": "0 2,14,20 * * *", "timeZone": "Europe/Berlin"},
        {"years_down": 10, "catchUp": "All", "edit": {"cron": "0 2,14 * * *"}},
    ),
    "an outage of ten years": (
        CROWDED | {"except": LINES[::2] + GAPS, "onExcept": "PreviousWeekday"},
        {"years_down": 10, "concurrencyPolicy": "Skip", "requests": [BACKFILL]},
    ),
}


@pytest.mark.parametrize(("trigger", "situation"), KNOWN.values(), ids=KNOWN)
def test_a_known_hard_case_is_cheap(trigger, situation):
    at_every_limit = len(trigger.get("except", ())) > 300 and "cron" in trigger
    assert cost(trigger, **situation) < (MOST_LINES if at_every_limit else MOST_LINES / 2)


@pytest.mark.parametrize(
    ("containers", "variables", "phase"),
    [(200, 49, "Running"), (30_000, 0, "Stalled"), (1, 100_000, "Stalled")],
)
def test_a_large_template_is_cheap_or_refused(containers, variables, phase):
    pod = {"containers": [{"name": "a", "env": [{"name": "A"}] * variables}] * containers}
    world = World(trigger={"every": "1m"}, jobTemplate={"spec": {"template": {"spec": pod}}})
    world.now += timedelta(minutes=1)
    decision, lines = lines_run(world.decide)
    assert decision.status.phase == phase
    assert lines < MOST_LINES / 2


def test_backfills_that_come_together_are_answered_one_decision_after_another():
    world = World(trigger={"every": "1h"})
    for day in range(1, 4):
        request = f"backfill 2027-01-0{day} 2027-01-0{day}"
        world.task.metadata.annotations[f"request.ontick.dev/r{day}"] = request
    first = world.decide()
    assert len(first.status.requests) == 1
    assert first.check_at - world.now <= timedelta(milliseconds=1)
    world.settle()
    assert [answer.state for answer in world.status.requests] == ["Accepted"] * 3


def random_trigger(rng):
    lines = many_lines(rng)
    rate = f"{rng.choice([1, 7, 61, 120, 1439, 86400, 86401, 604800])}s"
    kind = rng.choice(
        [
            {"every": rate},
            {"afterEachRun": rate},
            {"cron": "\n".join(lines)},
            {"cron": "\n".join(lines), "onExcept": rng.choice(["NextWeekday", "PreviousWeekday"])},
            {
                "cron": rng.choice(["* * * * *", "0 0 31 2 *", "0 0 * 2 1#5"]),
                "onExcept": "NextWeekday",
            },
        ]
    )
    recurring = rng.choice([[], lines, many_lines(rng), ["* * * * *", *lines[1:]]])
    return kind | {
        "timeZone": rng.choice(["UTC", "Europe/Berlin", "Africa/Casablanca", "Asia/Gaza"]),
        "except": recurring + many_gaps(rng, rng.choice([0, 334]), rng.choice([1, 10, 41])),
        "weekInterval": rng.choice([1, 2, 520]),
        "notBefore": "2016-01-01",
    }


GENES = {
    "trigger": random_trigger,
    "edit": lambda rng: rng.choice([None, random_trigger(rng)]),
    "requests": lambda rng: [BACKFILL] * rng.choice([0, 1, 32]),
    "years_down": lambda rng: rng.choice([0, 1, 10]),
    "catchUp": lambda rng: rng.choice(["Latest", "All"]),
    "concurrencyPolicy": lambda rng: rng.choice(["Forbid", "Skip", "Replace"]),
    "maxLateness": lambda rng: rng.choice([None, "1h", "1800d"]),
}


def hunt(seed, rounds):
    """Climb towards the dearest input, by keeping each random change that costs more."""
    rng = random.Random(seed)
    worst, most = {name: gene(rng) for name, gene in GENES.items()}, 0
    for _ in range(rounds):
        tried = worst | {name: GENES[name](rng) for name in rng.sample(list(GENES), 3)}
        if (lines := cost(**tried)) > most:
            worst, most = tried, lines
    return worst, most


def test_a_hunt_finds_no_dear_decision():
    worst, most = hunt(seed=1, rounds=12)
    assert MOST_LINES / 5 < most < MOST_LINES, worst

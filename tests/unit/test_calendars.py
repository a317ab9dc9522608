"""`onExcept`, `weekInterval` and ranges of times, and the arithmetic that finds slots in bulk."""

import random
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from itertools import islice, takewhile

import pytest
from cronsim import CronSim
from pydantic import ValidationError

from ontick.api.spec import Trigger
from ontick.core.schedule import TriggerError
from ontick.core.schedule.zones import load_zone
from tests.unit.following_world import FollowingWorld
from tests.unit.test_slots import CLOCK_CHANGES, MINUTE, at, coming, schedule
from tests.unit.world import World

DAY = timedelta(days=1)
PREVIOUS, NEXT = {"onExcept": "PreviousWeekday"}, {"onExcept": "NextWeekday"}

SLOTS = {
    "the last business day": (
        {"cron": "0 18 LW * *", "except": ["2027-05-31", "2027-05-28"]} | PREVIOUS,
        "2027-05-01T00:00Z",
        ["2027-05-27T18:00:00Z", "2027-06-30T18:00:00Z"],
    ),
    "the first business day, across a weekend": (
        {"cron": "0 9 1 * *", "except": ["2027-01-01", "* * * * SAT-SUN"]} | NEXT,
        "2026-12-15T00:00Z",
        ["2027-01-04T09:00:00Z", "2027-02-01T09:00:00Z"],
    ),
    "a slot moves back into the year before": (
        {"cron": "0 9 1 1 *", "except": ["2028-01-01"]} | PREVIOUS,
        "2027-06-01T00:00Z",
        ["2027-12-31T09:00:00Z", "2029-01-01T09:00:00Z"],
    ),
    "a slot moves past a whole summer": (
        {"cron": "0 9 1 7 *", "except": ["* * * JUL-AUG *"]} | NEXT,
        "2027-01-01T00:00Z",
        ["2027-09-01T09:00:00Z"],
    ),
    "slots that land on the same instant are one": (
        {"cron": "0 9 * * *", "except": ["2027-01-05/2027-01-06"]} | NEXT,
        "2027-01-04T12:00Z",
        ["2027-01-07T09:00:00Z", "2027-01-08T09:00:00Z"],
    ),
    "a moved slot keeps its local time across a clock change": (
        {"cron": "0 9 * * FRI", "timeZone": "Europe/Berlin", "except": ["2027-03-26"]} | NEXT,
        "2027-03-20T00:00Z",
        ["2027-03-29T07:00:00Z"],
    ),
    "a slot from before notBefore is not moved in": (
        {"cron": "0 9 1 * *", "except": ["2027-01-01"], "notBefore": "2027-01-02"} | NEXT,
        "2026-12-01T00:00Z",
        ["2027-02-01T09:00:00Z"],
    ),
    "Skip drops the slot": (
        {"cron": "0 18 LW * *", "except": ["2027-05-31"], "onExcept": "Skip"},
        "2027-05-01T00:00Z",
        ["2027-06-30T18:00:00Z"],
    ),
    "every second week stays even through a year of 53 weeks": (
        {"cron": "0 9 * * MON", "weekInterval": 2, "notBefore": "2026-12-10"},
        "2026-01-01T00:00Z",
        ["2026-12-21T09:00:00Z", "2027-01-04T09:00:00Z", "2027-01-18T09:00:00Z"],
    ),
    "the week of notBefore is read in the zone": (
        {"cron": "0 9 * * TUE", "weekInterval": 3, "timeZone": "Asia/Tokyo"}
        | {"notBefore": "2027-01-03T16:00Z"},
        "2027-01-01T00:00Z",
        ["2027-01-05T00:00:00Z", "2027-01-26T00:00:00Z"],
    ),
    "a slot may move into a week that has none of its own": (
        {"cron": "0 9 * * MON", "weekInterval": 2, "notBefore": "2027-01-04"}
        | {"except": ["2027-01-18"]}
        | PREVIOUS,
        "2027-01-05T00:00Z",
        ["2027-01-15T09:00:00Z", "2027-02-01T09:00:00Z"],
    ),
    "a range of times covers its start and not its end": (
        {"cron": "0 * * * *", "except": ["2027-06-05T01:00/2027-06-05T03:00"]},
        "2027-06-04T23:30Z",
        ["2027-06-05T00:00:00Z", "2027-06-05T03:00:00Z"],
    ),
    "a range of times is exact to the second, and takes offsets": (
        {"every": "1s", "except": ["2027-06-05 03:00:01+02:00 / 2027-06-05T01:20:30Z"]},
        "2027-06-05T00:59:59Z",
        ["2027-06-05T01:00:00Z", "2027-06-05T01:20:30Z"],
    ),
    "a range of weekdays may end on Sunday": (
        {"cron": "0 9 * * SAT-SUN\n0 10 * * 6-0\n0 11 * * SUN-SUN"},
        "2027-01-02T09:30Z",
        [f"2027-01-{day}:00:00Z" for day in ("02T10", "03T09", "03T10", "03T11", "09T09")],
    ),
}


@pytest.mark.parametrize(("trigger", "after", "slots"), SLOTS.values(), ids=SLOTS)
def test_the_coming_slots(trigger, after, slots):
    assert coming(after, len(slots), **trigger) == slots


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2027-06-05T03:00/2027-06-05T01:00", "ends before it begins"),
        ("2027-06-05T03:00/2027-06-05T03:00", "covers no time"),
        ("2027-06-05T01:00/03:00", "needs a day and a time at both ends"),
        ("2027-06-05T01:00/2027-06-06", "needs a day and a time at both ends"),
        ("2027-06-05T01:00", "a range of times (2027-06-05T01:00/2027-06-05T03:00)"),
        ("2027-06-05T01:00/2027-06-05T25:00", "is not a real time"),
        ("H H * * *", "spread the starts with spec.trigger.jitter"),
    ],
)
def test_a_bad_exception_names_the_cure(text, message):
    with pytest.raises(TriggerError, match=r"except\[0\]") as error:
        schedule(every="1h", **{"except": [text]})
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("trigger", "message"),
    [
        ({"cron": "@daily", "weekInterval": 2}, "weekInterval needs notBefore"),
        ({"every": "1d"} | NEXT, "onExcept moves the slots of a cron schedule"),
    ],
)
def test_a_calendar_field_needs_its_companion(trigger, message):
    with pytest.raises(ValidationError, match=message):
        Trigger.model_validate(trigger)


@pytest.mark.parametrize(
    ("written", "hint"),
    [
        *((name, None) for name in ("CEST", "AEST", "IST", "Australia/ACST", "America/Atlanta")),
        *((name, None) for name in ("UTC+5:30", "Etc/GMT+15", "UTC+20")),
        ("GMT+2", "Etc/GMT-2"),
        ("UTC+8", "Etc/GMT-8"),
        ("utc-05:00", "Etc/GMT+5"),
        ("utc", "UTC"),
        ("New York", "America/New_York"),
        ("Europ/Berln", "Europe/Berlin"),
    ],
)
def test_an_unknown_zone_gets_the_right_guess_or_none(written, hint):
    with pytest.raises(ValueError, match="unknown zone") as error:
        load_zone(written)
    assert str(error.value).split('"')[3:4] == ([hint] if hint else [])


def test_a_calendar_that_leaves_no_day_is_idle_and_asks_for_no_wake_up():
    world = World(trigger={"cron": "0 9 * * MON", "except": ["* * * * MON-FRI"]} | NEXT)
    assert (world.status.phase, world.next_wake) == ("Idle", None)


def test_catch_up_and_backfill_run_a_moved_slot():
    trigger = {"cron": "0 18 LW * *", "except": ["2027-05-31", "2026-12-31"]} | PREVIOUS
    world = World(created="2027-05-01T00:00:00Z", trigger=trigger, concurrencyPolicy="Allow")
    world.restart_at("2027-06-02T00:00:00Z")
    world.request("backfill 2026-12-01 2026-12-31")
    assert [world.variables(job)["ONTICK_SCHEDULED_TIME"] for job in world.manifests] == [
        "2027-05-28T18:00:00Z",
        "2026-12-30T18:00:00Z",
    ]


def test_a_calendar_applies_to_the_schedule_of_a_followed_cron_job():
    trigger = {"weekInterval": 2, "notBefore": "2027-01-11", "except": ["2027-01-11"]} | NEXT
    world = FollowingWorld(schedule="0 9 * * MON", last=None, trigger=trigger)
    world.run_for("1m")
    assert world.status.next_run_time == at("2027-01-12T09:00Z")
    world.edit_cron_job(schedule="@every 1h")
    assert world.status.condition("Stalled").reason == "InvalidTrigger"


# Two zones whose clocks change on a weekday, where slots land; and the end of a year of 53 weeks.
OCCASIONS = [
    *CLOCK_CHANGES[:2],
    *CLOCK_CHANGES[5:9],
    ("Asia/Jerusalem", "2027-03-26T00:00Z"),
    ("Africa/Cairo", "2027-10-28T21:00Z"),
    ("Pacific/Auckland", "2027-01-01T00:00Z"),
]


@cache
def watch_the_clock(name, around):
    """For each wall-clock minute, the first real minute at which it was shown or had passed."""
    zone, instant, reached = load_zone(name), around - 16 * DAY, {}
    highest = instant.astimezone(zone).replace(tzinfo=None)
    while (instant := instant + MINUTE) < around + 16 * DAY:
        wall = instant.astimezone(zone).replace(tzinfo=None)
        while highest < wall:
            highest += MINUTE
            reached[highest] = instant
    return reached


class Oracle:
    """A random calendar, which it follows one slot and one day at a time."""

    def __init__(self, rng):
        name, around = rng.choice(OCCASIONS)
        self.zone, self.around = load_zone(name), at(around)
        self.reached = watch_the_clock(name, self.around)
        self.hours, self.weekdays = rng.sample([0, 1, 2, 3, 23], 2), rng.sample(range(7), 3)
        self.closed_hour, self.closed_weekday = rng.choice(self.hours), rng.randrange(7)
        self.step, self.interval = rng.choice([-1, -1, 0, 1, 1]), rng.choice([1, 1, 2, 3])
        self.start = self.around - timedelta(hours=rng.choice([rng.randrange(120), 9000]))
        self.holidays = [self.around.date() + rng.randint(-4, 4) * DAY for _ in range(2)]
        self.gap = sorted(
            self.around + timedelta(seconds=each)
            for each in rng.sample([-200_000, -3600, -1800, -1, 0, 900, 3601, 90_000], 2)
        )
        hours, weekdays = (",".join(map(str, each)) for each in (self.hours, self.weekdays))
        self.trigger = {
            "cron": f"0,30 {hours} * * {weekdays}",
            "timeZone": name,
            "notBefore": self.start.isoformat(),
            "weekInterval": self.interval,
            "onExcept": ["Skip", "NextWeekday", "PreviousWeekday"][self.step],
            "except": [
                *map(str, self.holidays),
                "/".join(end.isoformat() for end in self.gap),
                f"* {self.closed_hour} * * {self.closed_weekday}",
            ],
        }

    def slots(self):
        days = sorted({wall.date() for wall in islice(self.reached, 0, None, 600)})
        times = [time(hour, minute) for hour in self.hours for minute in (0, 30)]
        named = (datetime.combine(day, each) for day in filter(self._names, days) for each in times)
        walls = (self._moved(wall) for wall in named if self._in_range(wall))
        instants = {self.reached[wall] for wall in walls if self._in_range(wall)}
        return sorted(each for each in instants if not self._covered(each, self._wall(each)))

    def _names(self, day):
        first = self._wall(self.start).date()
        mondays = sum((first + n * DAY).weekday() == 0 for n in range(1, (day - first).days + 1))
        return day.isoweekday() % 7 in self.weekdays and mondays % self.interval == 0

    def _moved(self, wall):
        if self.step and self._covered(self.reached[wall], wall):
            while wall in self.reached and (
                wall.weekday() > 4 or self._covered(self.reached[wall], wall)
            ):
                wall += self.step * DAY
        return wall

    def _covered(self, instant, wall):
        return (
            self.gap[0] <= instant < self.gap[1]
            or self._wall(instant).date() in self.holidays
            or (wall.hour, wall.isoweekday() % 7) == (self.closed_hour, self.closed_weekday)
        )

    def _in_range(self, wall):
        return wall in self.reached and self.reached[wall] >= self.start

    def _wall(self, instant):
        return instant.astimezone(self.zone).replace(tzinfo=None)


def assert_slots(actual, after, until, expected, context):
    """Every way of asking gives the same slots."""
    found = list(takewhile(lambda slot: slot <= until, actual.slots_after(after)))
    assert found == expected, context
    some = expected[:20]
    assert [actual.next_after(slot) for slot in [after, *some][: len(some)]] == some, context
    ends = (len(expected), expected[0], expected[-1]) if expected else None
    assert actual.span(after, until) == ends, context


def test_calendars_agree_with_a_minute_by_minute_oracle():
    rng, moved = random.Random(1), 0
    for _ in range(200):
        oracle = Oracle(rng)
        after, until = oracle.around - 7 * DAY, oracle.around + 7 * DAY
        expected = [slot for slot in oracle.slots() if after < slot <= until]
        actual = schedule(**oracle.trigger)
        assert_slots(actual, after, until, expected, oracle.trigger)
        moved += any(map(actual.moved_from, expected[:8]))
    assert moved > 20


def test_a_fixed_rate_agrees_with_checking_each_slot():
    rng = random.Random(1)
    for _ in range(120):
        name, around = rng.choice(OCCASIONS)
        period = rng.choice([1, 7, 20, 45, 59, 60, 61, 90, 420, 3599, 3600, 86400, 90001])
        length = timedelta(seconds=rng.randrange(1, min(400 * period, 90 * 86400)))
        after = (at(around) - length * rng.random()).replace(microsecond=0)
        first, step = after + timedelta(seconds=rng.randrange(1, period + 1)), rng.randint(2, 7)
        ticks = (first + timedelta(seconds=n * period) for n in range(401))
        walls = (tick.astimezone(load_zone(name)) for tick in ticks if tick <= after + length)
        expected = [
            wall.astimezone(UTC)
            for wall in walls
            if wall.minute % step and (wall.hour, wall.weekday()) != (2, 6)
        ]
        trigger = {"every": f"{period}s", "notBefore": first.isoformat(), "timeZone": name}
        trigger["except"] = [f"*/{step} * * * *", "* 2 * * SUN"]
        trigger["notAfter"] = (max(first, after + length) + MINUTE).isoformat()
        assert_slots(schedule(**trigger), after, after + length, expected, trigger)


@pytest.mark.parametrize("days", ["L * *", "LW * *", "* * 5L", "* * 7L", "* 2,7 0#5", "13,31 * 5"])
def test_special_days_agree_with_the_cron_library(days):
    """It walks, and shares nothing with the tables. The years hold 2100, which is not leap."""
    start, end = datetime(2090, 1, 1, 13, tzinfo=UTC), datetime(2105, 1, 1, tzinfo=UTC)
    expected = list(takewhile(lambda slot: slot <= end, CronSim(f"0 12 {days}", start)))
    assert_slots(schedule(cron=f"0 12 {days}"), start, end, expected, days)


def test_a_slot_says_where_it_was_moved_from():
    moving = schedule(cron="0 9 * * MON,TUE", **{"except": ["2027-01-04/2027-01-05"]} | PREVIOUS)
    assert moving.moved_from(at("2027-01-01T09:00Z")) == [date(2027, 1, 4), date(2027, 1, 5)]
    assert moving.moved_from(at("2027-01-11T09:00Z")) == []

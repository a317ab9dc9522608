"""What the offline commands say of calendars, and of triggers that mislead."""

import json
from pathlib import Path

import pytest

from ontick.api.task import ScheduledTask
from ontick.views.facts import declared
from tests.cli.manifests import stream, task

MONTH_END = Path(__file__).parents[2] / "examples/month-end.yaml"
BERLIN = {"timeZone": "Europe/Berlin"}


def findings(invoke, manifest, exits=0):
    return json.loads(
        invoke("validate", "-f-", "-ojson", stdin=stream(manifest), exits=exits).stdout
    )


@pytest.mark.parametrize(
    ("trigger", "field", "cure"),
    [
        ({"cron": "* */6 * * *"}, "cron", 'for once, write "0 */6"'),
        ({"cron": "0 8 * * 1/2"}, "cron", "set spec.trigger.weekInterval"),
        ({"cron": "0 8 */14 * *"}, "cron", "set spec.trigger.weekInterval"),
        ({"every": "14d"} | BERLIN, "every", "use cron, with weekInterval: 2"),
        ({"every": "24h"} | BERLIN, "every", "to keep the time, use cron"),
        ({"cron": "0 18 LW * *", "except": ["* * 31 12 *"]}, "except", "set onExcept"),
    ],
)
def test_a_misleading_trigger_gets_a_warning_with_the_cure(invoke, trigger, field, cure):
    [finding] = findings(invoke, task(trigger=trigger))
    assert (finding["severity"], finding["field"]) == ("warning", f"spec.trigger.{field}")
    assert cure in finding["message"]


@pytest.mark.parametrize(
    "trigger",
    [
        {"cron": "* 9-17 * * SAT-SUN"},
        {"cron": "0-59 */6 * * *"},
        {"every": "14d", "timeZone": "Asia/Tokyo"},
        {"every": "6h"} | BERLIN,
        {"cron": "0 18 * * *", "except": ["* * 31 12 *"]},
        {"cron": "0 18 LW * *", "except": ["* * 25 12 *"]},
        {"cron": "0 18 LW * *", "except": ["* * 31 12 *"], "onExcept": "Skip"},
    ],
)
def test_a_trigger_that_means_what_it_says_gets_no_warning(invoke, trigger):
    assert findings(invoke, task(trigger=trigger)) == []


@pytest.mark.parametrize(
    ("trigger", "limit", "gap"),
    [
        ({"cron": "0 9 * * MON-FRI"}, "26h", "3d"),
        ({"cron": "0 9 * * MON-FRI"}, "74h", None),
        ({"cron": "0 9 * * *", "except": ["* * * * SAT,SUN"]}, "26h", None),
        ({"cron": "0 9 * * *"}, "24h", "1d"),
        ({"cron": "0 9 * * *"} | BERLIN, "24h30m", "1d1h"),
        ({"cron": "*/5 9-17 * * *"}, "10m", "15h5m"),
        ({"cron": "0 0 29 2 *"}, "400d", "1461d"),
        ({"every": "1s"}, "1m", None),
        ({"every": "2h"}, "1h", "2h"),
        ({"afterEachRun": "2h"}, "1h", "2h"),
        ({"onceAfter": "1m"}, "1h", None),
    ],
)
def test_success_within_gets_a_warning_if_a_healthy_task_would_miss_it(invoke, trigger, limit, gap):
    found = findings(invoke, task(trigger=trigger, expect={"successWithin": limit}))
    assert [each["field"] for each in found] == ["spec.expect.successWithin"] * bool(gap)
    assert all(f"a gap of {gap} " in each["message"] for each in found)


@pytest.mark.parametrize(
    ("spec", "hint"),
    [
        ({"trigger": {"cron": "H H * * *"}}, "spec.trigger.jitter"),
        ({"volumes": []}, "spec.jobTemplate.spec.template.spec.volumes"),
        ({"trigger": {"cron": "@daily", "weekInterval": 2}}, "weekInterval needs notBefore"),
        ({"trigger": {"every": "1d", "onExcept": "NextWeekday"}}, "remove it, or use cron"),
        (
            {"trigger": {"every": "1d", "except": ["2027-06-05T03:00/2027-06-05T01:00"]}},
            "put the earlier time first",
        ),
    ],
)
def test_an_error_points_to_the_cure(invoke, spec, hint):
    [finding] = findings(invoke, task(**spec), exits=1)
    assert hint in finding["message"]


def test_next_points_out_a_moved_slot(invoke):
    shown = invoke("next", "-f", MONTH_END, "--after", "2027-05-01", "--count", "2").stdout
    _, may, june = shown.splitlines()
    assert "Fri 2027-05-28 18:00 BST" in may and may.endswith("moved from Mon 2027-05-31")
    assert "Wed 2027-06-30 18:00 BST" in june and "moved" not in june


def test_the_words_say_the_whole_calendar(invoke):
    trigger = {"cron": "0 9 * * MON", "weekInterval": 2, "notBefore": "2027-01-04"} | BERLIN
    trigger["except"] = ["2027-05-24", "2027-06-05T01:00/2027-06-05T03:00"]
    trigger["onExcept"] = "NextWeekday"
    assert invoke("next", "-f-", stdin=stream(task(trigger=trigger))).stdout.splitlines()[0] == (
        "task: at 09:00 on Monday, one week in 2 counted from 2027-01-04, except 2027-05-24, "
        "2027-06-05T01:00 until 2027-06-05T03:00; those slots move to the next weekday "
        "(Europe/Berlin)"
    )


def test_describe_lists_every_exception():
    days = [f"2027-12-{day}" for day in range(20, 30)]
    metadata = {"name": "a", "namespace": "b", "uid": "c", "resourceVersion": "1", "generation": 1}
    metadata["creationTimestamp"] = "2027-01-01T00:00:00Z"
    stored = task(trigger={"every": "1h", "except": days}) | {"metadata": metadata}
    assert dict(declared(ScheduledTask.model_validate(stored)))["Except"] == ", ".join(days)

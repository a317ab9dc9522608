"""`ontick timeline -f`."""

import json
import resource
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from ontick.api.spec import TaskSpec
from ontick.views.timeline import Entry, coming_starts
from tests.cli.manifests import stream, task

EVENING = ("timeline", "-f", "-", "--after", "2027-01-01T22:00:00Z", "--for", "4h")
NEW_YEAR = datetime(2027, 1, 1, tzinfo=UTC)
MIDNIGHT = {"cron": "0 0 * * *"}


def test_the_pile_up_is_drawn_and_named(offline):
    fleet = [
        task("a", trigger=MIDNIGHT),
        task("b", trigger=MIDNIGHT),
        task("c", trigger={"every": "1h"}),
    ]
    assert offline(*EVENING, stdin=stream(*fleet)).stdout == (
        "Tasks that start in the same minute, for 4h from Fri 2027-01-01 22:00 UTC\n"
        "\n"
        "3 ┤                        █\n"
        "2 ┤                        █\n"
        "1 ┤            █           █           █           █\n"
        "0 └┬───────────┬───────────┬───────────┬───────────┬\n"
        "   22:00       23:00       00:00       01:00       02:00\n"
        "\n"
        "BUSIEST     TASKS   NAMES\n"
        "Sat 00:00   3       a, b, c\n"
    )


def test_jitter_spreads_the_crowd_and_suspended_tasks_are_left_out(invoke):
    fleet = [task(f"t{n}", trigger=MIDNIGHT | {"jitter": "1h"}) for n in range(20)]
    fleet.append(task("paused", trigger=MIDNIGHT, suspend=True))
    minutes = json.loads(invoke(*EVENING, "-ojson", stdin=stream(*fleet)).stdout)
    assert sum(len(minute["tasks"]) for minute in minutes) == 20
    assert len(minutes) > 10
    assert all(minute["time"].startswith("2027-01-02T00:") for minute in minutes)


def test_a_task_counts_once_in_a_minute(invoke):
    minutes = invoke(*EVENING, "-ojson", stdin=stream(task(trigger={"every": "1s"}))).stdout
    assert [minute["tasks"] for minute in json.loads(minutes)] == [["task"]] * 241


def test_an_empty_timeline_says_so(invoke):
    assert invoke(*EVENING, stdin=stream(task())).stdout == "Of 1 task, none starts within 4h.\n"
    assert invoke(*EVENING, "-ojson", stdin=stream(task())).stdout == "[]\n"


def test_yaml_says_what_json_does(invoke):
    fleet = stream(task("a", trigger={"every": "1h"}), task("b", trigger=MIDNIGHT))
    as_json, as_yaml = (invoke(*EVENING, o, stdin=fleet).stdout for o in ("-ojson", "-oyaml"))
    assert json.dumps(yaml.safe_load(as_yaml), indent=2) + "\n" == as_json


def test_a_long_list_is_printed_without_holding_it_in_memory(offline):
    fleet = stream(*(task(f"{'t' * 240}{n}", trigger={"every": "1m"}) for n in range(30)))
    words = ("timeline", "-f-", "--for=10d", "-ojson")  # It prints 110 MB.
    process = offline.start(*words, stdout=subprocess.DEVNULL)
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (200 * 2**20,) * 2)
    offline.finish(process, stdin=fleet)


def test_a_month_of_a_large_busy_fleet_is_worked_out_once():
    spec, start = TaskSpec.model_validate({"image": "a", "trigger": {"every": "1s"}}), NEW_YEAR
    fleet = [Entry("team", f"t{n}", spec, start) for n in range(10_000)]
    starts = coming_starts(fleet, start, start + timedelta(days=31))
    [crowd] = set(starts.values())
    assert (len(starts), crowd.size) == (31 * 1440 + 1, 10_000)


@pytest.mark.parametrize(("jitter", "output"), [("1d", "-owide"), ("0s", "-ojson")])
def test_too_many_starts_are_refused_with_the_limit(invoke, jitter, output):
    fleet = stream(*(task(f"t{n}", trigger={"every": "1s", "jitter": jitter}) for n in range(120)))
    refusal = invoke("timeline", "-f-", "--for", "31d", output, stdin=fleet, exits=1).stderr
    assert "more than 5,000,000 starts; use a shorter --for" in refusal

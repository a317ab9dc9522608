"""Runs with values other than the defaults."""

import json
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from devtools.cluster.stand_in.environment import expand
from ontick.api import limits
from ontick.api.spec import TaskSpec
from ontick.api.status import TaskStatus
from ontick.core.reports import Notice
from tests.unit.world import World

HOURLY = {"cron": "0 * * * *"}
CUSTOMER = {"name": "CUSTOMER", "pattern": "[a-z0-9-]*"}
MODE = {"name": "MODE", "default": "full", "choices": ["full", "quick"]}
TEXT = {"name": "TEXT", "pattern": "(?s).*"}
MORE = {"name": "MORE", "pattern": "(?s).*"}


def report(**spec):
    return World(**{"trigger": HOURLY, "parameters": [CUSTOMER, MODE, TEXT, MORE]} | spec)


def own(world):
    return [world.variables()[name] for name in ("CUSTOMER", "MODE")]


def key(world):
    return world.variables()["ONTICK_IDEMPOTENCY_KEY"]


def test_a_scheduled_run_gets_the_defaults():
    world = report()
    world.run_until("10:00")
    assert own(world) == ["", "full"]
    assert not world.status.active[0].partial


def test_values_and_key_last_through_a_retry_a_replay_and_the_removal_of_the_parameter():
    world = report(trigger=None, retry={"maxAttempts": 2, "delay": "0s"})
    world.request("run CUSTOMER=acme MODE=full")
    first = key(world)
    world.finish(1)
    assert (len(world.manifests), own(world), key(world)) == (2, ["acme", "full"], first)
    world.finish(1)
    assert world.status.dead_letters[0].parameters == {"CUSTOMER": "acme"}
    world.edit(parameters=[MODE])
    world.request("replay 1")
    assert (len(world.manifests), own(world), key(world)) == (3, ["acme", "full"], first)


def test_a_backfill_with_other_values_has_its_own_key_and_is_no_success_of_its_slot():
    world, keys, slots = report(suspend=True), [], []
    for values in ("CUSTOMER=a MODE=quick", "MODE=quick CUSTOMER=a", "CUSTOMER=b", "MODE=full"):
        world.request(f"backfill 2027-01-06T05:00 2027-01-06T05:00 {values}")
        keys.append(key(world))
        world.finish()
        slots.append(world.status.last_successful_slot)
    assert keys[0] == keys[1] != keys[2]
    assert keys[3] == "team/task/2027-01-06T05:00:00Z"
    assert keys[0].startswith(keys[3] + "/")
    assert slots == [None, None, None, world.time("2027-01-06T05:00:00Z")]


@pytest.mark.parametrize("request_", ["run", "backfill 2027-01-06T05:00 2027-01-06T05:00"])
def test_a_partial_run_is_still_partial_after_the_status_is_lost(request_):
    world = report()
    world.request(f"{request_} CUSTOMER=acme")
    world.start()
    world.task.status = TaskStatus()
    world.settle()
    world.finish()
    assert [run.parameters for run in world.status.history] == [{"CUSTOMER": "acme"}]
    assert (world.status.last_successful_slot, world.status.last_schedule_time) == (None, None)


@pytest.mark.parametrize(
    ("values", "reason", "words"),
    [
        ("REGION=eu", "InvalidParameter", 'no parameter "REGION"; use CUSTOMER, MODE'),
        ("ONTICK_TASK=other", "InvalidParameter", "no parameter"),
        ("MODE=slow", "InvalidParameter", "choose one of full, quick"),
        ("MODE=", "InvalidParameter", "choose one of full, quick"),
        ("CUSTOMER=acme!", "InvalidParameter", "must match [a-z0-9-]*"),
        ("CUSTOMER='acme\n'", "InvalidParameter", "must match"),
        ("TEXT=a\0b", "InvalidParameter", "null byte"),
        (f"TEXT={'a' * 257}", "InvalidParameter", "longer than 256 characters"),
        (f"TEXT={'a' * 256} MORE={'a' * 256}", "InvalidParameter", "more than 512 bytes"),
        (f"TEXT={'a' * 200_000}", "InvalidRequest", "at most 4096 characters"),
        ("TEXT='open", "InvalidRequest", "a quote is not closed"),
        ("TEXT=two words", "InvalidRequest", '"words" is not NAME=value'),
        ("TEXT=a TEXT=b", "InvalidRequest", "TEXT is given twice"),
    ],
    ids=lambda text: repr(text[:20]),
)
@pytest.mark.parametrize("request_", ["run", "backfill 2027-01-06 2027-01-06"])
def test_bad_values_are_refused_with_the_cause_and_nothing_runs(request_, values, reason, words):
    world = report()
    answer = world.request(f"{request_} {values}")
    assert (answer.state, answer.reason) == ("Refused", reason)
    assert words in answer.message
    assert (world.manifests, world.status.backfills, world.status.last_run_id) == ([], [], None)


def test_a_pattern_with_alternatives_must_match_the_whole_value():
    world = report(parameters=[{"name": "A", "pattern": "eu|us"}])
    states = [world.request(f"run A={value}").state for value in ("eu-x", "x-us", "us")]
    assert states == ["Refused", "Refused", "Accepted"]


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([*"$()'\"\\ \n\t\x1b#=é名\xa0", "$(MODE)", "$$"]), max_size=20))
def test_a_value_reaches_the_container_as_it_was_written(pieces):
    world, value = report(), "".join(pieces)
    assert world.request(shlex.join(["run", f"TEXT={value}"])).state == "Accepted"
    assert expand(world.variables()["TEXT"], {"MODE": "secret"}) == value


@pytest.mark.parametrize(
    ("parameter", "field"),
    [
        ({"pattern": "a)|(b"}, "pattern"),
        ({"pattern": r"(a)\1"}, "pattern"),
        ({"pattern": r"\pL{200}"}, "pattern"),
        ({"pattern": r"(?i)\pL"}, "pattern"),
        ({"pattern": "[a-z]+", "default": "A"}, "default"),
    ],
)
def test_a_parameter_that_cannot_work_stalls_the_task_and_takes_no_value(parameter, field):
    world = report(parameters=[MODE, {"name": "A"} | parameter])
    stalled = world.status.condition("Stalled")
    assert stalled.reason == "InvalidParameter"
    assert stalled.message.startswith(f"spec.parameters[1].{field}: ")
    assert world.request("run A=1").reason == "InvalidParameter"


@pytest.mark.parametrize(
    "parameter",
    [{"name": "ONTICK_X", "pattern": "a"}, {"name": "A"}, MODE | {"default": "slow"}],
)
def test_the_schema_refuses_a_reserved_name_an_open_value_and_a_default_outside_the_choices(
    parameter,
):
    with pytest.raises(ValidationError):
        TaskSpec.model_validate({"image": "work", "parameters": [parameter]})


def test_a_variable_of_the_template_gives_way_to_a_parameter_with_a_warning():
    world = report(env=[{"name": "MODE", "value": "mine"}])
    (warning,) = (each for each in world.did(Notice) if each.reason == "TemplateOverridden")
    assert warning.message.startswith("spec.parameters[1].name: ")
    world.request("run")
    assert world.variables()["MODE"] == "full"


@pytest.mark.parametrize(
    ("template", "scheduled"),
    [
        ({"env": [{"name": "TEXT", "value": "true"}]}, "true"),
        ({"envFrom": [{"configMapRef": {"name": "settings"}}]}, None),
        ({"envFrom": [{"configMapRef": {"name": "settings"}, "prefix": "DB_"}]}, ""),
    ],
)
def test_a_parameter_without_a_default_leaves_the_templates_own_value(template, scheduled):
    world = report(**template)
    world.run_until("10:00")
    assert world.variables().get("TEXT") == scheduled
    assert "TemplateOverridden" not in {each.reason for each in world.did(Notice)}
    world.finish(0)
    world.request("run TEXT=")
    assert world.variables()["TEXT"] == ""
    assert world.status.active[0].partial == (scheduled != "")


def test_one_decision_matches_only_a_few_long_values_and_the_next_carries_on():
    world = report(parameters=[{"name": "A", "pattern": "(a*)*b"}])
    for number in range(limits.MAX_REQUESTS):
        world.task.metadata.annotations[f"request.ontick.dev/r{number}"] = f"run A={'a' * 256}"
    decision = world.decide()
    assert len(decision.status.requests) == 4
    assert (decision.check_at - world.now).total_seconds() < 0.01
    world.settle()
    assert [answer.reason for answer in world.status.requests] == ["InvalidParameter"] * 32


def test_what_requests_add_to_a_full_status_stays_within_a_quarter_of_what_etcd_stores():
    world = report()
    about = {"requested-by.ontick.dev/t": "<" * 9999, "reason.ontick.dev/t": "名" * 9999}
    world.task.metadata.annotations |= about
    world.request(f"run TEXT={'a' * 256} MORE={'a' * 248}", token="t")
    (run,) = world.status.active
    added = {name: run.to_json()[name] for name in ("parameters", "requestedBy", "note")}
    stored = json.dumps(added, ensure_ascii=False).replace("<", r"\u003c").encode()
    most_runs = limits.MAX_CONCURRENT + limits.MAX_WAITING_RUNS + 2 * limits.MAX_KEPT_RUNS
    assert len(stored) * most_runs < 1536 * 1024 / 4

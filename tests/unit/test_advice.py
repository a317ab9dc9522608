"""Each command that `describe` recommends works, and it shows what a request could not do."""

import pytest

from ontick.views.advice import helpful_commands
from ontick.views.facts import progress
from tests.tasks import container, template
from tests.unit.world import World

HOURLY = {"cron": "0 * * * *"}
ONCE = {"maxAttempts": 1}


def advice(world, jobs_with_logs=None):
    """Each command's name, with its words after the task's name."""
    commands = (text.split() for text, _ in helpful_commands(world.task, world.now, jobs_with_logs))
    return {words[1]: " ".join(words[3:]) for words in commands}


def missed_a_slot(trigger):
    world = World(trigger=trigger, maxLateness="1m")
    world.restart_at("10:30")
    assert world.status.counts.missed == 1
    return world


def test_the_backfill_of_a_missed_slot_is_recommended_and_accepted():
    world = missed_a_slot(HOURLY)
    assert world.request(f"backfill {advice(world)['backfill']}").state == "Accepted"


@pytest.mark.parametrize(
    "edit", [{"trigger": {"cron": "5 * * * *"}}, {"trigger": None}, {"cancel": True}]
)
def test_no_backfill_is_recommended_after_an_edit_that_would_have_it_refused(edit):
    world = missed_a_slot(HOURLY)
    world.edit(**edit)
    assert "backfill" not in advice(world)


def test_no_backfill_is_recommended_for_a_fixed_pause():
    assert advice(missed_a_slot({"afterEachRun": "1h", "initialDelay": "1m"})) == {}


def test_logs_are_recommended_only_while_they_exist_and_a_replay_only_while_it_may_start():
    world = World(retry=ONCE)
    world.request("run")
    world.finish(1)
    assert {"logs", "replay", "dismiss"} <= advice(world, {world.job.name}).keys()
    assert "logs" not in advice(world, set())
    assert "logs" in advice(world)
    world.edit(
        image=None, **template(container("main", "true"), job={"ttlSecondsAfterFinished": 0})
    )
    assert "logs" not in advice(world)
    world.edit(cancel=True)
    assert advice(world).keys() == {"edit", "dismiss"}


def test_a_timed_suspension_and_a_skip_each_come_with_their_way_out():
    world = World(trigger=HOURLY)
    world.request("suspend 1h")
    world.request("skip")
    assert advice(world) == {"resume": "", "cancel": "skip"}


def test_a_new_value_under_an_old_token_is_shown_as_ignored():
    world = World(trigger=HOURLY)
    world.request("skip", token="t")
    world.request("run", token="t")
    said = dict(progress(world.task, world.now))["Request"]
    assert said == "t (run) is ignored: that token asked for (skip); use a new token"

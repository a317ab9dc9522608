"""Timed suspension, resuming and skipping, and who asked for them."""

from datetime import timedelta

import pytest

from ontick.api.limits import MAX_PAUSES
from ontick.core.reports import Notice
from ontick.views.timeline import Entry, coming_starts
from tests.unit.world import World

HOURLY = {"cron": "0 * * * *"}


def ask_as(world, user, value, reason=None):
    annotations = world.task.metadata.annotations
    token = f"{user}-{len(annotations)}"
    annotations[f"requested-by.ontick.dev/{token}"] = user
    annotations |= {f"reason.ontick.dev/{token}": reason} if reason else {}
    return world.request(value, token)


def events(world, *reasons):
    return [(each.reason, each.detail) for each in world.did(Notice) if each.reason in reasons]


def skipped(world):
    last = world.status.last_skipped
    return last.reason, f"{last.scheduled_time:%H:%M}", world.status.counts.skipped


@pytest.mark.parametrize("end", ["2h30s", "2027-01-07T12:00Z", "'2027-01-07 13:00'"])
def test_a_suspension_ends_by_itself_and_a_slot_at_its_very_end_runs(end):
    world = World(trigger=HOURLY | {"timeZone": "Europe/Berlin"})
    ask_as(world, "alice", f"suspend {end}", "upgrade")
    status = world.status
    assert (status.phase, status.waiting_reason) == ("Suspended", "Suspended")
    assert status.suspended_until == world.time("12:00")
    assert (status.suspension.requested_by, status.suspension.note) == ("alice", "upgrade")
    world.run_until("12:00")
    assert (world.started, skipped(world)) == (["13:00"], ("Suspended", "11:00", 2))
    assert (world.status.suspended_until, world.status.suspension) == (None, None)
    expected = [("Suspended", "by alice: upgrade"), ("Resumed", None)]
    assert events(world, "Suspended", "Resumed") == expected


def test_a_suspension_ends_on_time_even_if_no_operator_runs_then():
    world = World(trigger=HOURLY)
    world.request("suspend 1h")
    world.restart_at("11:20")
    assert (world.started, skipped(world)) == (["11:00"], ("Suspended", "10:00", 1))


def test_catch_up_all_runs_the_slots_of_a_timed_suspension():
    world = World(trigger=HOURLY, catchUp="All", concurrencyPolicy="Allow")
    world.request("suspend 90m")
    world.run_until("11:29")
    assert world.started == []
    world.run_until("11:30")
    assert (world.started, world.status.counts.skipped) == (["10:00", "11:00"], 0)


def test_a_suspension_stops_a_slot_that_is_due_in_the_same_decision_but_not_a_request():
    world = World(trigger=HOURLY)
    world.operator_up = False
    world.request("suspend 1h")
    world.request("run")
    world.restart_at("10:00:05")
    assert [run.origin for run in world.status.active] == ["Request"]


def test_resume_ends_a_suspension_early_and_the_next_slot_is_staged_again():
    world = World(trigger=HOURLY, prepareAhead="1m")
    assert world.status.active[0].state == "Staged"
    world.request("suspend 1d")
    assert (world.status.active, world.jobs) == ([], {})
    ask_as(world, "bob", "resume", "done")
    assert world.status.active[0].state == "Staged"
    assert events(world, "Resumed") == [("Resumed", "by bob: done")]


def test_resume_counts_the_slots_of_the_suspension_and_runs_none_of_them():
    world = World(trigger=HOURLY)
    world.request("suspend 1d")
    world.run_until("11:30")
    world.request("resume")
    assert (world.started, skipped(world)) == ([], ("Suspended", "11:00", 2))
    assert world.status.next_run_time == world.time("12:00")


def pauses(world):
    return [(each.name, f"{each.until:%H:%M}") for each in world.status.pauses or ()]


@pytest.mark.parametrize(("first", "second"), [("alice", "bob"), ("alice", ""), ("", "")])
def test_a_short_pause_does_not_end_a_long_one(first, second):
    world = World(trigger=HOURLY)
    ask_as(world, first, "suspend 3h30s", "wrong rows")
    answer = ask_as(world, second, "suspend 30s")
    assert pauses(world) == [(first or None, "13:00"), (second or None, "10:00")]
    assert "stays suspended" in answer.message
    world.run_until("12:59")
    assert (world.started, pauses(world)) == ([], [(first or None, "13:00")])
    assert world.status.suspension.note == "wrong rows"
    world.run_until("13:00")
    assert (world.started, world.status.pauses) == (["13:00"], None)
    assert [reason for reason, _ in events(world, "Suspended", "Resumed")] == [
        *["Suspended"] * 2,
        "Resumed",
    ]


def test_a_pause_replaces_the_one_of_its_name_and_the_answer_says_so():
    world = World(trigger=HOURLY)
    ask_as(world, "alice", "suspend 3h30s upgrade")
    answer = ask_as(world, "bob", "suspend 1h30s upgrade")
    assert (pauses(world), world.status.pauses[0].requested_by) == ([("upgrade", "11:00")], "bob")
    assert 'replaces the pause "upgrade" until 2027-01-07T13:00:00Z' in answer.message


def test_resume_with_a_name_ends_only_that_pause_and_a_bare_one_names_each():
    world = World(trigger=HOURLY)
    for user in ("alice", "bob", "carol"):
        ask_as(world, user, "suspend 3h30s")
    assert ask_as(world, "dave", "resume dave").reason == "NotSuspended"
    ask_as(world, "bob", "resume bob")
    world.run_until("10:30")
    assert (world.started, pauses(world)) == ([], [("alice", "13:00"), ("carol", "13:00")])
    answer = world.request("resume")
    assert '"alice"' in answer.message
    assert '"carol"' in answer.message
    assert (world.status.phase, world.status.suspended_until) == ("Scheduled", None)


def test_unsetting_the_spec_with_a_named_resume_leaves_other_pauses():
    world = World(trigger=HOURLY, suspend=True)
    ask_as(world, "alice", "suspend 3h30s")
    world.operator_up = False
    world.edit(suspend=False)
    ask_as(world, "bob", "resume bob")
    world.restart_at("10:30")
    assert (world.status.requests[-1].state, pauses(world)) == ("Accepted", [("alice", "13:00")])


def test_a_full_list_refuses_a_new_name_but_not_a_known_one():
    world = World(trigger=HOURLY)
    for number in range(MAX_PAUSES):
        world.request(f"suspend 1h window-{number}")
    assert world.request("suspend 1h another").reason == "TooManyPauses"
    assert world.request("suspend 2h window-3").state == "Accepted"
    assert len(world.status.pauses) == MAX_PAUSES


def test_a_script_that_keeps_extending_its_pause_does_not_fill_the_list():
    world = World(trigger=HOURLY)
    for _ in range(MAX_PAUSES + 1):
        assert world.request("suspend 1h").state == "Accepted"
        world.run_for("1m")
    assert pauses(world) == [(None, "11:15")]


def test_a_suspension_that_an_earlier_release_stored_becomes_a_pause():
    world = World(trigger=HOURLY)
    ask_as(world, "alice", "suspend 3h30s", "wrong rows")
    world.status.pauses, world.reports = None, []
    world.restart_at("10:00")
    assert (pauses(world), events(world, "Suspended")) == ([("alice", "13:00")], [])
    assert world.status.pauses[0].note == "wrong rows"


def test_the_spec_outlasts_a_timed_suspension_and_keeps_its_own_requester():
    world = World(trigger=HOURLY)
    world.operator_up = False
    world.edit(suspend=True)
    ask_as(world, "alice", "suspend", "broken")
    world.restart_at("09:59:40")
    ask_as(world, "bob", "suspend 30m")
    world.run_until("11:30")
    assert (world.status.phase, world.status.spec_suspension.requested_by) == ("Suspended", "alice")
    assert world.request("resume").reason == "NotSuspended"
    world.edit(suspend=False)
    assert (world.started, world.status.spec_suspension) == ([], None)
    assert events(world, "Suspended", "Resumed") == [
        ("Suspended", "by alice: broken"),
        ("Suspended", "by bob"),
        ("Resumed", None),
    ]


def test_the_end_of_a_timed_suspension_frees_no_slot_that_the_spec_held_back():
    world = World(trigger=HOURLY, suspend=True)
    world.request("suspend 30m")
    world.operator_up = False
    world.edit(suspend=False)
    world.restart_at("11:20")
    assert (world.started, skipped(world)) == ([], ("Suspended", "11:00", 2))


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("suspend 2027-01-07T09:00Z", "InvalidTime"),
        ("suspend 0s", "InvalidTime"),
        ("suspend 2027-02-30", "InvalidTime"),
        ("suspend 9999-01-01", "InvalidTime"),
        ("suspend tomorrow", "InvalidTime"),
        ("suspend", "InvalidRequest"),
        ("suspend 2 h", "InvalidTime"),
        ("suspend 1h 30m", "InvalidRequest"),
        ("suspend 2027-03-01 09:00", "InvalidRequest"),
        ("suspend 1h ''", "InvalidRequest"),
        (f"suspend 1h {'n' * 257}", "InvalidRequest"),
        ("resume ''", "InvalidRequest"),
        ("resume upgrade", "NotSuspended"),
        ("resume", "NotSuspended"),
        ("cancel skip", "NoSlots"),
    ],
)
def test_a_refused_request_leaves_the_schedule_alone(value, reason):
    world = World(trigger=HOURLY)
    assert world.request(value).reason == reason
    world.run_until("10:00")
    assert world.started == ["10:00"]


def test_a_task_with_a_wrong_zone_can_be_suspended_except_by_a_local_time():
    world = World(trigger=HOURLY | {"timeZone": "Europe/Berln"})
    values = ("skip", "suspend 2027-01-08T10:00", "suspend 2027-01-08T10:00+01:00", "suspend 1h")
    reasons = [world.request(value).reason for value in values]
    assert reasons == ["InvalidTrigger", "InvalidTrigger", None, None]


@pytest.mark.parametrize("spec", [{}, {"prepareAhead": "1m"}, {"catchUp": "All"}])
def test_skip_costs_one_slot_however_often_it_is_asked(spec):
    world = World(trigger=HOURLY, **spec)
    ask_as(world, "alice", "skip", "no\ninput")
    assert world.request("skip").state == "Accepted"
    assert world.jobs == {}
    world.run_until("10:30")
    assert (world.jobs, skipped(world)) == ({}, ("Requested", "10:00", 1))
    assert world.status.last_skipped.message.endswith("(by alice: no input)")
    assert events(world, "Skipped") == [("Skipped", "by alice: no\ninput")]
    world.run_until("11:00")
    assert (world.status.active[0].state, world.started[-1]) == ("Running", "11:00")


def test_a_skipped_slot_replaces_nothing():
    world = World(trigger=HOURLY, concurrencyPolicy="Replace")
    world.run_until("10:00")
    world.start()
    world.request("skip")
    world.run_until("11:01")
    assert (world.status.active[0].state, skipped(world)) == ("Running", ("Requested", "11:00", 1))


@pytest.mark.parametrize(("asked_first", "started"), [(True, ["12:00"]), (False, [])])
def test_after_an_outage_skip_means_the_slot_that_was_next_when_it_was_accepted(
    asked_first, started
):
    world = World(trigger=HOURLY)
    world.operator_up = asked_first
    world.request("skip")
    world.restart_at("12:20")
    counts = world.status.counts
    assert (world.started, counts.skipped, world.status.skip) == (started, 1, None)


@pytest.mark.parametrize(("asked_at", "started"), [("09:59:40", ["11:00"]), ("10:10", [])])
def test_a_suspension_uses_up_a_skip_only_if_it_covers_the_skipped_slot(asked_at, started):
    world = World(trigger=HOURLY)
    world.request("suspend 30m")
    world.run_until(asked_at)
    world.request("skip")
    world.run_until("11:00")
    assert (world.started, world.status.skip) == (started, None)


def test_a_skip_and_the_cancelling_of_the_staged_run_cost_one_slot_together():
    world = World(trigger=HOURLY, prepareAhead="1m")
    world.request("cancel 1")
    world.request("skip")
    world.run_until("11:00")
    assert [run.state for run in world.status.runs()] == ["Running", "Cancelled"]


def test_a_skip_can_be_taken_back():
    world = World(trigger=HOURLY)
    world.request("skip")
    world.request("cancel skip")
    world.run_until("10:00")
    assert world.started == ["10:00"]


def test_skip_waits_for_a_slot_that_counts_from_the_end_of_a_run():
    world = World(trigger={"afterEachRun": "10m"})
    world.request("skip")
    world.finish()
    world.run_until("10:20")
    assert (world.started, skipped(world)) == (["09:59", "10:19"], ("Requested", "10:09", 1))


@pytest.mark.parametrize("trigger", [None, {"at": "2020-01-01"}])
def test_skip_is_refused_when_no_slot_is_coming(trigger):
    assert World(trigger=trigger).request("skip").reason == "NoSlots"


def test_the_timeline_shows_the_starts_that_then_happen():
    world = World(
        trigger=HOURLY | {"jitter": "20m"}, concurrencyPolicy="Allow", pendingTimeout="1d"
    )
    world.request("suspend 90m")
    world.run_until("11:25")
    world.request("skip")
    end = world.now + timedelta(hours=3)
    foreseen = list(coming_starts([Entry.of(world.task)], world.time("10:00"), end))
    world.run_for("3h")
    assert world.started == ["13:00", "14:00"]
    assert foreseen == sorted(run.start_time.replace(second=0) for run in world.status.runs())


def test_who_and_why_reach_the_answer_the_run_and_the_event_but_not_the_log():
    world = World(trigger=HOURLY, suspend=True, retry={"maxAttempts": 1})
    answer = ask_as(world, "alice", "backfill 2027-01-06T05:00 2027-01-06T05:00", "late input")
    for each in (answer, world.status.active[0]):
        assert (each.requested_by, each.note) == ("alice", "late input")
    (event,) = (each for each in world.did(Notice) if each.reason == "RequestAccepted")
    assert event.detail.endswith("by alice: late input")
    assert "late input" not in event.message
    world.finish(1)
    assert (world.status.dead_letter_count, world.status.last_run_time) == (1, world.now)
    ask_as(world, "bob", "replay 1")
    assert (world.status.active[0].requested_by, world.status.active[0].note) == ("bob", None)

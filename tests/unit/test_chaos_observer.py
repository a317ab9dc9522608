"""Each check of the chaos run passes a sound history, and fails one that breaks its rule."""

import math
from collections import Counter
from dataclasses import replace

import pytest

from devtools.chaos.crowds import Outcome, Outcomes
from devtools.chaos.delays import Effect, measure_delays
from devtools.chaos.faults import Record
from devtools.chaos.invariants import Finding, Kind
from devtools.chaos.plan import FULL
from devtools.chaos.report import Report, Totals
from tests.unit.chaos_stories import Story, Task, instant


@pytest.fixture
def story():
    return Story()


@pytest.fixture
def task(story):
    return Task(story)


def test_a_sound_history_passes_and_is_counted(story, task):
    task.run(10)
    task.pass_over(30, skipped=1, missed=1)
    task.claim(40).start().pod("Failed").retry("Error").start().finish()
    task.stage(50).start(gated=True).claim().pod("Running").finish()
    task.edit(suspend=True)
    task.ask("now", "Accepted")
    task.run(53, request="now")

    assert story.verdict(until=59) == {}
    assert Totals.of(story.history) == Totals(
        slots=5, run=3, skipped=1, missed=1, requests=1, jobs=5
    )


def test_slots_that_are_neither_run_nor_counted_are_lost(story, task):
    task.run(10)
    task.run(40)
    assert story.verdict() == {Kind.LOST: 2}


def test_the_slots_of_a_task_that_stops_being_scheduled_are_lost(story, task):
    task.run(10)
    assert story.verdict(until=30) == {Kind.LOST: 2}


def test_a_success_without_a_pod_is_lost(story, task):
    task.claim(10).record()
    assert story.verdict() == {Kind.LOST: 1}


def test_a_lost_slot_and_one_counted_twice_do_not_cancel_out(story, task):
    task.run(20)
    task.pass_over(30, missed=2)
    assert story.verdict() == {Kind.LOST: 1, Kind.DOUBLED: 1}


def test_two_runs_for_one_slot_are_doubled(story, task):
    task.claim(10).record("Failed", "NeverStarted")
    task.run(10)
    assert story.verdict() == {Kind.DOUBLED: 1}


def test_a_run_for_a_slot_from_before_the_task_is_doubled(story, task):
    task.run(0)
    assert set(story.verdict()) == {Kind.DOUBLED}


def test_two_jobs_for_one_attempt_are_doubled(story, task):
    task.run(10).start().pod("Failed")
    assert story.verdict() == {Kind.DOUBLED: 1}


def test_a_retry_of_work_that_succeeded_is_doubled(story, task):
    task.claim(10).start().pod("Succeeded").retry("Error").start().finish()
    assert story.verdict() == {Kind.DOUBLED: 1}


@pytest.mark.parametrize(
    ("policy", "reason", "verdict"),
    [
        ("Forbid", "Cancelled", {Kind.OVERLAP: 1}),
        ("Replace", "Replaced", {Kind.OVERLAP: 1}),
        ("Forbid", "Lost", {}),
        ("Allow", "Cancelled", {}),
    ],
)
def test_pods_overlap_only_under_allow_or_after_lost(story, policy, reason, verdict):
    task = Task(story, concurrencyPolicy=policy)
    first = task.claim(10).start().record("Cancelled", reason)
    task.run(20)
    first.pod("Failed")
    assert story.verdict() == verdict


@pytest.mark.parametrize("field", ["suspend", "cancel"])
def test_no_slot_is_claimed_after_a_suspend_or_cancel(story, task, field):
    task.edit(**{field: True})
    task.run(10)
    assert story.verdict() == {Kind.FORBIDDEN_CLAIM: 1}


@pytest.mark.parametrize(
    ("field", "verdict"), [("suspend", {}), ("cancel", {Kind.FORBIDDEN_CLAIM: 1})]
)
def test_a_retry_may_follow_a_suspend_but_not_a_cancel(story, task, field, verdict):
    run = task.claim(10).start().pod("Failed")
    task.edit(**{field: True})
    run.retry("Error").start().finish()
    assert story.verdict() == verdict


def test_changes_that_a_list_has_merged_are_not_taken_to_be_in_the_wrong_order(story, task):
    first = task.claim(10).start().record()
    second = task.stage(20)
    story.now = 20
    second.start()
    task.spec["suspend"] = True
    second.claim(after_gap=True)
    first.pod("Succeeded", after_gap=True)
    second.finish()
    assert story.verdict() == {}


@pytest.mark.parametrize(
    ("answer", "runs"), [(None, 0), ("Accepted", 0), ("Refused", 1), ("Accepted", 2)]
)
def test_a_request_gets_an_answer_and_as_many_runs_as_that_says(story, task, answer, runs):
    task.ask("now", answer)
    for _ in range(runs):
        task.claim(7, request="now").record("Cancelled", "Cancelled")
    assert story.verdict() == {Kind.REQUEST: 1}


@pytest.mark.parametrize(
    ("removed", "after_gap", "findings"), [(True, True, 0), (True, False, 1), (False, True, 1)]
)
def test_only_a_request_that_was_removed_unseen_needs_no_answer(
    story, task, removed, after_gap, findings
):
    task.ask("now", None)
    if removed:
        task.annotations.clear()
    task.write(after_gap=after_gap)
    assert story.verdict().total() == findings


def test_a_pod_must_get_the_value_that_was_asked_for(story, task):
    task.ask("now", "Accepted", "run PART=a")
    task.claim(7, request="now").start()
    assert story.verdict()[Kind.REQUEST] == 1


@pytest.mark.parametrize(("answer", "findings"), [("Accepted", 0), ("Refused", 1)])
def test_a_slot_is_skipped_on_request_only_after_an_accepted_one(story, task, answer, findings):
    task.ask("once", answer, "skip")
    task.status["lastSkipped"] = {"reason": "Requested", "scheduledTime": instant(10)}
    task.pass_over(10, skipped=1)
    assert story.verdict().total() == findings


def test_no_slot_may_be_claimed_in_a_timed_suspension(story, task):
    task.status["suspendedUntil"] = instant(60)
    task.run(10)
    assert story.verdict() == {Kind.FORBIDDEN_CLAIM: 1}


def test_a_run_and_its_pod_must_end(story, task):
    task.claim(10).start()
    assert story.verdict() == {Kind.UNFINISHED: 2}


def test_a_pool_takes_attempts_one_after_another_but_not_at_once(story):
    one, other = Task(story, "one", pool="db"), Task(story, "other", pool="db")
    one.run(10)
    other.run(10)
    assert story.verdict() == {}

    run = one.claim(20).start()
    other.run(20)
    run.finish()
    assert story.verdict() == {Kind.POOL: 1}


def test_a_pod_that_outlives_its_attempt_still_counts_in_the_pool(story):
    run = Task(story, "one", pool="db").claim(10).start().record("Cancelled", "Cancelled")
    Task(story, "other", pool="db").run(10)
    run.pod("Failed")
    assert story.verdict() == {Kind.POOL: 1}


def test_a_gate_that_is_lifted_before_the_slot_is_early(story, task):
    run = task.stage(10).start(gated=True).claim()
    story.now = 9.9
    run.pod("Running").finish()
    assert story.verdict() == {Kind.EARLY: 1}


def test_a_gate_that_is_lifted_before_the_claim_is_early(story, task):
    run = task.stage(10).start(gated=True)
    story.now = 10
    run.pod("Running").claim().finish()
    assert story.verdict() == {Kind.EARLY: 1}


def test_a_staged_pod_must_be_released_or_removed(story, task):
    run = task.stage(10).start(gated=True)
    assert story.verdict() == {Kind.GATED: 1}
    run.pod("Pending", gated=True, gone=True)
    assert story.verdict() == {}


@pytest.mark.parametrize(
    ("creator", "frozen", "kind"),
    [
        ("first", ["first"], Kind.WINDOW),
        ("first", [], Kind.DOUBLED),
        ("second", ["first", "second"], Kind.DOUBLED),
    ],
)
def test_only_a_frozen_and_deposed_leader_is_excused_a_second_job(
    story, task, creator, frozen, kind
):
    run = task.run(10)
    story.lead("second")
    run.start(creator).pod("Failed")
    assert story.verdict(frozen=frozen) == {kind: 1}


@pytest.mark.parametrize(("frozen", "kind"), [(["first"], Kind.WINDOW), ([], Kind.POOL)])
def test_only_a_frozen_leaders_late_claim_may_overfill_a_pool(story, frozen, kind):
    one, other = Task(story, "one", pool="db"), Task(story, "other", pool="db")
    story.now = 15
    story.lead("second")
    run = one.claim(10).start("second")
    other.claim(10, decided=10).start("second").finish()
    run.finish()
    assert story.verdict(frozen=frozen) == {kind: 1}


@pytest.mark.parametrize(("namespace", "verdict"), [("quiet", {Kind.MUTEX: 1}), ("other", {})])
def test_a_mutex_has_one_holder_in_its_namespace_until_its_pod_has_ended(story, namespace, verdict):
    one, other = Task(story, "one", mutex="db"), Task(story, "other", namespace, mutex="db")
    one.run(10)
    other.run(10)
    assert story.verdict() == {}

    run = one.claim(20).start().record("Cancelled", "Cancelled")
    other.run(20)
    run.pod("Failed")
    assert story.verdict() == verdict


@pytest.mark.parametrize(("outage", "kind"), [((0, 9), Kind.LOST), ((9, 11), Kind.UNSEEN)])
def test_only_an_outage_excuses_a_success_that_went_with_its_job(story, task, outage, kind):
    run = task.claim(10).start(ttlSecondsAfterFinished=0).pod("Succeeded")
    run.job("Complete", gone=True).record("Cancelled", "JobDeleted")
    assert story.verdict(outages=[outage]) == {kind: 1}


@pytest.mark.parametrize(
    ("spec", "outage", "kind"),
    [
        ({"ttlSecondsAfterFinished": 0}, (9, 11), Kind.UNSEEN),
        ({"ttlSecondsAfterFinished": 0}, (0, 9), Kind.DOUBLED),
        ({}, (9, 11), Kind.DOUBLED),
    ],
)
def test_only_a_janitor_in_an_outage_excuses_a_second_job(story, task, spec, outage, kind):
    run = task.claim(10).start(**spec).pod("Succeeded").job("Complete", gone=True)
    run.start(**spec).finish()
    assert story.verdict(outages=[outage]) == {kind: 1}


def test_a_task_whose_exceptions_cover_every_slot_owes_none(story):
    Task(story, trigger={"every": "10s", "except": ["* * * * *"]})
    assert story.verdict(until=100) == {}


def delays(story, until=0, outages=()):
    measured = measure_delays(story.history, "quiet", outages, until)
    return {effect: seconds for effect, seconds in measured.items() if seconds}


def test_each_kind_of_effect_is_timed_in_the_quiet_namespace_only(story, task):
    Task(story, "neighbour", "busy").claim(10)
    task.claim(10).at(10.5).start().at(12).job("Complete").at(15).finish()
    task.ask("now", "Accepted")
    run = task.claim(15, request="now").at(16).start().at(17)
    task.edit(cancel=True)
    run.at(17.25).listed["attempts"][-1]["stopTime"] = instant(17)
    task.write()
    run.at(19).record("Cancelled", "Cancelled")

    assert delays(story, until=19) == {
        Effect.LAUNCH: [0.5],
        Effect.OUTCOME: [3],
        Effect.REQUEST: [1],
        Effect.CANCELLATION: [0.25],
    }


def test_a_missed_slot_counts_until_the_next_launch_and_what_never_happens_counts_for_ever(
    story, task
):
    task.pass_over(10, missed=1)
    task.claim(20).start().job("Complete")
    task.ask("now", None)
    task.edit(cancel=True)

    assert delays(story, until=30) == {
        Effect.LAUNCH: [0, 10, math.inf],
        Effect.OUTCOME: [math.inf],
        Effect.REQUEST: [math.inf],
        Effect.CANCELLATION: [math.inf],
    }


@pytest.mark.parametrize(
    ("outage", "judged"), [((5, 9.9), True), ((5, 10), False), ((12, 20), False), ((13, 20), True)]
)
def test_a_delay_is_left_out_only_if_an_outage_overlaps_its_target(story, task, outage, judged):
    task.claim(10).at(18).start()
    assert delays(story, until=19, outages=[outage]) == ({Effect.LAUNCH: [8]} if judged else {})


GOOD = Report(
    plan=FULL,
    record=Record(
        injected=Counter(any=50), after_sigterm=[1.0], after_kill=[FULL.lease_seconds + 2]
    ),
    totals=Totals(slots=10_000, run=10_000, skipped=0, missed=0, requests=0, jobs=10_000),
    findings=[Finding(Kind.WINDOW, "a late Job"), Finding(Kind.UNSEEN, "a deleted Job")],
    neighbours={"Jobs deleted by a janitor": 1},
    delays={Effect.LAUNCH: [2.0] * 99 + [30]},
    breakdown=None,
)


@pytest.mark.parametrize(
    ("change", "failure"),
    [
        ({"findings": [Finding(Kind.LOST, "two slots", 2)]}, "2 lost"),
        ({"breakdown": "a replica exited"}, "a replica exited"),
        ({"totals": replace(GOOD.totals, slots=9_999)}, "fewer than 10,000 slots"),
        ({"record": replace(GOOD.record, injected=Counter(any=49))}, "fewer than 50 faults"),
        ({"record": replace(GOOD.record, after_sigterm=[0.2, 1.1])}, "after SIGTERM"),
        ({"record": replace(GOOD.record, after_kill=[FULL.lease_seconds + 2.1])}, "after kill -9"),
        ({"neighbours": {"Jobs deleted by a janitor": 0}}, "no Jobs deleted by a janitor"),
        ({"delays": {Effect.OUTCOME: [0.1] * 98 + [2.1] * 2}}, "outcomes in the quiet namespace"),
        ({"delays": {Effect.REQUEST: []}}, "no requests"),
    ],
)
def test_a_run_fails_on_any_missed_invariant_or_target(change, failure):
    assert list(GOOD.lines())[-1] == "PASSED"
    (reported,) = replace(GOOD, **change).failures()
    assert failure in reported


def test_slowness_does_not_fail_a_run_that_is_not_timed():
    slow = replace(GOOD.record, after_sigterm=[30], after_kill=[30])
    untimed = replace(GOOD, plan=replace(FULL, timed=False))
    assert replace(untimed, record=slow, delays={Effect.LAUNCH: [30]}).failures() == []


@pytest.mark.parametrize(
    ("slots_run", "counted", "verdict"),
    [
        ([10], 1, {}),
        ([10], 0, {Kind.LOST: 1}),
        ([10, 20], 1, {Kind.DOUBLED: 1}),
        ([10, 15], 1, {Kind.DOUBLED: 1}),
    ],
)
def test_every_advance_is_run_or_counted_by_a_follower(slots_run, counted, verdict):
    story = Story()
    follower, followed = Task(story, "after", trigger={"afterTask": "task"}), Task(story)
    for slot in (10, 20):
        followed.status["lastSuccessfulSlot"] = instant(slot)
        followed.run(slot)
    for slot in slots_run:
        follower.run(slot)
    follower.pass_over(20, missed=counted)
    assert story.verdict() == verdict


@pytest.mark.parametrize(
    ("first", "verdict"), [("Succeeded", {}), ("Cancelled", {Kind.DOUBLED: 1})]
)
def test_one_write_can_hold_two_advances_if_both_runs_succeeded(first, verdict):
    story = Story()
    follower = Task(story, "after", trigger={"afterTask": "task"})
    followed = Task(story, concurrencyPolicy="Allow")
    earlier, later = followed.claim(10).start(), followed.claim(20).start()
    earlier.pod("Succeeded").record(first)
    followed.status["lastSuccessfulSlot"] = instant(20)
    followed.status["advances"] = {"recent": [{"slot": instant(10)}, {"slot": instant(20)}]}
    later.finish()
    follower.run(20)
    follower.pass_over(20, missed=1)
    assert story.verdict() == verdict


@pytest.mark.parametrize(
    ("frozen", "stopped", "passes"),
    [
        ({"doubled": 1}, {}, True),
        ({"doubled": 2}, {}, False),
        ({}, {"failed": 1}, False),
        ({}, {"cut_off": 0}, False),
    ],
)
def test_a_freeze_may_double_one_job_of_a_crowd_and_a_stop_may_fail_none(frozen, stopped, passes):
    clean = Outcome(size=20, cut_off=20, failed=0, doubled=0)
    crowds = Outcomes(replace(clean, **frozen), replace(clean, **stopped))
    assert (not replace(GOOD, crowds=crowds).failures()) == passes

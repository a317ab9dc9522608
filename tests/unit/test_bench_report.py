"""The benchmark's statistics and verdicts."""

import pytest

from devtools.bench import results
from devtools.bench.report.figures import Unit, percentile, summary
from devtools.bench.report.markdown import render
from devtools.bench.report.rows import ROWS
from devtools.bench.report.verdicts import Reading, Target, verdict


def result(measured, scale=1.0):
    return results.Result(
        started="2027-03-01T09:00:00+00:00",
        seconds=60,
        scale=scale,
        operator_flags=[],
        beside=[],
        hardware="2 cores",
        versions="Kubernetes 1.34",
        revision="abc1234",
        measured=measured,
    )


def crowd(*, cronjob, staged, pods_ahead=1, settled=True):
    def turn(seconds):
        others = {"urgent": 1, "unrelated": 1}
        return {"settled": settled, "pods_ahead": pods_ahead, "pod": [seconds]} | others

    slow, quick = turn(cronjob), turn(staged)
    return {"cronjob": slow, "ontick": slow, "staged": quick, "direct": quick}


def cells(report, words):
    line = next(line for line in report.splitlines() if words in line)
    return [cell.strip() for cell in line.split("|")[2:-1]]


@pytest.mark.parametrize(
    ("size", "percent", "expected"),
    [(500, 99, 495), (1000, 99, 990), (100, 7, 7), (9, 99, 9), (1, 99, 1), (9, 0, 1)],
)
def test_a_percentile_is_the_sample_of_the_nearest_rank(size, percent, expected):
    assert percentile(range(size, 0, -1), percent) == expected


@pytest.mark.parametrize(
    ("values", "unit", "expected"),
    [
        ([0.0312], Unit.MILLISECONDS, "31.2 ms"),
        ([9, 1, 2], Unit.SECONDS, "2 s (1 to 9)"),
        ([1.0001, 1.0002], Unit.SECONDS, "1 s"),
        ([1234.6], Unit.MEGABYTES, "1,235 MB"),
        ([0.004], Unit.PERCENT, "0.4%"),
    ],
)
def test_repeats_are_summed_up_by_their_median_and_range(values, unit, expected):
    assert summary(values, unit) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [([], "not run"), ([1, 1], "met"), ([3, 3], "**missed**"), ([1, 1, 3], "**missed** in 1 of 3")],
)
def test_a_target_is_met_only_if_every_repeat_meets_it(values, expected):
    target = Target("under 2", lambda reading: reading.ontick < 2)
    assert verdict(target, [Reading(value) for value in values]) == expected


@pytest.mark.parametrize(
    ("words", "meets", "misses"),
    [
        ("idle cluster", Reading(1, 2), Reading(1.01, 2)),
        ("its Job exists", Reading(0.05, 0.01), Reading(0.051, 1)),
        ("default limits, staged", Reading(10, 60), Reading(10.1, 60)),
        ("default limits, not staged", Reading(63, 60), Reading(63.1, 60)),
        ("high-priority", Reading(2, 3), Reading(2.1, 50)),
        ("high-priority", Reading(4, 100), Reading(4.1, 100)),
        ("lifted, staged", Reading(4, 4), Reading(4.01, 4)),
        ("lifted, direct", Reading(5, 4), Reading(5.01, 4)),
        ("direct: runs a minute", Reading(1600), Reading(1599)),
        ("one launch, direct", Reading(5, released=10), Reading(5.1, released=10)),
        ("within their minute", Reading(0), Reading(1)),
        ("successful run, direct", Reading(14, 21), Reading(15, 21)),
        ("jitter", Reading(0.99), Reading(1)),
        ("the controller itself", Reading(7, 8), Reading(8, 8)),
        ("by everyone", Reading(19, 20), Reading(20, 20)),
        ("tasks: until `/readyz`", Reading(20), Reading(20.1)),
        ("peak resident", Reading(250), Reading(251)),
        ("when idle", Reading(0.009), Reading(0.01)),
        ("other than the Lease", Reading(0), Reading(1)),
        ("growth of peak memory", Reading(10), Reading(10.1)),
        ("growth of one more task", Reading(1.2), Reading(1.21)),
        ("comparisons", Reading(40), Reading(41)),
        ("growth of the time for one change", Reading(10), Reading(10.1)),
        ("longest stall", Reading(0.099), Reading(0.1)),
    ],
)
def test_each_target_has_its_boundary_where_it_says(words, meets, misses):
    (target,) = (row.target for row in ROWS if words in row.work)
    assert target.is_met(meets)
    assert not target.is_met(misses)


def test_ratios_are_taken_within_each_repeat():
    repeats = [result(crowd(cronjob=100, staged=10)), result(crowd(cronjob=40, staged=12))]
    ontick, cronjob, ratio, _, outcome, _ = cells(render({"crowd": repeats}), "limits, staged")
    assert (ontick, cronjob) == ("11 s (10 to 12)", "70 s (40 to 100)")
    assert (ratio, outcome) == ("0.2 (0.1 to 0.3)", "**missed** in 1 of 2")


def test_a_row_shows_the_last_release_and_needs_only_its_own_turns():
    turns = crowd(cronjob=70, staged=10)
    turns["released-direct"] = turns.pop("ontick")
    report = render({"crowd": [result(turns)]})
    assert cells(report, "default limits, direct")[-2:] == ["met", "70 s"]
    assert cells(report, "default limits, not staged")[-2:] == ["not run", ""]


def test_a_scaled_run_gets_no_verdict():
    report = render({"crowd": [result(crowd(cronjob=60, staged=1), scale=0.1)]})
    assert cells(report, "limits, staged")[-2] == "not judged at scale 0.1"


def test_a_scenario_without_results_is_shown_as_not_run():
    assert cells(render({}), "longest stall") == ["", "", "", "under 100 ms", "not run", ""]


def test_a_crowd_that_was_not_ready_in_time_is_pointed_out():
    ready = render({"crowd": [result(crowd(cronjob=60, staged=9))]})
    late = render({"crowd": [result(crowd(cronjob=60, staged=9, pods_ahead=0, settled=False))]})
    for caveat in ("only 0 pods were staged", "not yet idle"):
        assert caveat in late
        assert caveat not in ready


def test_writes_are_counted_for_each_run_by_the_controller_and_by_everyone():
    def turn(account, own):
        writes = {account: {"create jobs": 2, "create events": own - 2}, "other": {"patch pods": 6}}
        return {"runs": 2, "account": account, "writes": writes, "lease_writes": 5, "seconds": 10}

    measured = {"ontick": turn("ontick", 10), "cronjob": turn("cronjob-controller", 16)}
    measured["direct"] = turn("ontick", 6)
    report = render({"writes": [result(measured)]})
    assert cells(report, "the controller itself")[:2] == ["5", "8"]
    assert cells(report, "by everyone")[:2] == ["8", "11"]
    assert cells(report, "Renewals")[0] == "30"
    assert cells(report, "patch pods") == ["patch pods", "3", "3", "3"]


def test_stored_results_are_read_back_as_they_were(tmp_path):
    repeats = [result(crowd(cronjob=60, staged=9))]
    results.save(tmp_path, "crowd", repeats)
    assert results.load(tmp_path, "crowd") == repeats
    assert results.load(tmp_path, "lone") == []

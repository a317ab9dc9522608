"""The chart's alert rules, run by Prometheus' own tester. Each series has one sample a minute."""

import json
import subprocess

import pytest
import yaml

from devtools.cluster.helm import render
from devtools.cluster.tools import promtool
from ontick.api.reasons import ProblemType
from tests.deploy.manifests import one

JOB = "system/ontick"
REPORT = {"namespace": "shop", "task": "report"}
ALERT_FOR = {
    "Stalled": "OntickTaskStalled",
    "CannotStart": "OntickTaskCannotStart",
    "Failing": "OntickTaskFailing",
    "MissingSlots": "OntickSlotsMissed",
    "Bypassed": "OntickTaskBypassed",
    "Late": "OntickTaskOverdue",
    "NoRecentSuccess": "OntickExpectationMissed",
    "RunTooLong": "OntickExpectationMissed",
}


def selector(name, labels):
    pairs = ", ".join(f"{key}={json.dumps(value)}" for key, value in labels.items())
    return f"{name}{{{pairs}}}"


def series(name, values, **labels):
    return {"series": selector(f"ontick_{name}", {"job": JOB} | labels), "values": values}


def problem(kind, values, **labels):
    return series("task_problem", values, type=kind, **REPORT | labels)


def case(name, *inputs, firing, leader=True):
    """`firing` has, for some times, the names of all alerts that fire then, each just once."""
    checks = [
        {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": time,
            "exp_samples": [
                {"labels": selector("", {"alertname": alert}), "value": 1}
                for alert in alerts.split()
            ],
        }
        for time, alerts in firing.items()
    ]
    inputs = [*inputs, series("leader", "1x70")] if leader else list(inputs)
    return {"name": name, "interval": "1m", "input_series": inputs, "promql_expr_test": checks}


@pytest.fixture
def check(tmp_path):
    def run(*cases, operator=None, **values):
        values = {"operator": operator or {}, "prometheusRule": {"enabled": True} | values}
        rules = one(render(values, namespace="system"), "PrometheusRule")["spec"]
        tests = {"rule_files": ["rules.yaml"], "evaluation_interval": "30s", "tests": list(cases)}
        (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules))
        (tmp_path / "tests.yaml").write_text(yaml.safe_dump(tests))
        command = [promtool(), "test", "rules", tmp_path / "tests.yaml"]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    return run


def test_each_problem_fires_one_alert_until_it_ends_with_task_metrics_or_without(check):
    assert ALERT_FOR.keys() == set(ProblemType) - {ProblemType.OVERDUE}

    def cases(make):
        for kind, alert in ALERT_FOR.items():
            yield case(kind, make(kind), firing={"0m": "", "6m": alert, "11m": ""})

    check(*cases(lambda kind: problem(kind, "_ 1x6 stale")))
    counted = cases(lambda kind: series("tasks_with_problem", "0 40x6 0x5", type=kind))
    check(*counted, operator={"taskMetrics": False})


def test_one_cause_fires_one_alert(check):
    check(
        case(
            "a missing image blocks the slots, and then fails each run",
            problem("CannotStart", "1x60"),
            problem("MissingSlots", "_ 1x60"),
            problem("Late", "_x15 1x45"),
            problem("Failing", "_x30 1x30"),
            firing={"20m": "OntickTaskCannotStart", "33m": "OntickTaskFailing"},
        ),
        case(
            "the dead letter of a task that has recovered",
            problem("Failing", "1x4 stale"),
            series("task_awaits_replay", "_x5 1x4 stale", **REPORT),
            firing={"6m": "OntickTaskFailing", "7m30s": "OntickDeadLetter", "13m": ""},
        ),
        case(
            "another task's problem, or an expectation, is never hidden",
            problem("Failing", "1x5"),
            problem("NoRecentSuccess", "1x5"),
            problem("Late", "1x5", task="other"),
            firing={"1m": "OntickTaskFailing OntickExpectationMissed OntickTaskOverdue"},
        ),
        case("a stall that is fixed in time", problem("Stalled", "1x3 stale"), firing={"5m": ""}),
        case("another release", problem("Failing", "1x5", job="other/ontick"), firing={"1m": ""}),
    )


def test_a_lost_slot_fires_even_if_no_scrape_saw_its_problem(check):
    missed = series("task_slots_missed_total", "7x4 8x30", **REPORT)
    once = {"4m": "", "5m": "OntickSlotsMissed", "23m": ""}
    check(
        case("a later slot started at once", missed, firing=once),
        case(
            "the problem was seen, so the alert ends with it",
            missed,
            problem("MissingSlots", "_x5 1 stale"),
            firing={"5m": "OntickSlotsMissed", "9m": ""},
        ),
    )
    check(
        case("in a status", series("tasks_slots_missed", "3x4 4x30"), firing=once),
        case("in the process", series("slots_missed_total", "3x4 4x30"), firing=once),
        operator={"taskMetrics": False},
    )


def test_the_alerts_about_the_operator_and_a_change_of_leader(check):
    old, new = {"pod": "a", "label_team": "x"} | REPORT, {"pod": "b", "label_team": "x"} | REPORT
    check(
        case("no replica", leader=False, firing={"2m": "OntickNoLeader"}),
        case(
            "a standby is up, and another shard leads",
            series("leader", "1x4 stale", pod="a"),
            series("leader", "0x10", pod="b"),
            series("leader", "1x10", job="other/ontick"),
            leader=False,
            firing={"6m": "", "7m": "OntickNoLeader"},
        ),
        case(
            "for a while no leader reports the task, and later two do",
            series("leader", "1x2 stale _ _ 1x5", pod="a"),
            series("leader", "0x3 1x10", pod="b"),
            problem("Failing", "1x2 stale _ _ 1x5", pod="a"),
            problem("Failing", "_x4 1x10", pod="b"),
            series("task_info", "1x2 stale _ _ 1x5", **old),
            series("task_info", "_x4 1x10", **new),
            leader=False,
            firing=dict.fromkeys(("2m", "3m30s", "5m", "9m"), "OntickTaskFailing"),
        ),
        case(
            "the Job controller is behind for one crowd, and from 30m on for good",
            series("tasks_waiting_for_job_controller", "0 500 100 0x26 40x30"),
            firing={"17m": "", "44m": "", "46m": "OntickJobControllerBehind"},
        ),
        operator={"metricLabels": ["team"]},
    )


def test_overdue_for_counts_the_15_minutes_before_a_task_is_late(check):
    firing = {"49m": "", "50m": "OntickTaskOverdue"}
    check(case("late from 0m", problem("Late", "1x60"), firing=firing), overdueFor="1h5m")


def test_an_alert_has_the_tasks_labels_owner_and_runbook_and_links_only_to_a_web_address(check):
    page, own = "https://example.com/troubleshooting.md", "https://example.com/report"
    labels = REPORT | {"label_example_com_team": "shop"}
    common = {"job": JOB, "type": "Failing", "severity": "warning", "site": "eu"}

    def expecting(info, link):
        annotations = {
            "summary": "Task shop/report is failing.",
            "description": "See kubectl --namespace shop describe scheduledtask report "
            "(help in docs/troubleshooting.md#a-run-failed)",
        }
        alert = {"exp_labels": labels | common, "exp_annotations": annotations | info | link}
        inputs = problem("Failing", "1x5"), series("task_info", "1x5", **labels, **info)
        checks = [{"eval_time": "1m", "alertname": "OntickTaskFailing", "exp_alerts": [alert]}]
        return case(info["owner"], *inputs, firing={}) | {"alert_rule_test": checks}

    hostile = {"owner": "<!channel> {{ 1 }}", "runbook": "javascript:alert(1)"}
    check(
        expecting({"owner": "Shop", "runbook": own, "runbook_url": own}, {}),
        expecting(hostile, {"runbook_url": f"{page}#a-run-failed"}),
        operator={"metricLabels": ["example.com/team"]},
        alertLabels={"site": "eu"},
        runbookUrl=page,
    )

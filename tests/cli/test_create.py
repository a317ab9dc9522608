"""`ontick create`, and `ontick run` for a later time."""

from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.tasks import IMAGE, time_of

CREATE = ("create", "report", "--image", IMAGE)


def test_a_dry_run_needs_no_cluster_and_prints_what_validate_accepts(offline):
    flags = ("--cron", "0 3 * * *", "--time-zone", "Asia/Tokyo", "--dry-run", "-o", "yaml")
    text = offline(*CREATE, *flags, "--", "report", "--full", "no").stdout
    assert yaml.safe_load(text)["spec"] == {
        "trigger": {"cron": "0 3 * * *", "timeZone": "Asia/Tokyo"},
        "image": IMAGE,
        "command": ["report", "--full", "no"],
    }
    offline("validate", "--strict", "-f", "-", stdin=text)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "give one of"),
        (("--every", "1h", "--after", "1h"), "give one of"),
        (("--every", "1h", "--ttl", "1h"), "--ttl goes with"),
        (("--cron", "61 * * * *"), "spec.trigger.cron"),
        (("--at", "2020-01-01"), "in the past"),
        (("--at", "2127-02-30"), "not a real time"),
    ],
)
def test_a_mistake_is_named(invoke, flags, cause):
    result = invoke(*CREATE, *flags, "--dry-run", exits=None)
    assert result.exit_code
    assert cause in result.output


@pytest.mark.usefixtures("node", "operator")
def test_a_created_task_runs_and_can_be_asked_for_a_later_run(inline, cluster, namespace):
    inline(*CREATE, "--after", "1s", "--dry-run=server")
    assert cluster.list("ScheduledTask", namespace) == []
    inline(*CREATE, "--after", "1s", "--ttl", "1d", "--", "true")
    assert "already exists" in inline(*CREATE, "--every", "1h", exits=1).output
    assert "Succeeded" in inline("run", "report", "--after", "2s", "--wait").output

    answer = yaml.safe_load(inline("run", "report", "--after", "1h", "-o", "yaml").stdout)
    [run] = cluster.get("ScheduledTask", "report", namespace)["status"]["active"]
    assert (run["id"], run["state"]) == (answer["run"], "Delayed")
    assert time_of(run["scheduledTime"]) > datetime.now(UTC) + timedelta(minutes=58)
    assert "Delayed" in inline("runs", "report").output
    assert "in the past" in inline("run", "report", "--at", "2020-01-01", exits=1).output

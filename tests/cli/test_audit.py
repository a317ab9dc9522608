"""`ontick audit`: its checks on a fake clock, its files, and a cluster that has no ontick."""

import json
import re
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from devtools.cluster.helm import helm
from devtools.cluster.tools import tool
from ontick.api.scalars import format_instant, parse_duration
from ontick.audit.inventory import AuditedCronJob, Inventory
from ontick.audit.report import audit
from ontick.core.cronjob.spec import CronJobSpec
from tests.cli.manifests import DATA, cronjob, job_template, stream

NOW = datetime.fromisoformat("2027-01-15T12:30:00Z")
HOURLY = {"schedule": "0 * * * *"}
BERLIN = {"timeZone": "Europe/Berlin"}


def ago(duration):
    return duration and format_instant(NOW - parse_duration(duration))


def job(began, took=None, result="Complete", **spec):
    owner = {"kind": "CronJob", "uid": "uid", "controller": True}
    metadata = {"name": f"job-{began}", "uid": began, "creationTimestamp": ago(began)}
    status = {"startTime": ago(began)}
    if took:
        end = format_instant(NOW - parse_duration(began) + parse_duration(took))
        status["conditions"] = [{"type": result, "status": "True", "lastTransitionTime": end}]
    return job_template(spec) | {
        "metadata": metadata | {"ownerReferences": [owner]},
        "status": status,
    }


def failed(began):
    return job(began, "1m", "Failed")


def found(
    spec=HOURLY, jobs=(), *, slot="30m", success="29m", task=None, pod=None, now=NOW, **metadata
):
    """The findings of a CronJob that is healthy by default."""
    raw = cronjob(**spec)
    raw["metadata"] |= {"uid": "uid", "creationTimestamp": ago("30d")} | metadata
    active = [
        {"name": each["metadata"]["name"]} for each in jobs if "conditions" not in each["status"]
    ]
    raw["status"] = {
        "lastScheduleTime": ago(slot),
        "lastSuccessfulTime": ago(success),
        "active": active,
    }
    inventory = Inventory([AuditedCronJob.of(raw, CronJobSpec.model_validate(raw["spec"]), NOW)])
    for each in jobs:
        inventory.add_job(each)
    if pod:
        inventory.add_pending_pod(pod)
    if task:
        inventory.add_task({"metadata": {"name": "job"}} | task)
    [item] = audit(inventory, now)
    return {finding.reason: finding.message for finding in item.findings}


FORBID = HOURLY | {"concurrencyPolicy": "Forbid"}
REPLACE = HOURLY | {"concurrencyPolicy": "Replace"}
DEADLINE = HOURLY | {"startingDeadlineSeconds": 60}
NO_TTL = HOURLY | {"jobTemplate": job_template({"ttlSecondsAfterFinished": 0})}
JUST_EDITED = [{"time": ago("10m"), "fieldsV1": {"f:spec": {}}}]
TAKEN_OVER = {"ontick.dev/last-slot": f"{ago('30m')} uid"}
RUNS = {
    "healthy": ([], HOURLY, [failed("90m"), job("30m", "1m")], {}),
    "new": ([], HOURLY, [], {"slot": None, "success": None, "creationTimestamp": ago("20m")}),
    "in its first run": ([], HOURLY, [job("30m")], {"success": None}),
    "only the old failure is kept": ([], HOURLY, [failed("90m")], {}),
    "repaired by hand": ([], HOURLY, [failed("30m"), job("9m", "1m")], {"success": "89m"}),
    "suspended": ([], HOURLY | {"suspend": True}, [], {"slot": "9d", "success": "8d"}),
    "slow as usual": ([], HOURLY, [job("4h", "2h"), job("150m"), job("30m")], {"success": "2h"}),
    "within its own deadline": ([], HOURLY, [job("9h", activeDeadlineSeconds=86400)], {}),
    "in a queue": ([], HOURLY, [job("9h", suspend=True)], {}),
    "its successes leave no trace": ([], NO_TTL, [], {"success": None}),
    "failing": (["Failing"], HOURLY, [job("90m", "1m"), failed("30m")], {"success": "89m"}),
    "failing and running": (["Failing"], HOURLY, [failed("90m"), job("30m")], {"success": "9h"}),
    "failing with no Job kept": (["Failing"], HOURLY, [], {"success": "89m"}),
    "always replaced": (["Failing"], REPLACE, [job("30m")], {"success": "9h"}),
    "replaced once": ([], REPLACE, [job("30m")], {"success": "149m"}),
    "never succeeded": (["NeverSucceeded"], HOURLY, [failed("30m")], {"success": None}),
    "hung": (["Hung"], HOURLY, [job("9h", "1m"), job("90m"), job("30m", "1m")], {}),
    "hung under Forbid": (["Hung", "Blocked"], FORBID, [job("510m")], {"slot": "510m"}),
    "behind": (["Behind"], HOURLY, [], {"slot": "90m", "success": "89m"}),
    "past its deadline": (["Behind"], DEADLINE, [], {"slot": "90m", "success": "89m"}),
    "resumed after its deadline": ([], DEADLINE, [], {"slot": "90m", "managedFields": JUST_EDITED}),
    "a fixed rate": ([], {"schedule": "@every 45m"}, [], {}),
    "behind a fixed rate": (["Behind"], {"schedule": "@every 20m"}, [], {}),
    "in another zone": (["NoTimeZone"], {"schedule": "0 9 * * *"}, [], {"slot": "1350m"}),
    "behind in UTC": (["Behind", "NoTimeZone"], {"schedule": "0 9 * * *"}, [], {"slot": "1650m"}),
    "left by its task": (
        ["LeftSuspended"],
        HOURLY | {"suspend": True},
        [],
        {"annotations": TAKEN_OVER},
    ),
}


@pytest.mark.parametrize(("reasons", "spec", "jobs", "state"), RUNS.values(), ids=RUNS)
def test_what_the_runs_show(reasons, spec, jobs, state):
    assert list(found(spec, jobs, **state)) == reasons


@pytest.mark.parametrize(
    ("waits", "hung"), [("ImagePullBackOff", True), ("PodInitializing", False)]
)
def test_a_pod_that_cannot_start_is_found_before_the_next_slot(waits, hung):
    owner = {"name": "job-30m", "uid": "30m", "controller": True}
    metadata = {"name": "pod", "uid": "pod", "creationTimestamp": ago("30m")}
    status = {"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": waits}}}]}
    pod = {"metadata": metadata | {"ownerReferences": [owner]}, "spec": {}, "status": status}
    expected = {"Hung": f"Job job-30m cannot start after 30m: {waits}"} if hung else {}
    assert found(jobs=[job("30m")], success="89m", pod=pod) == expected


@pytest.mark.parametrize(
    ("spec", "reasons"),
    [
        ({"schedule": "30 4 * * MON-FRI"} | BERLIN, []),
        ({"schedule": "CRON_TZ=Asia/Tokyo 30 2 * * *"}, []),
        ({"schedule": "*/5 * * * *"}, []),
        ({"schedule": "0 */2 * * *"} | BERLIN, []),
        ({"schedule": "30 2 * * MON"} | BERLIN, []),
        ({"schedule": "0 0 31 2 *", "suspend": True}, []),
        ({"schedule": "0 0 31 2 *"}, ["NeverFires"]),
        ({"schedule": "0 0 L * *"}, ["InvalidSchedule"]),
        ({"schedule": "0 0 * * *", "timeZone": "Berlin"}, ["InvalidSchedule"]),
        ({"schedule": "* 4 * * *"} | BERLIN, ["ScheduleTrap"]),
        ({"schedule": "*/15 2 * * *"} | BERLIN, ["ClockChange"]),
        ({"schedule": "@daily"}, ["NoTimeZone"]),
    ],
)
def test_what_a_schedule_shows(spec, reasons):
    assert list(found(spec, slot=None, success=None, creationTimestamp=None)) == reasons


def test_the_next_clock_change_is_named():
    def at(now):
        spec = {"schedule": "30 2 * * *"} | BERLIN
        return found(spec, slot=None, creationTimestamp=None, now=now)["ClockChange"]

    assert at(NOW).startswith("02:30 on 2027-03-28 is skipped")
    assert at(NOW + timedelta(days=180)).startswith("02:30 on 2027-10-31 runs twice")


def test_a_follower_of_the_last_release_is_compared_with_its_cron_job():
    task = {"spec": {"cronJobRef": {"name": "job"}, "concurrencyPolicy": "Allow"}}
    task["spec"] |= {"retry": {"maxAttempts": 7}, "historyLimit": 9}
    assert found(HOURLY | {"suspend": True}, task=task) == {}
    upgraded = FORBID | {"suspend": True, "jobTemplate": job_template({"backoffLimit": 0})}
    assert found(upgraded, task=task) == {
        "PolicyDiffers": "in task job, concurrencyPolicy is Allow, not Forbid; "
        "retry.maxAttempts is 7, not 1"
    }


def test_a_task_that_runs_the_slots_speaks_for_them():
    task = {"spec": {"cronJobRef": {"name": "job", "mode": "Exclusive"}}}
    state = {"jobs": [failed("9d")], "success": None, "spec": HOURLY | {"suspend": True}}
    assert found(task=task | {"status": {"phase": "Scheduled"}}, **state) == {}
    problem = {"type": "Failing", "reason": "Error", "since": ago("1h"), "message": "Run 4 failed"}
    failing = task | {"status": {"phase": "Scheduled", "problems": [problem]}}
    assert found(task=failing, **state) == {"Failing": "task job: Run 4 failed"}


def reasons_in(result):
    items = json.loads(result.stdout)["items"]
    return {item["name"]: [each["reason"] for each in item["findings"]] for item in items}


def test_it_reads_what_helm_and_kustomize_print(invoke):
    chart = Path(__file__).parents[1] / "deploy/cronjob-chart"
    rendered = helm(None, "template", "shop", chart, values={"schedule": "0 0 30 2 *", "tag": 1})
    result = invoke("audit", "-f-", "-ojson", "-nshop", "--strict", stdin=rendered, exits=1)
    message = '"0 0 30 2 *" names a date that does not exist'
    findings = [{"reason": "NeverFires", "message": message}]
    assert json.loads(result.stdout) == {
        "items": [{"namespace": "shop", "name": "shop", "findings": findings}]
    }
    invoke("audit", "-f-", "--strict", "--ignore=NeverFires", stdin=rendered)
    assert "holds no Kubernetes object" in invoke("audit", "-f-", stdin="", exits=1).stderr
    assert "unrendered template" in invoke("audit", "-f", chart, exits=1).stderr

    overlay = DATA / "kustomize/prod"
    built = subprocess.check_output([tool("kubectl"), "kustomize", overlay], text=True)
    assert len(reasons_in(invoke("audit", "-f-", "-ojson", stdin=built))) == built.count(
        "d: CronJob"
    )


def test_a_saved_status_is_not_judged_by_today(invoke):
    saved = cronjob("saved", **HOURLY)
    saved["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    times = {
        "lastScheduleTime": "2020-06-01T00:00:00Z",
        "lastSuccessfulTime": "2020-06-01T00:01:00Z",
    }
    patch = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "patch"}}
    damaged = cronjob("damaged") | {"status": {"active": 3}}
    result = invoke(
        "audit", "-f-", "-ojson", stdin=stream(saved | {"status": times}, patch, damaged), exits=1
    )
    assert reasons_in(result) == {"saved": []}
    assert re.findall("warning|error", result.stderr) == ["warning", "error"]


def test_a_large_report_fits_a_screen_and_begins_with_the_worst(invoke):
    schedules = ["@daily", "* 4 * * *", "0 0 31 2 *", "0 0 L * *", "@hourly"]
    fleet = stream(
        *(cronjob(f"job-{n}", f"team-{n % 3}", schedule=schedules[n % 5]) for n in range(300))
    )
    lines = invoke("audit", "-f-", stdin=fleet).stdout.splitlines()
    assert len(lines) <= 24
    assert lines[0] == "300 CronJobs: 240 with findings, 60 without"
    counts = re.findall(r"^([A-Z][a-z]\w+) +([0-9]+) ", "\n".join(lines), re.MULTILINE)
    assert counts == [
        ("InvalidSchedule", "60"),
        ("NeverFires", "60"),
        ("ScheduleTrap", "60"),
        ("NoTimeZone", "120"),
    ]
    assert any(re.match("00:00 UTC +120 +team-0/job-0, ", line) for line in lines)
    assert lines[-1].endswith("ontick audit -A")
    assert invoke("audit", "-f-", "-owide", stdin=fleet).stdout.count("\nNoTimeZone") == 120

"""The offline commands find a followed CronJob's schedule in the same input."""

import json

import pytest

from tests.cli.manifests import cronjob, stream, task

AFTER = "--after=2027-03-01T00:00:00Z"


def follower(name="billing", namespace=None, **spec):
    return task(name, namespace) | {"spec": {"cronJobRef": {"name": "billing"}} | spec}


def billing(namespace=None, **spec):
    return cronjob("billing", namespace, **{"suspend": True} | spec)


def test_next_and_timeline_join_the_cron_jobs_schedule_and_the_tasks_trigger(invoke):
    text = stream(
        follower(namespace="shop", trigger={"except": ["2027-03-02"]}),
        billing("other", schedule="@hourly"),
        billing("shop", timeZone="Asia/Tokyo"),
    )
    [preview] = json.loads(invoke("next", "-f-", AFTER, "--count=2", "-ojson", stdin=text).stdout)
    assert preview["times"] == ["2027-03-01T12:00:00+09:00", "2027-03-03T12:00:00+09:00"]
    starts = json.loads(invoke("timeline", "-f-", AFTER, "-ojson", stdin=text).stdout)
    assert starts == [{"time": "2027-03-01T03:00:00Z", "tasks": ["billing"]}]


@pytest.mark.parametrize("command", ["next", "timeline"])
def test_without_the_cron_job_they_say_that_the_schedule_is_unknown(invoke, command):
    result = invoke(command, "-f-", stdin=stream(follower(trigger={"jitter": "5m"})))
    assert "the input has no schedule for CronJob billing" in result.stderr
    assert "never fires" not in result.stdout


@pytest.mark.parametrize(
    ("objects", "found"),
    [
        ([follower(mainContainer="main", trigger={"jitter": "5m"})], []),
        ([follower(mainContainer="main"), billing()], []),
        ([follower(trigger={"every": "1h"}), billing(schedule="nonsense")], []),
        ([follower(), billing(suspend=False)], [("spec.cronJobRef.name", "warning")]),
        ([follower(), billing(schedule="* */6 * * *")], [("spec.cronJobRef.name", "warning")]),
        ([follower(), billing(schedule="nonsense")], [("spec.cronJobRef.name", "error")]),
        ([follower(), follower("second")], [("spec.cronJobRef.name", "error")]),
        ([follower(mainContainer="other"), billing()], [("spec.mainContainer", "error")]),
        ([follower(env=[{"name": "A"}])], [("spec", "error")]),
    ],
)
def test_validate_checks_a_task_against_its_cron_job(invoke, objects, found):
    printed = invoke("validate", "-f-", "-ojson", stdin=stream(*objects), exits=None).stdout
    assert [(each["field"], each["severity"]) for each in json.loads(printed)] == found

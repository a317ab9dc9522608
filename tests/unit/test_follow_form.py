"""The spec of a task that follows a CronJob, and what it means."""

import pytest
from pydantic import ValidationError

from ontick.api.spec import FollowMode, TaskSpec
from ontick.core.cronjob.following import followed_spec
from ontick.core.cronjob.spec import CronJobSpec
from ontick.manifests.converting.followers import follow

REF = {"cronJobRef": {"name": "billing"}}
POD = {"restartPolicy": "OnFailure", "containers": [{"name": "main", "image": "billing:1"}]}


def cron_job(**fields):
    template = {"spec": {"backoffLimit": 2, "template": {"spec": POD}}}
    return CronJobSpec.model_validate({"schedule": "30 2 * * *", "jobTemplate": template} | fields)


@pytest.mark.parametrize(
    "spec",
    [
        REF | {"image": "x"},
        REF | {"jobTemplate": {}},
        REF | {"env": [{"name": "A"}]},
        REF | {"trigger": {"cron": "@daily", "every": "1h"}},
        {"cronJobRef": {"name": "Billing"}},
        {"image": "x", "trigger": {"jitter": "5m"}},
    ],
)
def test_a_spec_that_mixes_the_forms_is_refused(spec):
    with pytest.raises(ValidationError):
        TaskSpec.model_validate(spec)


@pytest.mark.parametrize(
    ("fields", "trigger", "zone"),
    [
        ({}, {"timeZone": "Asia/Tokyo"}, "Asia/Tokyo"),
        ({"timeZone": "Europe/Paris"}, None, "Europe/Paris"),
        ({"schedule": "CRON_TZ=Europe/Paris 30 2 * * *"}, None, "Europe/Paris"),
    ],
)
def test_the_default_zone_applies_only_to_a_cron_job_that_names_none(fields, trigger, zone):
    spec = follow(
        {"name": "billing"}, cron_job(**fields), FollowMode.WATCH, default_zone="Asia/Tokyo"
    ).task["spec"]
    assert spec.get("trigger") == trigger
    own = TaskSpec.model_validate(REF | {"trigger": {"timeZone": "Asia/Tokyo"}})
    assert followed_spec(own, cron_job(**fields)).trigger.time_zone == zone


def test_a_trigger_adds_to_the_schedule_or_replaces_it():
    adding = TaskSpec.model_validate(REF | {"trigger": {"except": ["2027-12-25"]}})
    trigger = followed_spec(adding, cron_job()).trigger
    assert (trigger.cron, trigger.except_) == ("30 2 * * *", ["2027-12-25"])
    replacing = TaskSpec.model_validate(REF | {"trigger": {"every": "1h"}})
    assert followed_spec(replacing, cron_job(schedule="nonsense")).trigger == replacing.trigger

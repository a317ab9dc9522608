"""What `kubectl apply` accepts and refuses."""

import json
from pathlib import Path

import pytest

from ontick.api.crd import DEFINITIONS, crd, crd_yaml
from ontick.api.spec import TaskSpec
from ontick.cli.options import local_now
from ontick.manifests.checks.tasks import check_task


def apply(cluster, namespace, spec, *flags):
    task = {
        "apiVersion": "ontick.dev/v1",
        "kind": "ScheduledTask",
        "metadata": {"name": "task", "namespace": namespace},
        "spec": spec,
    }
    return cluster.kubectl("apply", "-f-", *flags, stdin=json.dumps(task), check=False)


@pytest.mark.parametrize("plural", DEFINITIONS)
def test_the_crd_in_the_repository_is_the_generated_one(plural):
    path = Path(__file__).parents[2] / f"crds/{plural}.ontick.dev.yaml"
    assert path.read_text() == crd_yaml(plural), "run `make generate`"


@pytest.mark.parametrize("definition", DEFINITIONS.values())
def test_every_field_has_a_description(definition):
    def undescribed(schema, path):
        for name, field in schema.get("items", schema).get("properties", {}).items():
            if not field.get("description"):
                yield f"{path}.{name}"
            yield from undescribed(field, f"{path}.{name}")

    schema = definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    assert list(undescribed(schema, "")) == [".metadata"]  # Kubernetes allows it none.


def test_the_smallest_task_stores_few_defaults_and_is_not_yet_healthy(cluster, namespace):
    assert apply(cluster, namespace, {"image": "report"}).returncode == 0
    task = cluster.get("ScheduledTask", "task", namespace)
    assert task["status"] == {"observedGeneration": -1}
    stored = {"onFailure": "Continue", "priority": 0, "suspend": False, "cancel": False}
    assert task["spec"] == {"image": "report"} | stored


@pytest.mark.parametrize("how", ["--server-side=true", "--server-side=false"])
def test_a_field_with_no_value_counts_as_left_out(cluster, namespace, how):
    def with_nulls(schema, given):
        fields = schema["properties"]
        return dict.fromkeys(fields) | {
            name: with_nulls(fields[name], value) if isinstance(value, dict) else value
            for name, value in given.items()
        }

    given = {"image": "report", "trigger": {"cron": "@daily"}, "retry": {}}
    schema = crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    spec = with_nulls(schema, given)
    result = apply(cluster, namespace, spec, how)
    assert result.returncode == 0, result.stderr
    stored = cluster.get("ScheduledTask", "task", namespace)
    assert TaskSpec.model_validate(stored["spec"]) == TaskSpec.model_validate(given)
    assert check_task(stored | {"spec": spec}, local_now())[1] == []


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"image": "x", "trigger": {"every": "5 minutes"}}, "such as 90s, 5m, 1h30m or 7d"),
        ({"image": "x", "trigger": {"every": "500ms"}}, "such as 90s, 5m, 1h30m or 7d"),
        ({"image": "x", "trigger": {"every": "0s"}}, "must be 1s or more"),
        ({"image": "x", "retry": {"delay": "1mm"}}, "spec.retry.delay"),
        ({"image": "x", "trigger": {"every": "1h", "cron": "@daily"}}, "exactly one of cron"),
        ({"image": "x", "trigger": {}}, "leave out trigger"),
        ({"image": "x", "trigger": {"at": "tomorrow"}}, "such as 2027-03-01T09:00:00Z"),
        ({"image": "x", "trigger": {"cron": "@daily", "initialDelay": "1m"}}, "goes with every"),
        ({"trigger": {"every": "1h"}}, "exactly one of image and jobTemplate"),
        ({"image": "x", "jobTemplate": {}}, "exactly one of image and jobTemplate"),
        ({"jobTemplate": {}, "args": ["a"]}, "set them inside it"),
        ({"image": "x", "cronJobRef": {"name": "a"}}, "or cronJobRef in place of both"),
        ({"cronJobRef": {"name": "a"}, "args": ["a"]}, "set them in the CronJob"),
        ({"image": "x", "trigger": {"cron": "@daily", "weekInterval": 2}}, "needs notBefore"),
        ({"image": "x", "trigger": {"every": "1d", "onExcept": "Skip"}}, "a cron schedule"),
        ({"image": "x", "concurrencyPolicy": "Never"}, '"Forbid", "Skip", "Replace", "Allow"'),
        ({"image": "x", "onFailure": "Hold", "deadLetterLimit": 0}, "needs a deadLetterLimit"),
        ({"image": "x", "env": [{"name": "N", "value": 5}]}, "must be of type string"),
        ({"image": "x", "shedule": "@daily"}, 'unknown field "spec.shedule"'),
    ],
)
def test_a_wrong_spec_is_refused_with_the_cure(cluster, namespace, spec, message):
    result = apply(cluster, namespace, spec)
    assert result.returncode == 1
    assert message in result.stderr

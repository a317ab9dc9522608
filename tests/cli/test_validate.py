"""`ontick validate`, offline. test_agreement.py holds it to the API server and the operator."""

import json

import pytest

from tests.cli import job_fields
from tests.cli.manifests import DATA, job_template, stream, task

FAULTY = """\
this: [is broken
---
apiVersion: ontick.dev/v1
kind: ScheduledTask
metadata:
  name: Report
spec:
  trigger:
    cron: "61 * * * *"
    timeZone: Europe/Berln
  concurencyPolicy: Forbid
  startingDeadlineSeconds: 60
  jobTemplate:
    spec:
      template:
        spec:
          containers:
            - name: report
              image: report
              imagePullPolice: Always
"""


def test_every_fault_is_reported_with_its_file_line_and_field(offline, tmp_path):
    (file := tmp_path / "task.yaml").write_text(FAULTY)
    lines = offline("validate", "-f", file, exits=1).stdout.replace(str(file), "F").splitlines()
    assert [line.split(": ")[:3] for line in lines[:-1]] == [
        ["F:2", "error", "not valid YAML"],
        ["F:6", "error", "metadata.name"],
        ["F:9", "error", "spec.trigger.cron"],
        ["F:10", "error", "spec.trigger.timeZone"],
        ["F:11", "error", "spec.concurencyPolicy"],
        ["F:12", "error", "spec.startingDeadlineSeconds"],
        ["F:20", "error", "spec.jobTemplate.spec.template.spec.containers[0].imagePullPolice"],
    ]
    assert lines[4].endswith('unknown field; did you mean "concurrencyPolicy"?')
    assert lines[5].endswith("in a ScheduledTask this is spec.maxLateness")
    assert lines[-1] == "1 task in 1 file: 7 errors, 0 warnings"


def test_a_folder_is_searched_and_its_other_files_are_passed_over(invoke, tmp_path):
    for name, text in {
        "team/tasks.yml": (DATA / "tasks.yaml").read_text(),
        "cronjobs.yaml": (DATA / "cronjobs.yaml").read_text(),
        "values.yaml": "replicas: 2",
        "notes.txt": "[",
        ".github/ci.yaml": "[",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert invoke("validate", "-f", tmp_path).stdout == "2 tasks in 3 files: 0 errors, 0 warnings\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (stream(task(trigger={"cron": "0 0 1-7 * MON"})), "both day fields are restricted"),
        (stream(task(trigger={"cron": "0 0 31 2 *"})), "never fires: no day has such a time"),
        (stream(task(trigger={"at": "2020-01-01"})), "never fires: its time has passed"),
        (stream(task(trigger={"at": "2127-02-01", "notAfter": "2127-01-01"})), "left by notAfter"),
        (stream(task(trigger={"cron": "*/45 * * * *"})), "a step starts over"),
        (stream(task(maxLateness="30s", concurrencyPolicy="Replace")), "within the pod's grace"),
        (stream(task(maxLateness="5s")), "is so short"),
        (stream(task(jobTemplate=job_template({"backoffLimit": 4}))), "is forced to 0"),
        (stream(task(), task()), "also declared at <stdin>:1"),
        (stream(task(pool="a")).replace('"pool"', '"image"'), '"image" is set twice'),
        ("", "holds no ScheduledTask"),
    ],
    ids=lambda value: value[:24] if "{" not in value else "",
)
def test_a_trap_is_a_warning_that_fails_only_a_strict_check(invoke, text, message):
    [finding] = json.loads(invoke("validate", "-f-", "-ojson", stdin=text).stdout)
    assert finding["severity"] == "warning"
    assert message in finding["message"]
    invoke("validate", "-f-", "--strict", stdin=text, exits=1)


@pytest.mark.parametrize("typo", [{"kind": "Scheduledtask"}, {"apiVersion": "ontick.io/v1"}])
def test_a_misspelt_kind_is_not_taken_for_another_kind(invoke, typo):
    found = invoke("validate", "-f-", stdin=stream(task() | typo), exits=1).stdout
    assert f"error: {next(iter(typo))}: must be " in found


def test_the_job_fields_are_those_of_the_kubernetes_client():
    assert job_fields.FILE.read_text() == job_fields.generate(), (
        "run `python -m tests.cli.job_fields`"
    )


@pytest.mark.parametrize(
    ("held", "warned"),
    [
        (["prod-db"], True),
        (["db-7b5h9f2kc4"], True),
        (["eu-prod-db-v2-7b5h9f2kc4"], True),
        (["prod-db", "db"], False),
        (["db-backup", "mongodb"], False),
        ([], False),
    ],
)
def test_a_name_that_the_input_holds_only_renamed_is_a_warning(invoke, held, warned):
    secrets = [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}} for name in held]
    elsewhere = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "a-db", "namespace": "b"},
    }
    text = stream(task("report-v2", envFrom=[{"secretRef": {"name": "db"}}]), *secrets, elsewhere)
    findings = json.loads(invoke("validate", "-f-", "-ojson", stdin=text).stdout)
    expected = [("warning", "spec.envFrom[0].secretRef.name")] if warned else []
    assert [(each["severity"], each["field"]) for each in findings] == expected

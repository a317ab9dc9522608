"""`ontick convert`, offline."""

import json

import pytest
import yaml

from tests.cli.manifests import DATA, cronjob, job_template, stream

SHARED = """\
apiVersion: v1
kind: List
items:
  # The first.
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: first}
    spec: &spec
      schedule: "0 1 * * *"
      jobTemplate:
        spec:
          backoffLimit: 1  # Once more.
          template: {spec: {containers: [{name: a, image: a}]}}
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: second}
    spec:
      <<: *spec
      schedule: "0 2 * * *"
"""


@pytest.fixture
def converted(invoke):
    def convert(*flags, **spec):
        result = invoke("convert", "-f-", *flags, stdin=stream(cronjob(**spec)))
        return yaml.safe_load(result.stdout)["spec"], result.stderr

    return convert


def test_comments_layout_and_other_kinds_are_kept(offline):
    result = offline("convert", "-f", DATA / "cronjobs.yaml")
    assert result.stdout == (DATA / "converted.yaml").read_text()
    assert "note: invoices, rates: a retry waits" in result.stderr


def test_the_result_is_valid_and_converts_to_itself(invoke):
    file = DATA / "converted.yaml"
    invoke("validate", "--strict", "-f", file)
    assert invoke("convert", "-f", file).stdout == file.read_text()


def test_the_defaults_of_a_cronjob_are_written_out(converted):
    spec, notes = converted()
    assert spec == {
        "trigger": {"cron": "0 12 * * *"},
        "concurrencyPolicy": "Allow",
        "maxConcurrent": 100,
        "historyLimit": 3,
        "failedJobsHistoryLimit": 1,
        "keepFailedJobs": "Last",
        "retry": {"maxAttempts": 7},
        "jobTemplate": job_template(),
    }
    assert "no time zone is named" in notes


@pytest.mark.parametrize(
    ("fields", "trigger"),
    [
        ({"schedule": " 0 1  * * * "}, {"cron": "0 1 * * *", "timeZone": "Asia/Dubai"}),
        ({"schedule": "@daily", "timeZone": "UTC"}, {"cron": "@daily", "timeZone": "UTC"}),
        ({"schedule": "CRON_TZ=Asia/Tokyo @daily"}, {"cron": "@daily", "timeZone": "Asia/Tokyo"}),
        ({"schedule": "TZ=Cuba @daily", "timeZone": "UTC"}, {"cron": "@daily", "timeZone": "Cuba"}),
        ({"schedule": "@every 1h30m0.5s"}, {"every": "1h30m", "initialDelay": "1h30m"}),
        ({"schedule": "@every 100ms"}, {"every": "1s", "initialDelay": "1s"}),
    ],
)
def test_a_schedule_keeps_its_meaning(converted, fields, trigger):
    assert converted("--time-zone=Asia/Dubai", **fields)[0]["trigger"] == trigger


JOB_NAME = {"name": "J", "valueFrom": {"fieldRef": {"fieldPath": "metadata.labels['job-name']"}}}


def job(pod=None, **fields):
    return {"jobTemplate": job_template(fields, pod)}


@pytest.mark.parametrize(
    ("fields", "expected", "note"),
    [
        ({"suspend": True}, {"suspend": True}, "on resuming"),
        ({"concurrencyPolicy": "Replace"}, {"concurrencyPolicy": "Replace"}, "Replace waits"),
        ({"startingDeadlineSeconds": 200}, {"maxLateness": "3m20s"}, ""),
        ({"startingDeadlineSeconds": 0}, {"maxLateness": "1s"}, "let no Job start"),
        ({"successfulJobsHistoryLimit": 0}, {"historyLimit": 0}, ""),
        ({"failedJobsHistoryLimit": 500}, {"failedJobsHistoryLimit": 100}, "cut to 100"),
        ({"failedJobsHistoryLimit": 0}, {"failedJobsHistoryLimit": 0}, ""),
        ({"jobTemplate": job_template(env=[JOB_NAME])}, {}, "ONTICK_SCHEDULED_TIME"),
        (job(backoffLimit=0), {"retry": {"maxAttempts": 1}, **job()}, ""),
        (job(backoffLimit=2**31 - 1), {"retry": {"maxAttempts": 1000}}, "cut to 1000"),
        (
            job(activeDeadlineSeconds=3600),
            {"retry": {"maxAttempts": 7, "maxAge": "1h"}, **job(activeDeadlineSeconds=3600)},
            "bounds each attempt",
        ),
        (
            job(parallelism=3, backoffLimit=4),
            {"retry": {"maxAttempts": 1}, **job(parallelism=3, backoffLimit=4)},
            "several pods",
        ),
        (job({"restartPolicy": "OnFailure"}), job(), "becomes Never"),
        (job(podReplacementPolicy="Failed"), {"lease": {"onExpiry": "Wait"}}, ""),
        (job({"initContainers": [{"name": "i", "image": "i"}]}), {"pendingTimeout": "1d"}, "init"),
    ],
)
def test_behaviour_is_kept_or_the_difference_is_noted(converted, fields, expected, note):
    spec, notes = converted(**fields)
    assert {name: spec[name] for name in expected} == expected
    assert note in notes


def test_text_that_yaml_could_misread_stays_text(converted):
    args = ["no", "y", "1e3", "0644", "12:30", "2027-01-01", "null", "", "é😀", "a\n b\n", "\x1b"]
    spec, _ = converted(jobTemplate=job_template(args=args))
    assert spec["jobTemplate"] == job_template(args=args)


def test_cronjobs_that_share_an_anchor_each_get_their_own_task(invoke):
    text = invoke("convert", "-f-", stdin=SHARED).stdout
    specs = [each["spec"] for each in yaml.safe_load_all(text)]
    assert [(spec["trigger"]["cron"], spec["retry"]["maxAttempts"]) for spec in specs] == [
        ("0 1 * * *", 2),
        ("0 2 * * *", 2),
    ]
    assert "# The first." in text
    assert "# Once more." in text


def test_the_items_of_a_typed_list_need_no_kind(invoke):
    item = {name: cronjob()[name] for name in ("metadata", "spec")}
    listing = {"apiVersion": "batch/v1", "kind": "CronJobList", "items": [item]}
    [result] = json.loads(invoke("convert", "-f-", "-ojson", stdin=stream(listing)).stdout)["items"]
    assert result["kind"] == "ScheduledTask"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"schedule": "* * * *"}, 'spec.schedule: "* * * *" has 4 fields'),
        ({"schedule": "@every 1d"}, 'spec.schedule: "1d" is not a duration'),
        ({"timezone": "UTC"}, 'spec.timezone: unknown field; did you mean "timeZone"?'),
        ({"timeZone": "Mars"}, 'spec.timeZone: unknown zone "Mars"'),
        (job({"backoffLimit": 1}), "template.spec.backoffLimit: unknown field"),
    ],
)
def test_one_fault_holds_back_all_output(invoke, fields, message):
    result = invoke("convert", "-f-", stdin=stream(cronjob(), cronjob(**fields)), exits=1)
    assert message in result.stderr
    assert result.stdout == ""


def test_an_empty_concurrency_policy_is_the_default(converted):
    assert converted(concurrencyPolicy="") == converted()


TEMPLATE = """\
apiVersion: template.openshift.io/v1
kind: Template
metadata: {name: backup}
objects:
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: "${NAME}"}}
  - apiVersion: batch/v1
    kind: CronJob
    metadata:
      name: ${NAME}-backup
    spec:
      schedule: "${SCHEDULE}"  # From the parameters.
      timeZone: ${ZONE:=UTC}
      suspend: ${{PAUSED}}
      startingDeadlineSeconds: ${{DEADLINE}}
      successfulJobsHistoryLimit: ${{KEPT}}
      jobTemplate:
        spec:
          activeDeadlineSeconds: $TIMEOUT
          template:
            spec:
              containers:
                - name: backup
                  image: ${IMAGE}
                  resources:
                    limits:
                      memory: ${MEMORY}Mi
parameters:
  - name: NAME
"""


def test_a_cronjob_in_an_openshift_template_keeps_its_placeholders(invoke):
    text = invoke("convert", "-f-", stdin=TEMPLATE).stdout
    before, after = yaml.safe_load(TEMPLATE), yaml.safe_load(text)
    (account, source), (same, task) = before.pop("objects"), after.pop("objects")
    assert (after, same) == (before, account)
    assert (task["kind"], task["metadata"]) == ("ScheduledTask", source["metadata"])
    expected = {
        "trigger": {"cron": "${SCHEDULE}", "timeZone": "${ZONE:=UTC}"},
        "suspend": "${{PAUSED}}",
        "maxLateness": "${DEADLINE}s",
        "historyLimit": "${{KEPT}}",
        "pendingTimeout": "${TIMEOUT}s",
        "jobTemplate": source["spec"]["jobTemplate"],
    }
    assert {field: task["spec"][field] for field in expected} == expected
    assert 'cron: "${SCHEDULE}" # From the parameters.' in text

    findings = json.loads(invoke("validate", "-f-", "-ojson", stdin=text).stdout)
    assert {"metadata.name", "spec.trigger.cron"} <= {each["field"] for each in findings}
    assert all("has a placeholder" in each["message"] for each in findings)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (job(backoffLimit="${RETRIES}"), "backoffLimit: retry.maxAttempts is worked out from"),
        ({"schedule": "@every ${PERIOD}"}, "a placeholder cannot be kept"),
        ({"jobTemplate": job_template(argz="${A}")}, "argz: unknown field"),
        ({"jobTemplate": job_template(args="echo ${A}")}, "args: must be a list"),
        ({"jobTemplate": job_template(pod={"containers": "${{ALL}}"})}, "must be a list"),
    ],
)
def test_a_placeholder_hides_no_fault(invoke, fields, message):
    assert message in invoke("convert", "-f-", stdin=stream(cronjob(**fields)), exits=1).stderr


def test_a_cronjob_that_another_kind_holds_or_selects_is_named(invoke):
    flux = {
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "spec": {"patches": [{"target": {"kind": "CronJob"}}]},
    }
    result = invoke("convert", "-f-", stdin=stream(flux))
    assert "warning: spec.patches[0].target: this Kustomization holds or selects" in result.stderr
    assert yaml.safe_load(result.stdout) == flux


def test_files_are_converted_in_place_all_together_or_not_at_all(invoke, tmp_path):
    (good := tmp_path / "a.yaml").write_text(source := (DATA / "cronjobs.yaml").read_text())
    (bad := tmp_path / "b.json").write_text(stream(cronjob(schedule="never")))
    invoke("convert", "-f", tmp_path, "--in-place", exits=1)
    assert good.read_text() == source

    bad.write_text(stream(cronjob()))
    assert invoke("convert", "-f", tmp_path, "--in-place").stdout == ""
    assert good.read_text() == (DATA / "converted.yaml").read_text()
    assert json.loads(bad.read_text())["kind"] == "ScheduledTask"


def test_follow_suspends_each_cronjob_and_adds_its_task_only_once(invoke):
    source = (DATA / "cronjobs.yaml").read_text() + "---\n" + stream(cronjob("off", suspend=True))
    text = invoke("convert", "--follow", "-f-", stdin=source).stdout
    _, *cronjobs = yaml.safe_load_all(source)
    _, *objects = yaml.safe_load_all(text)
    assert objects[::2] == [each | {"spec": each["spec"] | {"suspend": True}} for each in cronjobs]
    assert [task["spec"] for task in objects[1::2]] == [
        {"cronJobRef": {"name": "invoices", "mode": "Exclusive"}},
        {"cronJobRef": {"name": "rates", "mode": "Exclusive"}},
        {"cronJobRef": {"name": "off", "mode": "Exclusive"}, "suspend": True},
    ]
    assert "# the bank is flaky" in text
    invoke("validate", "-f-", stdin=text)
    assert invoke("convert", "--follow", "-f-", stdin=text).stdout == text
    copied = invoke("convert", "-f-", stdin=text)
    assert (copied.stdout, copied.stderr.count("a task already follows")) == (text, 3)


def test_watch_changes_no_cronjob_and_a_change_of_mode_keeps_stopped_work_stopped(invoke):
    def convert(flag, text):
        return invoke("convert", flag, "-f-", stdin=text).stdout

    cronjobs = [cronjob("on"), cronjob("off", suspend=True)]
    watched = convert("--watch", stream(*cronjobs))
    objects = list(yaml.safe_load_all(watched))
    assert objects[::2] == cronjobs
    assert objects[3]["spec"] == {"cronJobRef": {"name": "off", "mode": "Watch"}}
    followed = convert("--follow", watched)
    assert list(yaml.safe_load_all(followed)) == list(
        yaml.safe_load_all(convert("--follow", stream(*cronjobs)))
    )
    assert list(yaml.safe_load_all(convert("--watch", followed))) == objects
    alone = invoke("convert", "--follow", "-f-", stdin=stream(objects[1]), exits=1)
    assert "add it to the input" in alone.stderr
    assert "only one of" in invoke("convert", "--watch", "--follow", "-f-", exits=2).stderr


def test_a_follower_of_the_last_release_loses_what_was_copied_and_nothing_else(invoke):
    own = {"mutex": "db", "deadLetterLimit": 20, "retry": {"delay": "1m"}}
    copied = {"concurrencyPolicy": "Allow", "maxConcurrent": 100, "historyLimit": 3}
    copied |= {"retry": {"delay": "1m", "maxAttempts": 7}, "lease": {"onExpiry": "Wait"}}
    spec = {"cronJobRef": {"name": "job"}} | own | copied
    old = {"apiVersion": "ontick.dev/v1", "kind": "ScheduledTask", "spec": spec}
    old["metadata"] = {"name": "job", "namespace": "shop"}
    result = invoke("convert", "--follow", "-f-", stdin=stream(old, cronjob("new", "data")))
    task = next(yaml.safe_load_all(result.stdout))
    assert task["spec"] == {"cronJobRef": {"name": "job", "mode": "Exclusive"}} | own
    assert "note: shop/job: cleared concurrencyPolicy: Allow" in result.stderr
    assert "note: data/new: " in result.stderr


def test_follow_moves_a_placeholder_for_suspension_to_the_task(invoke):
    text = invoke("convert", "--follow", "-f-", stdin=TEMPLATE).stdout
    _, source, task = yaml.safe_load(text)["objects"]
    assert (source["spec"]["suspend"], task["spec"]["suspend"]) == (True, "${{PAUSED}}")
    assert task["spec"]["cronJobRef"] == {"name": "${NAME}-backup", "mode": "Exclusive"}
    assert "trigger" not in task["spec"]

"""The Kustomize component and `ontick convert -k`, against the Kustomize in kubectl."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from devtools.cluster.tools import tool
from ontick.manifests.kustomize.component import component_files
from tests.cli.manifests import DATA, cronjob, task

COMPONENT = Path(__file__).parents[2] / "contrib/kustomize"
OVERLAYS = ("prod", "merge-patches", "json-patches", "replaced", "renamed")


def build(folder):
    command = [tool("kubectl"), "kustomize", folder]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def by_name(text):
    objects = yaml.load_all(text, yaml.CSafeLoader)
    return {(each["kind"], each["metadata"]["name"]): each for each in objects}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        documents = content if isinstance(content, tuple) else [content]
        (folder / name).write_text(yaml.safe_dump_all(documents))


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


@pytest.fixture
def convert(invoke):
    def run(folder, *flags, exits=0):
        kubectl = f"--build-with={tool('kubectl')} kustomize"
        return invoke("convert", "-k", folder, kubectl, *flags, exits=exits)

    return run


@pytest.fixture(scope="module")
def old_builds():
    return {overlay: build(DATA / "kustomize" / overlay) for overlay in OVERLAYS}


@pytest.fixture
def deploy(tmp_path):
    """A folder for a test's own bases and overlays, in a repository of its own."""
    (tmp_path / ".git").mkdir()
    return tmp_path / "deploy"


def test_the_component_in_the_repository_is_the_generated_one():
    generated = {name: text.encode() for name, text in component_files().items()}
    assert contents(COMPONENT) == generated, "run `make generate`"


def test_the_component_replaces_no_file_of_the_users(invoke, tmp_path):
    write(tmp_path, {"kustomization.yaml": {"resources": []}})
    before = contents(tmp_path)
    assert "choose another folder" in invoke("component", tmp_path, exits=1).stderr
    assert contents(tmp_path) == before


def test_the_component_serves_the_short_form_and_references_and_harms_no_other_kind(
    invoke, tmp_path
):
    def deployment(**container):
        pod = {"containers": [{"name": "web"} | container]}
        head = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}}
        return head | {"spec": {"template": {"spec": pod}}}

    def short_form(settings, keys, account, image, *more):
        return {
            "image": image,
            "serviceAccountName": account,
            "imagePullSecrets": [{"name": keys}],
            "envFrom": [{"configMapRef": {"name": settings}}, {"secretRef": {"name": keys}}],
            "env": [
                *more,
                {"name": "A", "valueFrom": {"secretKeyRef": {"name": keys, "key": "a"}}},
            ],
        }

    added = {"name": "B", "value": "b"}
    follower = task("second") | {
        "spec": {"cronJobRef": {"name": "job"}, "trigger": {"afterTask": "first"}}
    }
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot"}}
    invoke("component", tmp_path / "ontick")
    write(
        tmp_path,
        {
            # The component is loaded before Kustomize has seen a task, or merged anything.
            "base/web.yaml": (deployment(command=["serve"]), account, cronjob()),
            "base/kustomization.yaml": {"resources": ["web.yaml"], "components": ["../ontick"]},
            "prod/tasks.yaml": (task("first", **short_form("c", "s", "robot", "app")), follower),
            "prod/patch.yaml": (
                deployment(args=["-q"]),
                task("first") | {"spec": {"env": [added]}},
            ),
            "prod/kustomization.yaml": {
                "resources": ["../base", "tasks.yaml"],
                "namePrefix": "p-",
                "configMapGenerator": [{"name": "c"}],
                "secretGenerator": [{"name": "s"}],
                "generatorOptions": {"disableNameSuffixHash": True},
                "labels": [{"pairs": {"a": "b"}, "includeSelectors": True}],
                "commonAnnotations": {"c": "d"},
                "images": [{"name": "app", "newTag": "2"}],
                "patches": [{"path": "patch.yaml"}],
            },
        },
    )
    built = by_name(build(tmp_path / "prod"))
    assert built["ScheduledTask", "p-first"]["spec"] == short_form(
        "p-c", "p-s", "p-robot", "app:2", added
    )
    assert built["ScheduledTask", "p-second"]["spec"] == {
        "cronJobRef": {"name": "p-job"},
        "trigger": {"afterTask": "p-first"},
    }
    assert built["Deployment", "p-web"]["spec"]["template"]["spec"]["containers"] == [
        {"name": "web", "command": ["serve"], "args": ["-q"]}
    ]
    assert [name for kind, name in built if kind == "ConfigMap"] == ["p-c"]


def test_converting_then_building_equals_building_then_converting(
    invoke, convert, deploy, old_builds
):
    shutil.copytree(DATA / "kustomize", deploy)
    convert(deploy, "--in-place")
    for overlay, old in old_builds.items():
        new = build(deploy / overlay)
        assert by_name(new) == by_name(invoke("convert", "-f-", stdin=old).stdout), overlay
        assert "kind: CronJob" not in new
        invoke("validate", "--strict", "-f-", stdin=new)

    texts = {name: content.decode() for name, content in contents(deploy).items()}
    assert 'cron: "0 3 * * *" # After the backup.' in texts["merge-patches/patches.yaml"]
    assert "# One at a time." in texts["merge-patches/kustomization.yaml"]
    assert "# A smaller export." in texts["json-patches/kustomization.yaml"]
    assert "\n--- # The nightly export.\n" in texts["rich/objects.yaml"]
    assert "imagePullSecrets: [{name: keys}]" in texts["rich/objects.yaml"]
    assert json.loads(texts["rich/sync.json"])["spec"]["maxLateness"] == "5m"
    assert json.loads(texts["json-patches/sync.json"])[1] == {
        "op": "replace",
        "path": "/spec/maxLateness",
        "value": "1m30s",
    }
    assert (
        texts["prod/kustomization.yaml"] == (DATA / "kustomize/prod/kustomization.yaml").read_text()
    )


def test_the_equation_holds_for_each_mode_in_turn(invoke, convert, deploy, old_builds):
    shutil.copytree(DATA / "kustomize", deploy, ignore=shutil.ignore_patterns("prod", "replaced"))
    for flag in ("--watch", "--follow"):
        convert(deploy, flag, "--in-place")
        for overlay in ("merge-patches", "json-patches", "renamed"):
            converted = invoke("convert", flag, "-f-", stdin=old_builds[overlay]).stdout
            assert by_name(build(deploy / overlay)) == by_name(converted), (flag, overlay)
    assert "suspend: false" not in (deploy / "merge-patches/patches.yaml").read_text()


def test_follow_adopts_a_cronjob_whose_file_is_somebody_elses(convert, deploy):
    theirs = {"job.yaml": cronjob(suspend=False), "kustomization.yaml": {"resources": ["job.yaml"]}}
    write(deploy.parent / "vendor", theirs)
    write(deploy, {"kustomization.yaml": {"resources": ["../vendor"], "namePrefix": "p-"}})
    before = contents(deploy.parent / "vendor")
    convert(deploy, "--follow", "--in-place")
    built = by_name(build(deploy))
    assert built["CronJob", "p-job"]["spec"]["suspend"] is True
    assert built["ScheduledTask", "p-job"]["spec"]["cronJobRef"]["name"] == "p-job"
    assert contents(deploy.parent / "vendor") == before
    assert convert(deploy, "--follow").stdout == ""


def test_validate_notices_the_names_that_a_build_without_the_component_leaves_behind(
    invoke, deploy
):
    shutil.copytree(DATA / "kustomize/base", deploy)
    converted = invoke("convert", "-f", deploy / "cronjob.yaml")
    assert "ontick convert -k" in converted.stderr
    (deploy / "cronjob.yaml").write_text(converted.stdout)
    with (deploy / "kustomization.yaml").open("a") as kustomization:
        kustomization.write("namePrefix: prod-\n")
    found = json.loads(invoke("validate", "-f-", "-ojson", stdin=build(deploy)).stdout)
    assert sorted(
        each["field"].removeprefix("spec.jobTemplate.spec.template.spec.") for each in found
    ) == [
        "containers[0].envFrom[0].configMapRef.name",
        "containers[0].env[1].valueFrom.secretKeyRef.name",
        "serviceAccountName",
        "volumes[0].configMap.name",
    ]


def test_a_diff_changes_nothing_and_a_second_conversion_finds_nothing(convert, deploy):
    shutil.copytree(DATA / "kustomize/base", deploy)
    file = deploy / "cronjob.yaml"
    file.write_text(file.read_text(), "utf-8-sig", newline="\r\n")
    file.chmod(0o640)
    write(deploy, {"unused.yaml": cronjob()})
    before = contents(deploy)
    result = convert(deploy)
    assert "\n+kind: ScheduledTask\n" in result.stdout
    assert "unused.yaml: warning: mentions a CronJob" in result.stderr
    assert contents(deploy) == before

    convert(deploy, "--in-place")
    assert file.read_bytes().startswith(b"\xef\xbb\xbfapiVersion: ontick.dev/v1\r\n")
    assert file.stat().st_mode & 0o777 == 0o640
    assert convert(deploy).stdout == ""


def replacing(field, **select):
    source = {"kind": "CronJob", "fieldPath": "spec.failedJobsHistoryLimit"}
    return {
        "replacements": [{"source": source, "targets": [{"select": select, "fieldPaths": [field]}]}]
    }


def patching(operation, **target):
    return {"patches": [{"target": target, "patch": json.dumps([operation])}]}


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        (
            {
                "../vendor/a.yaml": cronjob("theirs"),
                "../vendor/kustomization.yaml": {"resources": ["a.yaml"]},
            },
            {"resources": ["job.yaml", "../vendor"]},
            "CronJob theirs comes from a chart, a remote base or a file outside",
        ),
        ({"../prod/kustomization.yaml": {"resources": ["../deploy"]}}, {}, "is outside it"),
        ({}, {"resources": ["job.yaml", "missing.yaml"]}, "does not build"),
        (
            {},
            patching(
                {"op": "replace", "path": "/spec/schedule", "value": "61 * * * *"}, name="job"
            ),
            "CronJob job: spec.schedule: ",
        ),
        (
            {},
            patching(
                {"op": "add", "path": "/spec/jobTemplate/spec/suspend", "value": True},
                kind="Cron.*",
            ),
            "ScheduledTask job would differ in spec.jobTemplate.spec.suspend",
        ),
        (
            {},
            replacing("spec.startingDeadlineSeconds", kind="CronJob"),
            "set the field with a patch",
        ),
        (
            {},
            replacing("spec.startingDeadlineSeconds", name="job"),
            "would not build once converted",
        ),
    ],
    ids=["foreign", "overlay outside", "broken", "bad patch", "wildcard", "unit", "moved field"],
)
def test_what_cannot_be_converted_is_named_and_no_file_changes(
    convert, deploy, files, settings, message
):
    job = cronjob(startingDeadlineSeconds=60, failedJobsHistoryLimit=2)
    write(deploy, {"job.yaml": job, "kustomization.yaml": {"resources": ["job.yaml"]} | settings})
    write(deploy, files)
    before = contents(deploy.parent)
    assert message in convert(deploy, "--in-place", exits=1).stderr
    assert contents(deploy.parent) == before


def test_a_write_that_fails_halfway_is_undone(convert, deploy, monkeypatch):
    def replace_all_but_the_kustomization(source, target, replace=os.replace):
        if Path(target) == deploy / "kustomization.yaml":
            raise PermissionError(13, "Permission denied", str(target))
        replace(source, target)

    write(deploy, {"job.yaml": cronjob(), "kustomization.yaml": {"resources": ["job.yaml"]}})
    before = contents(deploy)
    monkeypatch.setattr(os, "replace", replace_all_but_the_kustomization)
    assert "no file was changed" in convert(deploy, "--in-place", exits=1).stderr
    assert contents(deploy) == before
    assert not (deploy / "components").exists()


def test_without_kustomize_nothing_is_converted(invoke, tmp_path):
    result = invoke("convert", "-k", DATA / "kustomize", env={"PATH": str(tmp_path)}, exits=1)
    assert "neither kustomize nor kubectl" in result.stderr


def test_a_patch_given_as_a_file_gets_the_cure(invoke):
    result = invoke("convert", "-f", DATA / "kustomize/prod/patch.yaml", exits=1)
    assert "spec.schedule: is required; if this is a Kustomize patch" in result.stderr

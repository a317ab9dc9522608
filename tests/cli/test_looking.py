"""The commands that look at tasks on a cluster."""

import json
import re
import subprocess

import pytest

from devtools.cluster.waiting import wait_for
from tests.cli.manifests import job_template, until_exists
from tests.deploy.accounts import user
from tests.tasks import MISSING_IMAGE, UNTIL_STOPPED, Task, container, shell, template

FAILS = r"echo attempt $ONTICK_ATTEMPT; printf '\033[2J[red]disk full\n'; exit 7"


def rows(text):
    return [re.split(" {3,}", line.strip()) for line in text.splitlines()]


@pytest.mark.usefixtures("node", "operator")
def test_a_failure_can_be_seen_from_every_side(ontick, inline, cluster, namespace):
    marked = {"labels": {"test": namespace}}
    retry = {"maxAttempts": 2, "delay": "0s"}
    Task(cluster, namespace, "bad", metadata=marked, retry=retry, **shell(FAILS)).phase("Failed")
    good = Task(cluster, namespace, "good", trigger={"at": "2127-01-01"})
    good.request("run")
    good.count("succeeded", 1)

    header, bad, good = rows(ontick("list").stdout)
    assert header == ["NAME", "SCHEDULE", "PHASE", "NEXT RUN", "LAST RUN", "RECENT", "PROBLEMS"]
    assert [*bad[:4], *bad[5:]] == ["bad", "once after 0s", "Failed", "-", "✗", "Failing"]
    assert re.fullmatch(r"good\|at 2127-01-01\|Scheduled\|in \d+d\|(now|.* ago)\|✓", "|".join(good))

    _, letter = rows(ontick("dead-letters", "-A", "-l", f"test={namespace}").stdout)
    assert letter[:3] == [namespace, "bad", "1"]
    assert letter[5:] == ["2", "Error, exit code 7", r"\x1b[2J[red]disk full"]

    description = ontick("describe", "bad").stdout
    assert description.count("Error, exit code 7") == 2
    assert f"ontick replay bad 1 -n {namespace}" in description
    assert "attempt 2:\n  attempt 2\n  \\x1b[2J[red]disk full\n" in description
    assert "\x1b" not in description
    assert "disk full" in inline("runs", "-owide").stdout

    assert ontick("logs", "bad").stdout == "attempt 2\n\\x1b[2J[red]disk full\n"
    first = inline("logs", "bad", "--run=1", "--attempt=1", "--raw").stdout
    assert first == "attempt 1\n\x1b[2J[red]disk full\n"
    assert "lists no run 9; it lists 1" in inline("logs", "bad", "--run=9", exits=1).stderr


@pytest.mark.usefixtures("node", "operator")
def test_the_end_of_a_log_is_shown_only_to_those_who_may_read_it(
    inline, cluster, namespace, new_task, monkeypatch
):
    scripts = {"secret": "seq 50; echo hunter$((1 + 1)); echo", "mute": "true"}
    scripts["wide"] = "head -c 300000 /dev/zero | tr '\\0' x"
    once = {"maxAttempts": 1}
    for task in [new_task(k, retry=once, **shell(f"{v}; false")) for k, v in scripts.items()]:
        task.phase("Failed")

    def messages(*flags):
        return {row[0]: row[-1] for row in rows(inline("dead-letters", *flags).stdout)[1:]}

    assert messages() == {
        "secret": "hunter2",
        "mute": "(log: it is empty)",
        "wide": "(log: its last lines are too long; use `ontick logs`)",
    }
    assert "attempt 1:\n  33\n" in inline("describe", "secret").stdout
    assert "hunter2" not in inline("dead-letters", "-ojson").stdout

    for name, right in (("configmaps", "list pods"), ("pods", "get pods/log")):
        resources = ["scheduledtasks", name]
        rules = [
            {"apiGroups": ["ontick.dev", ""], "resources": resources, "verbs": ["get", "list"]}
        ]
        viewer = ("--kubeconfig", user(cluster, name, namespace, rules=rules).kubeconfig)
        assert set(messages(*viewer).values()) == {f"(log: you may not {right})"}
        described = inline("describe", "secret", *viewer).stdout
        assert f"No log of run 1, attempt 1: you may not {right}\n" in described
        assert "hunter2" not in described
        assert "ontick logs" not in described

    with monkeypatch.context() as patch:
        patch.setattr("ontick.cli.cluster.log_tails._MOST_LOGS", 1)
        assert list(messages().values())[1:] == ["(log: not read here; use `ontick logs`)"] * 2
    cluster.delete_all("Pod", namespace)
    assert set(messages().values()) == {"(log: the pod is gone)"}


@pytest.mark.usefixtures("node", "operator")
def test_logs_follow_an_attempt_from_before_its_pod_starts(ontick, cluster, namespace, tmp_path):
    slow = {
        "initContainers": [{"name": "i", "image": "i", "command": until_exists(tmp_path / "a")}]
    }
    work = job_template(pod=slow, command=until_exists(tmp_path / "b"))
    Task(cluster, namespace, jobTemplate=work).phase("Running")
    process = ontick.start("logs", "task", "-f")
    assert process.stderr.readline().startswith("waiting: ")
    (tmp_path / "a").touch()
    assert process.stdout.readline() == "waiting\n"
    (tmp_path / "b").touch()
    assert ontick.finish(process).stdout == "done\n"


@pytest.mark.usefixtures("node", "operator")
def test_logs_show_why_the_main_container_never_ran(inline, cluster, namespace):
    once = {"maxAttempts": 1}
    work = template(container("main", "true"), initContainers=[container("i", "echo no db; false")])
    init = Task(cluster, namespace, "init", retry=once, **work)
    image = Task(cluster, namespace, "image", retry=once, image=MISSING_IMAGE, pendingTimeout="1s")
    init.phase("Failed")
    image.phase("Failed")
    assert inline("logs", "init").stdout == "no db\n"
    assert "it ended with NeverStarted" in inline("logs", "image", exits=1).stderr


@pytest.mark.usefixtures("node", "operator")
def test_logs_show_the_container_that_matters(inline, cluster, namespace):
    slow = template(container("main", "true"), initContainers=[container("i", UNTIL_STOPPED)])
    Task(cluster, namespace, "slow", **slow)
    pair = template(container("a", "echo fine"), container("b", "echo broken; false"))
    labels = {"own": "selector"}
    pair["jobTemplate"]["spec"] |= {"manualSelector": True, "selector": {"matchLabels": labels}}
    pair["jobTemplate"]["spec"]["template"]["metadata"] = {"labels": labels}
    Task(cluster, namespace, "pair", retry={"maxAttempts": 1}, **pair).phase("Failed")

    assert inline("logs", "pair").stdout == "broken\n"
    assert inline("logs", "pair", "-c", "a").stdout == "fine\n"
    assert "container c is not valid" in inline("logs", "pair", "-c", "c", exits=1).stderr
    cluster.kubectl("delete", "pods", "--selector=own", f"--namespace={namespace}")
    assert "has no pod any more" in inline("logs", "pair", exits=1).stderr
    wait_for(lambda: inline("logs", "slow", exits=None).stdout == "working\n", "the init's output")
    assert "has no output" in inline("logs", "slow", "-c", "main", exits=1).stderr


def test_tasks_can_be_looked_at_while_no_operator_runs(ontick, inline, cluster, namespace):
    for name in ("a", "b"):
        Task(cluster, namespace, name, trigger={"cron": "@daily"})
    Task(cluster, namespace, "broken", trigger={"cron": "\x1b[2J"})

    listed = inline("list")
    assert rows(listed.stdout)[3][:3] == ["broken", r"\x1b[2J", "Unseen"]
    assert "No operator has seen 3 tasks" in listed.stderr
    assert "no operator has seen this task" in inline("describe", "stask/a").stdout
    assert len(json.loads(inline("list", "-ojson").stdout)["items"]) == 3
    [midnight] = json.loads(ontick("timeline", "-ojson").stdout)
    assert midnight["tasks"] == ["a", "b"]
    missing = inline("describe", "c", exits=1)
    assert missing.stderr == f'error: there is no task "c" in namespace {namespace}\n'


def test_kubectl_completes_the_names_of_tasks(ontick, offline, cluster, namespace):
    for name in ("report", "sync"):
        Task(cluster, namespace, name, trigger=None)
    script = offline("completion", "kubectl").stdout
    result = subprocess.run(
        ["sh", "-c", script, "sh", "describe", "-n", namespace, "re"],
        env=ontick.env | {"PATH": f"{ontick.path.parent}:{ontick.env['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert result.stdout.split() == ["report", ":0"]

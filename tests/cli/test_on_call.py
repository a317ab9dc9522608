"""What the person on call does: other values, pauses, many tasks at once, and who did it."""

import json
import os
import pty

import pytest

from tests.cli.manifests import stream
from tests.cli.manifests import task as manifest
from tests.deploy.accounts import user
from tests.tasks import shell
from tests.versions import MINOR

YEARLY = {"cron": "@yearly"}
SHOP = {"labels": {"team": "shop"}}
PARAMETERS = [
    {"name": "CUSTOMER", "pattern": "(?s).*", "description": "Only this customer"},
    {"name": "MODE", "default": "full", "choices": ["full", "quick"]},
]


def whoami(cluster):
    return cluster.kubectl("auth", "whoami", "-ojsonpath={.status.userInfo.username}").stdout


def annotations(task):
    return task.get()["metadata"].get("annotations", {})


def on_a_terminal(ontick, *args, typed, exits=0):
    """The result, and what standard error drew."""
    keyboard, terminal = pty.openpty()
    process = ontick.start(*args, stdin=terminal, stderr=terminal)
    os.close(terminal)
    os.write(keyboard, typed)
    drawn = b""
    with (
        os.fdopen(keyboard, "rb", buffering=0) as screen,
        pytest.raises(OSError, match="Input/output"),
    ):
        while True:
            drawn += screen.read(4096)
    stdout, _ = process.communicate(timeout=120)
    assert process.returncode == exits, drawn
    return stdout, drawn.decode()


@pytest.mark.usefixtures("node", "operator")
def test_a_failed_run_for_one_customer_is_found_and_replayed(ontick, inline, cluster, new_task):
    script = shell('echo "$MODE"; [ $ONTICK_ATTEMPT = 2 ]')
    task = new_task(trigger=YEARLY, parameters=PARAMETERS, retry={"maxAttempts": 1}, **script)
    assert "choose one of full, quick" in inline("run", "task", "-pMODE=slow", exits=1).stderr
    value, reason = "O'Neil $(X)\n\x1b[2J", "[bold]late\x1b[2J"
    ontick("run", "task", "-p", f"CUSTOMER={value}", "--reason", reason)
    inline("backfill", "task", "2020-01-01", "2020-01-01", "-p", "MODE=quick")
    backfilled, asked = task.count("failed", 2)["deadLetters"]
    assert (asked["parameters"], asked["note"]) == ({"CUSTOMER": value}, reason)
    assert backfilled["parameters"] == {"MODE": "quick"}
    assert asked["requestedBy"] == backfilled["requestedBy"] == whoami(cluster)
    assert annotations(task) == {}
    assert "\x1b" not in task.event("RequestAccepted")["message"]

    listed = ontick("runs", "--state", "failed", "--since", "1h").stdout
    assert [row.split()[1] for row in listed.splitlines()] == ["RUN", "2", "1"]
    described = inline("describe", "task").stdout
    for shown in (listed, described, inline("dead-letters").stdout):
        assert "MODE=quick" in shown
        assert r"$(X)\n\x1b[2J" in shown
    assert r"[bold]late\x1b[2J" in described
    assert "ontick logs task --run 2" in described
    assert inline("runs", "task", "--state=Succeeded", "-ojson").stdout == "[]\n"
    wide = cluster.kubectl("get", "stask", "-n", task.namespace, "-owide").stdout.splitlines()
    assert wide[1][wide[0].index("DEAD LETTERS") :].startswith("2 ")
    assert wide[1][wide[0].index("LAST RUN") :][0].isdigit()

    cluster.delete_all("Pod", task.namespace)
    assert "ontick logs" not in inline("describe", "task").stdout

    plan = inline("dismiss", "--all", "--since=1h", "--dry-run", "-ojson").stdout
    assert [each["request"] for each in json.loads(plan)] == ["dismiss 2", "dismiss 1"]
    assert ontick("replay", "--all", "--since=1h").stdout.endswith("2 of 2 done.\n")
    status = task.count("succeeded", 2)
    assert "lastSuccessfulSlot" not in status
    assert inline("replay", "task", "--all").stderr == "There is nothing to do.\n"

    words = f"ontick run -n {task.namespace} task -p "
    completing = {"_ONTICK_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": "6"}
    ontick.env |= completing
    offered = ontick().stdout.split()
    assert offered == ["plain,CUSTOMER=", "plain,MODE=full", "plain,MODE=quick"]


def test_a_teams_tasks_are_paused_together(ontick, inline, cluster, namespace, new_task, operator):
    first, second = (new_task(name, trigger=YEARLY, metadata=SHOP) for name in ("a", "b"))
    idle, other = new_task("c", trigger=None, metadata=SHOP), new_task("d", trigger=YEARLY)
    idle.seen()
    pause = ("suspend", "-l", "team=shop", "--for", "2h", "--reason", "upgrade")
    assert "It would make 3 changes to 3 tasks" in inline(*pause, "--dry-run").stdout
    plan, drawn = on_a_terminal(ontick, *pause, typed=b"n\n", exits=1)
    assert [row.split()[1] for row in plan.splitlines()] == ["TASK", "a", "b", "c"]
    assert "suspendedUntil" not in first.status

    summary, drawn = on_a_terminal(ontick, *pause, typed=b"y\n")
    assert summary.endswith("3 of 3 done.\n")
    assert "3/3" in drawn
    assert second.get()["metadata"]["generation"] == 1
    assert "suspendedUntil" not in other.status
    who = f"by {whoami(cluster)}"
    assert f"{who}: upgrade" in first.event("Suspended")["message"]
    for command in (("list",), ("describe", "a")):
        shown = inline(*command).stdout
        assert f"until {first.status['suspendedUntil']}" in shown
        assert f"{who}: upgrade" in shown
    cluster.kubectl("api-resources")  # Its cache of categories may be older than the CRD.
    everything = cluster.kubectl("get", "all", "-n", namespace, "-oname").stdout
    assert "scheduledtask.ontick.dev/d" in everything
    if MINOR >= 31:
        by_phase = ("-n", namespace, "-oname", "--field-selector=status.phase=Scheduled")
        assert cluster.kubectl("get", "stask", *by_phase).stdout == "scheduledtask.ontick.dev/d\n"

    past = inline("suspend", "d", "--until", "2020-01-01", exits=1).stderr
    assert "in the past" in past
    inline("suspend", "a", "--reason", "broken")
    assert first.status["specSuspension"] == {"requestedBy": whoami(cluster), "note": "broken"}
    assert inline("resume", "--all").stdout.endswith("3 of 3 done.\n")
    assert [each.status["phase"] for each in (first, second)] == ["Suspended", "Scheduled"]
    inline("resume", "a")
    assert who in first.event("Resumed")["message"]

    skipping = ontick("skip", "-l", "team=shop", "-ojson", exits=1)
    assert [each["result"] for each in json.loads(skipping.stdout)] == ["Done", "Done", "Failed"]
    assert skipping.stderr.endswith("2 of 3 done, 1 failed.\n")
    inline("cancel", "a", "skip")
    assert ["skip" in each.status for each in (first, second)] == [False, True]

    # Who may not change the spec is told so for each task, and can still pause for a time.
    rules = [{"apiGroups": ["ontick.dev"], "resources": ["scheduledtasks"], "verbs": ["*"]}]
    as_guest = ("--kubeconfig", user(cluster, "guest", namespace, rules=rules).kubeconfig)
    assert "0 of 4 done, 4 failed" in inline("suspend", "--all", *as_guest, exits=1).stdout
    inline("suspend", "d", "--for=1h", *as_guest)
    assert other.status["suspension"]["requestedBy"].endswith(":guest")

    operator.stop()
    silence = inline("skip", "--all", "--answer-timeout=1s", exits=3)
    assert silence.stdout.endswith("0 of 4 done, 4 got no answer.\n")
    assert [annotations(each) for each in (first, second, idle, other)] == [{}] * 4
    assert "no tasks" in inline("resume", "-l", "team=typo", exits=1).stderr


@pytest.mark.usefixtures("node", "operator")
def test_a_replay_names_what_it_cannot_reach_and_many_tasks_are_run_together(inline, new_task):
    spec = {"trigger": YEARLY, "retry": {"maxAttempts": 1}, "deadLetterLimit": 1, "metadata": SHOP}
    script = shell("[ $ONTICK_RUN_ID -gt 2 ] || [ $ONTICK_ATTEMPT = 2 ]")
    task, stopped = new_task("a", **spec, **script), new_task("b", suspend=True, **spec)
    years = ("backfill", "-l", "team=shop", "2020-01-01", "2021-01-01")
    plan = inline(*years).stdout
    assert f"{task.namespace}/b   " in plan.partition("NAMESPACE")[0]
    assert plan.endswith("1 of 1 done.\n")
    task.count("failed", 2)

    replayed = inline("replay", "--all", "--since=3h")
    assert replayed.stdout.endswith("1 of 1 done.\n")
    warning, command = replayed.stderr.splitlines()
    assert "leaves out 1 failed run that deadLetterLimit dropped" in warning
    inline(*command.partition("#")[0].split()[1:])
    assert task.count("succeeded", 2)["history"][0]["scheduledTime"] == "2020-01-01T00:00:00Z"
    assert inline("replay", "--all").stderr == "There is nothing to do.\n"

    assert stopped.status["counts"]["succeeded"] == 0
    assert inline("run", "--all", "--include-suspended").stdout.endswith("2 of 2 done.\n")
    stopped.count("succeeded", 1)
    stopped.edit(trigger={"cron": "@daily"})
    assert "these are 369" in inline(*years, "--include-suspended", exits=2).stderr


@pytest.mark.parametrize(
    "words",
    [
        ("suspend",),
        ("suspend", "-l", ""),
        ("suspend", "task", "-A"),
        ("suspend", "task", "--until", "tomorrow"),
        ("skip", "task", "--reason", "x" * 257),
    ],
    ids=lambda words: " ".join(words)[:30],
)
def test_a_wrong_command_line_is_refused_before_any_cluster_is_asked(invoke, words):
    invoke(*words, exits=2)


def test_validate_finds_the_faults_of_parameters_and_of_requests(invoke):
    broken = manifest("a", parameters=[*PARAMETERS, {"name": "MODE", "pattern": "("}])
    doubtful = manifest("b", parameters=PARAMETERS, env=[{"name": "MODE", "value": "x"}])
    doubtful["metadata"]["annotations"] = {
        "request.ontick.dev/good": "run MODE=quick",
        "request.ontick.dev/value": "run MODE=slow",
        "request.ontick.dev/past": "suspend 2020-01-01",
        "requested-by.ontick.dev/good": "alice",
    }
    lines = invoke("validate", "-f", "-", stdin=stream(broken, doubtful), exits=1).stdout
    found = [line.split(": ")[1:3] for line in lines.splitlines()[:-1]]
    assert [(kind, path.rpartition("/")[2].rstrip('"]')) for kind, path in found] == [
        ("error", "spec.parameters[2].name"),
        ("error", "spec.parameters[2].pattern"),
        ("warning", "value"),
        ("warning", "past"),
        ("warning", "good"),
        ("warning", "spec.parameters[1].name"),
    ]

"""Shows through kubectl what happens to three tasks."""

import shlex
from collections.abc import Callable

from rich.console import Console

from devtools.cluster.client import Cluster, Object
from devtools.cluster.waiting import wait_for
from devtools.demo.stage import EXAMPLES

_ATTEMPTS = (
    'jsonpath={range .status.deadLetters[0].attempts[*]}{.number} {.reason} {.exitCode}{"\\n"}{end}'
)
_EVENTS = "custom-columns=TYPE:.type,REASON:.reason,MESSAGE:.message"


def tour(cluster: Cluster) -> None:
    console = Console(highlight=False, markup=False, soft_wrap=True)

    def say(text: str) -> None:
        console.print(f"\n# {text}", style="bold")

    def kubectl(*args: str) -> None:
        console.print(f"$ kubectl {shlex.join(args)}", style="cyan")
        console.print(cluster.kubectl(*args).stdout.rstrip())

    def until(name: str, what: str, holds: Callable[[Object], object]) -> None:
        def reached() -> object:
            task = cluster.get("ScheduledTask", name, "default")
            return task and "phase" in task["status"] and holds(task["status"])

        wait_for(reached, f"{name} to {what}")

    say("Three tasks: one recurs, one fails once, and one always fails.")
    kubectl("apply", *(f"--filename={path}" for path in EXAMPLES))
    until("broken-export", "be seen", lambda status: True)
    kubectl("get", "scheduledtasks")

    say("A first attempt has failed. The status says what comes next.")
    until("flaky-upload", "fail once", lambda s: s["phase"] == "Retrying" or s["history"])
    kubectl("get", "stask", "-o", "custom-columns=NAME:.metadata.name,MESSAGE:.status.message")

    say("The retry succeeds. Each attempt is a Job of its own, and the Events tell the story.")
    until("flaky-upload", "succeed", lambda status: status["phase"] == "Completed")
    kubectl("get", "jobs", "-l", "ontick.dev/task=flaky-upload")
    kubectl("get", "events", "--field-selector=involvedObject.name=flaky-upload", "-o", _EVENTS)

    say("The other has used up its attempts. Its dead letter keeps the exit codes and the logs.")
    until("broken-export", "fail", lambda status: status["deadLetters"])
    kubectl("get", "stask", "broken-export", "-o", _ATTEMPTS)
    kubectl("logs", "--prefix", "-l", "ontick.dev/task=broken-export")

    say("Fix the task, and ask for the same run again.")
    patch = '{"spec": {"command": ["echo", "exported"]}}'
    kubectl("patch", "stask", "broken-export", "--type=merge", "-p", patch)
    kubectl("annotate", "stask", "broken-export", "request.ontick.dev/fixed=replay 1")
    until("broken-export", "succeed", lambda status: status["phase"] == "Completed")

    say("Meanwhile the recurring task has run on time.")
    until("heartbeat", "run twice", lambda s: s["counts"]["succeeded"] >= 2 and not s["active"])
    kubectl("logs", "-l", "ontick.dev/task=heartbeat")
    kubectl("get", "scheduledtasks")
    say("That is all. `make sandbox` leaves a cluster like this one up for you.")

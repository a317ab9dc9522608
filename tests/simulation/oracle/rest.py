"""What must hold of a task and its Jobs once all has gone quiet."""

from tests.simulation.cluster.objects import (
    JOBS,
    PODS,
    is_finished,
    is_gated,
    is_live,
    name,
    owner,
    uid,
)
from tests.simulation.oracle.requests import tokens_of
from tests.simulation.oracle.violation import require
from tests.simulation.oracle.write import attempts_of
from tests.simulation.timeline import instant

_MOST_ANSWERS = 32


def check_task_at_rest(task, slots, requests):
    spec, status = task["spec"], task["status"]

    def expect(holds, complaint):
        require(holds, f"{name(task)}: {complaint}, at rest with: {status.get('message')}")

    expect(status["observedGeneration"] == task["metadata"]["generation"], "an edit is unseen")
    expect("suspendedUntil" not in status, "a timed suspension has not ended")
    expect(not status["active"], "a run has not ended")
    expect(len(status["requests"]) == min(len(tokens_of(task)), _MOST_ANSWERS), "a request waits")
    expect(not status["backfills"] and not requests.owed_backfill, "a backfill is unfinished")
    held = spec.get("onFailure") == "Hold" and status["deadLetters"]
    if not (held or spec.get("suspend") or spec.get("cancel")):
        expect(not slots.open_slots, f"{[*map(instant, slots.open_slots)]} are unaccounted for")
        expect("nextRunTime" not in status, "a slot is still due")


def check_workloads_at_rest(storage, tasks, attempts):
    """Whoever deletes a task and orphans its Jobs has asked for them to be left as they are."""
    statuses = {uid(task): task["status"] for task in tasks}
    for job in storage.all(JOBS):
        if owner(job):
            _, entry = attempts_of(statuses[owner(job)]).get(name(job), (None, {}))
            require(entry.get("jobUID") == uid(job), f"Job {name(job)} is listed nowhere")
            require(is_finished(job), f"Job {name(job)} has not ended")
            held = "ontick.dev/ttl-seconds-after-finished" in job["metadata"]["annotations"]
            require(not held, f"Job {name(job)} has outlived its TTL")
    for pod in storage.all(PODS):
        if uid(attempts.of_pod(pod).task) in statuses:
            require(not is_gated(pod), f"pod {name(pod)} is still gated")
            require(not is_live(pod), f"pod {name(pod)} has not ended")

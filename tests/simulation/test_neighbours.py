"""Whatever goes on in other namespaces, a quiet one is served within two seconds."""

from collections import Counter

import pytest

from ontick.controller.settings import Limits
from tests.simulation.cluster.objects import JOBS, TASKS, is_finished, label
from tests.simulation.replicas.client import Mishap
from tests.simulation.scenes import every, let_pods, once_at, seconds_until, started_pods, status_of
from tests.simulation.world import World

TARGET_SECONDS = 2


def crowd(world, namespace, size, spec):
    for number in range(size):
        world.user.create(f"{namespace}-{number}", spec, namespace=namespace)


def slow_webhooks(seconds, namespaces=1):
    def begin(world):
        def mishap(request):
            held = request.method == "POST" and request.namespace != "default"
            return Mishap.LOST_REQUEST if held else None

        world.mishap, world.seconds_to_give_up = mishap, lambda: seconds
        for number in range(namespaces):
            crowd(world, f"slow{number}", 60 // namespaces, once_at(0.5 + number % 3, priority=1))

    return begin


def high_priority(world):
    crowd(world, "busy", 30, every(1, until=600, priority=1))


def full_quota(world):
    serve = world.api.serve

    def serve_with_quota(request):
        world.api.job_quota_full = request.namespace == "full"
        return serve(request)

    world.api.serve = serve_with_quota
    crowd(world, "full", 50, once_at(1))


@pytest.mark.parametrize(
    "neighbour",
    [slow_webhooks(8), slow_webhooks(30), slow_webhooks(30, 12), high_priority, full_quota],
    ids=["slow webhook", "hanging webhook", "twelve hanging webhooks", "high priority", "quota"],
)
def test_launches_outcomes_requests_cancellations_and_timeouts_do_not_wait(neighbour):
    world = World()
    let_pods(world, run_seconds=0.1, pull_seconds=0.1)
    neighbour(world)
    world.run(4)

    def jobs():
        return [job for job in world.storage.all(JOBS) if label(job, "ontick.dev/task") == "quiet"]

    def is_stopped(run_id):
        running = (run for run in status_of(world, task)["active"] if run["state"] == "Running")
        return run_id not in [run["id"] for run in running]

    spec = once_at(5, concurrencyPolicy="Allow", priority=-100, attemptTimeout="2s")
    task = world.user.create("quiet", spec)
    world.run(1)
    delays = {"launch": seconds_until(world, jobs)}

    seconds_until(world, lambda: is_finished(jobs()[0]))
    delays["outcome"] = seconds_until(world, lambda: status_of(world, task)["history"])

    let_pods(world, run_seconds=100, pull_seconds=0.1, stop_seconds=20)
    world.user.ask(task, "run")
    world.user.ask(task, "run")
    delays["requests"] = seconds_until(world, lambda: len(jobs()) == 3)

    world.user.ask(task, "cancel 2")
    delays["cancellation"] = seconds_until(world, lambda: is_stopped(2))

    seconds_until(world, lambda: is_stopped(3))
    (started,) = (
        work.started
        for work in started_pods(world)
        if (label(work.pod, "ontick.dev/task"), label(work.pod, "ontick.dev/run")) == ("quiet", "3")
    )
    delays["timeout"] = world.timeline.now - (started + 2)

    assert {what: seconds for what, seconds in delays.items() if seconds > TARGET_SECONDS} == {}


def test_an_urgent_task_passes_a_crowd_and_the_crowd_says_that_it_waits():
    world = World(limits=Limits(launch_window=4))
    crowd(world, "default", 30, once_at(2))
    crowd(world, "other", 30, once_at(2))
    urgent = world.user.create("urgent", once_at(3, priority=100))
    world.run(3 + TARGET_SECONDS)

    assert "startTime" in status_of(world, urgent)["active"][0]["attempts"][0]
    world.job_controller.busy_until = world.timeline.now + 60

    def reasons():
        statuses = [task["status"] for task in world.storage.all(TASKS)]
        waiting = [status for status in statuses if not (status["active"] or status["history"])]
        return Counter(status.get("waitingReason") for status in waiting)

    seconds_until(world, lambda: None not in reasons())
    assert reasons().keys() == {"LaunchWindow"}

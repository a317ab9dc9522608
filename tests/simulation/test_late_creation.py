"""Behind a slow webhook, a Job can appear long after its sender has given up or handed over."""

from tests.simulation.cluster.objects import PODS
from tests.simulation.replicas.client import Mishap
from tests.simulation.scenes import let_pods, once_at, started_pods, status_of
from tests.simulation.world import World


def test_a_job_that_appears_during_a_live_read_is_not_taken_for_deleted():
    world = World()
    let_pods(world, run_seconds=20)
    world.freeze_seconds = lambda: 3
    task = world.user.create("report", once_at(5))
    held = []

    def mishap(request):
        if request.creates_job and not held:
            held.append(request)
            return Mishap.LOST_REQUEST
        if held and (request.method, request.kind) == ("GET", PODS):
            world.mishap = lambda request: None
            world.api.serve(held[0])
            return Mishap.FREEZE_BEFORE  # Long enough for the Job to get its pod.
        return None

    world.mishap = mishap
    world.oracle.check_end()

    assert [run["state"] for run in status_of(world, task)["history"]] == ["Succeeded"]
    assert len(started_pods(world)) == 1

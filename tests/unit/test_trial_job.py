"""The dry run chooses the launcher and the interim TTL."""

from dataclasses import replace

import pytest

from ontick.api.names import Launcher
from ontick.core.actions import ReleaseTtl
from ontick.core.snapshot import Reply
from ontick.core.workload.container import Container
from tests.tasks import container, template
from tests.unit.world import World


def direct_world():
    world = World(trigger={"cron": "0 * * * *"})
    world.leader = replace(world.leader, launcher=Launcher.DIRECT)
    return world


def test_a_change_to_the_direct_launcher_has_a_dry_run_of_its_own():
    world = direct_world()
    world.answer_dry_run = lambda job: Reply(
        world.now, code=422 if "managedBy" in job["spec"] else 201
    )
    world.run_until("10:00")
    assert (world.status.launcher, world.job.direct) == (Launcher.JOB_CONTROLLER, False)


def test_a_direct_job_that_a_later_webhook_has_queued_brings_another_dry_run():
    world = direct_world()
    world.run_until("10:00")
    assert world.job.direct

    world.answer_dry_run = lambda job: Reply(
        world.now,
        code=201,
        admitted=job
        | {
            "metadata": job["metadata"] | {"uid": "new", "creationTimestamp": "2027-01-07T10:00Z"},
            "spec": job["spec"] | {"suspend": True},
        },
    )
    world.jobs[world.job.name] = replace(world.job, queued=True)
    world.set_pod(Container(name="task", exit_code=0), live=False, completed=True)
    assert world.job.ending.succeeded
    world.run_until("11:00")
    assert not world.job.direct


@pytest.mark.parametrize(("most", "interim"), [(10**7, 86400), (7200, 3600), (600, 60)])
def test_under_a_policy_a_job_has_an_interim_ttl_until_its_outcome_is_recorded(most, interim):
    world = World(**template(container("task", "true"), job={"ttlSecondsAfterFinished": 60}))
    world.answer_dry_run = lambda job: Reply(
        world.now, code=201 if job["spec"].get("ttlSecondsAfterFinished", most) < most else 422
    )
    world.edit(priority=1)
    world.request("run")
    assert world.job.ttl == interim
    world.finish()
    assert len(world.did(ReleaseTtl)) == (interim != 60)

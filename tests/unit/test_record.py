"""What the status says for a post-mortem: which image ran, and who cancelled a run."""

from ontick.api import limits
from ontick.views.request_words import asked_for
from tests.unit.world import World


def test_each_attempt_keeps_the_image_that_it_ran():
    world = World(image="work:1", retry={"delay": "10s"})
    world.request("run")
    world.edit(image="work:2")
    world.finish(1)
    world.run_for("15s")
    assert [attempt.image for attempt in world.status.active[0].attempts] == ["work:1", "work:2"]


def test_the_image_is_the_main_containers_and_a_long_one_keeps_its_end():
    containers = [{"name": "proxy", "image": "proxy"}, {"name": "work", "image": "w" * 999 + ":7"}]
    template = {"spec": {"template": {"spec": {"containers": containers}}}}
    world = World(jobTemplate=template, mainContainer="work")
    world.request("run")
    image = world.status.active[0].attempts[0].image
    assert (len(image), image[-3:]) == (limits.MAX_IMAGE, "w:7")


def test_a_cancelled_run_names_who_started_it_and_who_cancelled_it_first():
    world = World()
    for token, value in (("ann", "run"), ("bob", "cancel 1"), ("eve", "cancel 1")):
        world.task.metadata.annotations[f"requested-by.ontick.dev/{token}"] = token
        world.request(value, token)
        if value == "run":
            world.start()
    world.finish(143)
    (run,) = world.status.history
    assert (run.state, run.requested_by, run.cancelled_by) == ("Cancelled", "ann", "bob")
    assert asked_for(run) == "by ann; cancelled by bob"

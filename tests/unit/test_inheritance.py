from datetime import timedelta

from ontick.api.spec import TaskSpec
from ontick.core.inheritance import Layer, as_in_force, inherited_from, with_values
from ontick.views.facts import declared
from tests.unit.world import World

FIRST = Layer("CronJob/billing", {"retry": {"maxAttempts": 7}, "concurrencyPolicy": "Allow"})
SECOND = Layer(
    "SchedulePolicy/all",
    {"retry": {"maxAttempts": 2, "fatalExitCodes": [3, 4]}, "expect": {"finishWithin": "2h"}},
)


def test_a_value_is_the_tasks_own_else_the_first_layers_else_the_default():
    own = {"concurrencyPolicy": "Forbid", "retry": {"delay": "1m", "maxAttempts": None}}
    spec = TaskSpec.model_validate({"image": "work"} | own)
    inherited = inherited_from([FIRST, SECOND], spec)
    assert [(each.field, each.value, each.source) for each in inherited] == [
        ("retry.maxAttempts", "7", FIRST.source),
        ("retry.fatalExitCodes", "[3, 4]", SECOND.source),
        ("expect.finishWithin", "2h", SECOND.source),
    ]
    spec = with_values(spec, inherited)
    assert (spec.concurrency_policy, spec.history_limit) == ("Forbid", 3)
    assert (spec.retry.max_attempts, spec.retry.fatal_exit_codes) == (7, [3, 4])
    assert (spec.retry.delay.seconds, spec.expect.finish_within) == (60, timedelta(hours=2))


def test_readers_see_inherited_values_until_the_task_sets_its_own():
    task = World().task
    task.status.inherited = inherited_from([FIRST], task.spec)
    task.spec = TaskSpec(image="work", concurrency_policy="Skip")
    facts = dict(declared(as_in_force(task)))
    assert facts["Policy"].startswith("Skip; 7 attempts")
    assert facts["Inherited"] == "from CronJob/billing: retry.maxAttempts 7"

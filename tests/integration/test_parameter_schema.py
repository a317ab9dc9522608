"""What the API server itself refuses of `spec.parameters`."""

import pytest

from devtools.cluster.client import ApiError

MODE = {"name": "MODE", "choices": ["full", "quick"]}
REFUSED = {
    "reserved": [{"name": "ONTICK_TASK", "pattern": "a"}],
    "set choices or pattern": [{"name": "A"}],
    "one of the choices": [MODE | {"default": "slow"}],
    "Duplicate value": [MODE, MODE],
    "should match": [{"name": "A-B", "pattern": "a"}],
}


def test_a_parameter_needs_a_free_name_a_bound_and_an_allowed_default(new_task):
    for cause, parameters in REFUSED.items():
        with pytest.raises(ApiError, match=cause):
            new_task(parameters=parameters)
    assert new_task(parameters=[MODE]).created["spec"]["parameters"] == [MODE]

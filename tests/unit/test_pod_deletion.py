"""Whether a pod ended before it was deleted, or because of that."""

import pytest

from ontick.core.workload.pod import read_pod


def second(number):
    return f"2027-03-01T00:00:{number:02}Z"


def pod(*, ended, deleted, grace):
    metadata = {"name": "pod", "uid": "1", "creationTimestamp": second(0)}
    metadata |= {"deletionTimestamp": second(deleted + grace), "deletionGracePeriodSeconds": grace}
    state = {"terminated": {"exitCode": 143, "startedAt": second(1), "finishedAt": second(ended)}}
    status = {"phase": "Failed", "containerStatuses": [{"name": "task", "state": state}]}
    return read_pod({"metadata": metadata, "spec": {}, "status": status})


@pytest.mark.parametrize(("ended", "ended_first"), [(8, True), (9, False), (10, False)])
def test_the_kubelets_final_deletion_does_not_move_the_time_of_the_first(ended, ended_first):
    first = pod(ended=ended, deleted=9, grace=30)

    last = pod(ended=ended, deleted=11, grace=0).after(first)

    assert last.ended_first == ended_first
    assert ended_first or last.deleted_at == first.deleted_at

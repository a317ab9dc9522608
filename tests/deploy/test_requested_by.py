"""Nobody can make a request in another's name."""

import pytest

from devtools.cluster.client import ApiError
from devtools.cluster.waiting import wait_for
from tests.deploy.accounts import user
from tests.deploy.manifests import task

REQUEST, BY, REASON = (f"{word}.ontick.dev/t" for word in ("request", "requested-by", "reason"))
PATCHER = [
    {"apiGroups": ["ontick.dev"], "resources": ["scheduledtasks"], "verbs": ["get", "patch"]}
]


def test_requested_by_names_the_caller_or_nobody(cluster, namespace):
    alice, bob = (user(cluster, name, namespace, rules=PATCHER) for name in ("alice", "bob"))
    as_alice, as_bob = (f"system:serviceaccount:{namespace}:{name}" for name in ("alice", "bob"))
    cluster.create(task("report", namespace))

    def annotate(account, annotations):
        account.patch(
            "ScheduledTask", "report", namespace, {"metadata": {"annotations": annotations}}
        )

    def refused(account, annotations):
        with pytest.raises(ApiError) as refusal:
            annotate(account, annotations)
        assert refusal.value.status == 403
        return refusal.value.message

    probe = ("annotate", "--dry-run=server", "-n", namespace, "stask/report", f"{BY}=nobody")
    wait_for(lambda: "denied" in bob.kubectl(*probe, check=False).stderr, "the policy to load")

    assert f"{BY} must name you, {as_bob}" in refused(bob, {REQUEST: "run", BY: as_alice})
    annotate(alice, {REQUEST: "run", BY: as_alice, REASON: "late input"})
    refused(bob, {REQUEST: "suspend 1d"})
    refused(bob, {REASON: "no reason"})
    refused(cluster, {REASON: "not even an administrator"})

    # Her request is in nobody's way.
    annotate(bob, {"request.ontick.dev/u": "run", "example.com/other": "x", "plain": "y"})
    annotate(bob, {REQUEST: None})
    # Her name cannot be used again, now that it is left behind. His own can, and so can none.
    refused(bob, {REQUEST: "run"})
    annotate(bob, {REQUEST: "run", BY: as_bob})
    annotate(alice, {REQUEST: "skip", BY: None})
    annotate(alice, None)

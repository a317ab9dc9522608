"""What a container makes of a parameter."""

import shlex

from tests.tasks import IMAGE

AWKWARD = 'it\'s "$(SECRET)" $$ $$(SECRET) `id` \\n\n\t\x1b[31m 名前 é=#$'


def test_a_container_prints_an_awkward_value_unchanged(
    cluster, namespace, node, operator, new_task
):
    secret = {"apiVersion": "v1", "kind": "Secret", "stringData": {"SECRET": "leaked"}}
    cluster.create(secret | {"metadata": {"name": "keys", "namespace": namespace}})
    task = new_task(
        trigger=None,
        parameters=[{"name": "TEXT", "pattern": "(?s).*"}],
        image=IMAGE,
        command=["sh", "-c", 'printf "%s|%s|\\n" "$TEXT" "$0"', "$(TEXT)"],
        envFrom=[{"secretRef": {"name": "keys"}}],
    )
    task.request(shlex.join(["run", f"TEXT={AWKWARD}"]))
    (run,) = task.count("succeeded", 1)["history"]
    assert run["parameters"] == {"TEXT": AWKWARD}
    (pod,) = task.pods()
    assert cluster.logs(pod["metadata"]["name"], namespace) == f"{AWKWARD}|{AWKWARD}|\n"

"""Pods that do not start."""

from tests.tasks import IMAGE, MISSING_IMAGE, container, reasons, shell, template


def test_a_bad_image_is_named_at_once_and_the_fixed_one_runs(node, operator, new_task):
    task = new_task(**shell("true") | {"image": MISSING_IMAGE}, retry={"delay": "0s"})
    task.waits("ContainerNotStarted", MISSING_IMAGE)

    task.edit(image=IMAGE, pendingTimeout="15s")
    (run,) = task.phase("Completed")["history"]
    assert reasons(run) == ["NeverStarted", "Completed"]
    assert MISSING_IMAGE in run["attempts"][0]["message"]
    assert "exitCode" not in run["attempts"][0]


def test_a_missing_secret_is_named_and_the_attempt_goes_on_once_it_exists(
    cluster, namespace, node, operator, new_task
):
    task = new_task(envFrom=[{"secretRef": {"name": "login"}}])
    task.waits("ContainerNotStarted", 'CreateContainerConfigError: secret "login" not found')

    metadata = {"name": "login", "namespace": namespace}
    cluster.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
    assert reasons(task.phase("Completed")["history"][0]) == ["Completed"]


def test_a_volume_that_does_not_mount_is_named_and_given_up(node, operator, new_task):
    work = container("work", "true", volumeMounts=[{"name": "keys", "mountPath": "/keys"}])
    volumes = [{"name": "keys", "secret": {"secretName": "keys"}}]
    task = new_task(**template(work, volumes=volumes), retry={"maxAttempts": 1})
    task.waits("ContainerNotStarted", 'secret "keys" not found')

    task.edit(pendingTimeout="1s")
    assert reasons(task.phase("Failed")["deadLetters"][0]) == ["NeverStarted"]


def test_an_init_container_that_hangs_counts_against_the_pending_timeout(node, operator, new_task):
    init = [container("wait-for-db", "trap 'exit 143' TERM; sleep 600 & wait")]
    task = new_task(**template(container("work", "true"), initContainers=init))
    task.waits("ContainerNotStarted", "wait-for-db")

    task.edit(pendingTimeout="1s", retry={"maxAttempts": 1})
    assert reasons(task.phase("Failed")["deadLetters"][0]) == ["NeverStarted"]

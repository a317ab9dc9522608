"""The released chart is upgraded, and the operator's pods come and go, while runs carry on."""

from tests.e2e.ticker import Ticker
from tests.tasks import reasons, shell


def test_upgrading_the_release_and_losing_the_leader_in_the_middle_of_a_run_lose_nothing(
    cluster, namespace, image, install, new_task
):
    release = install(released=True)
    ticker = Ticker(cluster, namespace)
    long = new_task(**shell("until [ -e /tmp/finish ]; do sleep 0.2; done"))
    name = long.running_pod()["metadata"]["name"]

    imported = ("--", "python3", "-c", "import ontick; print(ontick.__file__)")
    source = cluster.kubectl("exec", release.leader(), "-n", namespace, *imported).stdout
    assert source.startswith("/opt/released/")
    ticker.until_another_run_succeeds()

    before = set(release.pods())
    release.upgrade({"image": image, "operator": {"launchWindow": 4}})
    first = release.leader(other_than=before)
    (container,) = release.pods()[first]["spec"]["containers"]
    assert container["image"].endswith(f":{image['tag']}")
    assert "--launch-window=4" in container["args"]
    ticker.until_another_run_succeeds()

    # The chart's Role names one Lease, and that is enough to watch it.
    for pod in release.pods().keys() - before:
        assert "poll" not in cluster.logs(pod, namespace).lower()
    cluster.delete("Pod", first, namespace)
    release.leader(other_than={first, *before})
    ticker.until_another_run_succeeds()
    ticker.assert_each_slot_ran_once()

    # The container may end, and take the command with it, before the command has returned.
    cluster.kubectl("exec", name, "-n", namespace, "--", "touch", "/tmp/finish", check=False)
    assert [reasons(run) for run in long.phase("Completed")["history"]] == [["Completed"]]
    assert [pod["metadata"]["name"] for pod in long.pods()] == [name]
    restarts = {
        pod["status"]["containerStatuses"][0]["restartCount"] for pod in release.pods().values()
    }
    assert restarts == {0}

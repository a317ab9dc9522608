"""The console's pages in Chromium, about pods of a real kubelet."""

import pytest
from playwright.sync_api import expect

from devtools.cluster.operator import Console
from devtools.cluster.waiting import wait_for
from tests.console.browser.checks import set_hidden
from tests.tasks import MISSING_IMAGE, container, template


@pytest.fixture
def url(cluster, namespace, real_node, operator):
    if not real_node:
        pytest.skip("needs the real node; use `make e2e`")
    console = Console(cluster, "--namespace", namespace, "--auth=none")
    console.start()
    yield f"http://{console.address}"
    print(console.log)  # pytest shows it if the test failed
    console.close()


def test_the_overview_names_a_missing_image_and_a_missing_secret(page, url, new_task):
    specs = {
        MISSING_IMAGE: {"image": MISSING_IMAGE},
        'secret "login" not found': {"envFrom": [{"secretRef": {"name": "login"}}]},
    }
    tasks = {
        cause: new_task(f"task-{number}", pendingTimeout="50s", **spec)
        for number, (cause, spec) in enumerate(specs.items())
    }
    page.goto(url)
    for cause, task in tasks.items():
        problem = page.locator(f"#problem-{task.created['metadata']['uid']}")
        expect(problem).to_contain_text(cause, timeout=120_000)
        expect(problem).to_contain_text("CannotStart")


def test_a_live_log_that_rotates_is_whole_or_marks_its_gap(
    page, url, new_task, cluster, namespace, tmp_path
):
    (lines := tmp_path / "lines").touch()
    mount = {"name": "lines", "mountPath": "/lines"}
    spec = template(
        container("app", "tail -n +1 -f /lines", volumeMounts=[mount]),
        volumes=[{"name": "lines", "hostPath": {"path": str(lines)}}],
        terminationGracePeriodSeconds=0,
    )
    pod = new_task(**spec).running_pod()["metadata"]["name"]
    log, printed = page.locator(".log"), []

    def prints(count, padding=0):
        """The padding is a progress bar's earlier state, so it fills the file but not the page."""
        new = [f"line {len(printed) + number}\n" for number in range(count)]
        printed.extend(new)
        with lines.open("a") as file:
            file.writelines(f"{'.' * padding}\r{line}" for line in new)

    def first_bytes():
        options = ("--timestamps", "--limit-bytes=40")
        return cluster.kubectl("logs", pod, "-n", namespace, *options, check=False).stdout

    def rotate():
        before = wait_for(first_bytes, "the first line")
        prints(710, padding=15_000)  # Just over the kubelet's 10 MiB.
        wait_for(lambda: first_bytes() != before, "the kubelet to rotate the log")
        prints(3)

    def shown():
        expect(log).to_contain_text(printed[-1].strip())
        return "".join(log.locator(":scope > :not(.gap)").all_text_contents())

    prints(3)
    wait_for(lambda: page.goto(f"{url}/tasks/{namespace}/task/runs/1").ok, "the run's page")
    assert shown() == "".join(printed)
    rotate()
    assert (whole := shown()) == "".join(printed)
    expect(log.locator(".gap")).to_have_count(0)

    set_hidden(page, True)
    rotate()
    set_hidden(page, False)
    assert shown().startswith(whole)
    assert "".join(printed).endswith(shown().removeprefix(whole))
    expect(log.locator(".gap")).to_contain_text("the log was rotated")

    page.reload()
    expect(log.locator(".gap")).to_contain_text("the log was rotated")

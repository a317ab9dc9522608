"""The live log in Chromium and in Firefox, from a pod through a real API server."""

import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from devtools.cluster.tools import firefox
from devtools.cluster.waiting import wait_for
from ontick.console.settings import Auth
from ontick.console.web.routes import log as log_route
from tests.console.browser.checks import set_hidden
from tests.console.web.site import run, task
from tests.tasks import container


@pytest.fixture(params=["chromium", "firefox"])
def any_page(request, playwright):
    if request.param == "chromium":
        yield request.getfixturevalue("page")
        return
    # This channel speaks WebDriver BiDi, and so needs no patched Firefox.
    options = {"channel": "moz-firefox", "firefox_user_prefs": {"network.proxy.type": 0}}
    with playwright.firefox.launch(executable_path=firefox(), **options) as browser:
        yield browser.new_page()


@pytest.fixture
def pod(cluster, namespace, node, tmp_path):
    """Its container `app` prints what is added to a file. `helper` fails once `fail` exists."""
    fails = f"until [ -e {tmp_path}/fail ]; do sleep 0.1; done; echo helper broke; exit 1"
    (tmp_path / "lines").touch()
    containers = [
        container("app", f"tail -n +1 -s 0.1 -f {tmp_path}/lines"),
        container("helper", fails),
    ]
    spec = {"containers": containers, "restartPolicy": "Never", "terminationGracePeriodSeconds": 0}
    metadata = {"name": "pod", "namespace": namespace}
    metadata["labels"] = {"batch.kubernetes.io/job-name": "job-1-1"}
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    printed = []

    def prints(count):
        lines = [f"line {len(printed) + number}\n" for number in range(count)]
        printed.extend(lines)
        with (tmp_path / "lines").open("a") as file:
            file.writelines(lines)
        last = ("logs", "pod", "-c", "app", "-n", namespace, "--tail=1")
        wait_for(lambda: cluster.kubectl(*last, check=False).stdout == lines[-1], "the lines")
        return printed

    return prints


def test_the_lines_and_the_readers_place_stay(
    any_page, pod, open_site, cluster, namespace, tmp_path, monkeypatch
):
    monkeypatch.setattr(log_route, "_RECHECK_SECONDS", 0.5)
    page, sync, stack = any_page, task(namespace, "sync"), ExitStack()
    log, gaps = page.locator("#attempt-1 .log"), page.locator("#attempt-1 .gap")

    def shown():
        return "".join(log.locator(":scope > :not(.gap)").all_text_contents())

    def assert_whole(printed):
        expect(log).to_contain_text(printed[-1].strip())
        assert shown() == "".join(printed[500:])
        assert (log.evaluate("log => log.scrollTop"), gaps.count()) == (4000, 1)

    def is_followed():
        return site.backend.pod_logs._readers.total()

    with stack:
        site = stack.enter_context(open_site(Auth.NONE))
        site.record(sync, [run(1, start := site.now, None)])
        pod(2500)
        page.goto(f"{site.url}/tasks/{namespace}/sync/runs/1")
        expect(gaps).to_contain_text("Earlier lines are left out")
        expect(page.locator("#output-1")).to_contain_text("container app")
        assert log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 8
        log.evaluate("log => log.scrollTop = 4000")
        assert_whole(pod(10))

        set_hidden(page, True)
        wait_for(lambda: not is_followed(), "the hidden tab to give up its connection")
        printed = pod(2100)
        set_hidden(page, False)
        assert_whole(printed)

        page.locator("#attempt-1 summary").click()
        wait_for(lambda: not is_followed(), "the folded log to give up its connection")
        pod(10)
        page.locator("#attempt-1 summary").click()
        assert_whole(printed)

        stack.close()
        pod(10)
        site = stack.enter_context(open_site(Auth.NONE, port=site.port))
        assert_whole(printed)

        (tmp_path / "fail").touch()
        expect(page.locator("#output-1 .bar")).to_contain_text("container helper")
        expect(log).to_contain_text(re.compile("the log of pod/helper.helper broke"))

        top = log.bounding_box()["y"]
        site.record(sync, [run(1, start, (1, "a long message\n" * 60), None)])
        expect(page.locator("#attempt-2")).to_be_visible()
        assert log.bounding_box()["y"] == pytest.approx(top, abs=2)
        assert log.evaluate("log => log.scrollTop") == 4000

        site.put(again := task(namespace, "sync", uid="again"))
        site.record(again, [run(1, site.now)])
        site.record(sync, [run(1, start, (1, "no"), (1, "no"))])
        expect(page.locator("#heading")).to_contain_text("Failed")


def test_the_stored_end_goes_on_where_a_pod_that_is_gone_left_off(
    page, pod, open_site, cluster, namespace
):
    sync = task(namespace, "sync")
    with open_site(Auth.NONE) as site:
        site.record(sync, [run(1, site.now, None)])
        printed = pod(300)
        page.goto(f"{site.url}/tasks/{namespace}/sync/runs/1")
        expect(page.locator(".log")).to_contain_text("line 299")
        cluster.delete("Pod", "pod", namespace)
        site.store_log("".join(printed[100:]) + "the end\n", container="app", log_state="Truncated")
        expect(page.locator(".log")).to_contain_text("the end")
        assert page.locator(".log").text_content() == "".join(printed) + "the end\n"

        page.reload()
        expect(page.locator(".gap")).to_have_text("Earlier lines were not kept.")

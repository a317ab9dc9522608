"""Signing in and changing accounts in a browser, with tokens of a real API server."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from ontick.console.web.access import identity, visibility
from ontick.kube.client import Client
from ontick.kube.errors import KubeError
from tests.console.browser.checks import assert_accessible, assert_fits
from tests.console.web.accounts import LOGS, TASKS, Account
from tests.console.web.site import run, task


@pytest.fixture
def site(open_site, namespace, monkeypatch):
    for module in (identity, visibility):
        monkeypatch.setattr(module, "CACHE_SECONDS", 0.1)
    with open_site() as site:
        site.put(sync := task(namespace, "sync", created=site.now))
        site.record(sync, [run(1, site.now, (1, "the message"))])
        site.store_log("the log\n")
        yield site


@contextmanager
def cluster_away():
    async def fail(*_):
        raise KubeError("no answer")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Client, "create", fail)
        yield


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_signing_in_keeps_the_link_whatever_goes_wrong(page, site, cluster, namespace):
    team, stranger = (Account(cluster, namespace, name) for name in ("team", "stranger"))
    team.grant(TASKS, namespace)
    link = f"{site.url}/tasks/{namespace}/sync#runs"
    page.set_viewport_size({"width": 360, "height": 800})

    page.goto(f"{site.url}/sign-in")
    assert_accessible(page)
    page.goto(link)
    with cluster_away():
        sign_in(page, team.token)
        expect(page.get_by_role("alert")).to_contain_text("cannot read from the cluster")
    expect(page).to_have_url(link)
    page.reload()
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("does not accept this token")

    sign_in(page, stranger.token)
    expect(page.locator("#problem")).to_contain_text("You need the right to list scheduledtasks")
    assert_accessible(page)
    assert_fits(page)
    page.goto(site.url)
    expect(page.get_by_text("No tasks that you may see")).to_be_visible()
    page.goto(link)
    page.get_by_role("button", name="Use another account").click()
    sign_in(page, "wrong")
    sign_in(page, team.token)
    expect(page.get_by_role("heading", name="sync")).to_be_visible()
    expect(page).to_have_url(link)
    page.go_back()
    expect(page.get_by_role("heading", name="sync")).to_be_visible()

    page.goto(site.url)
    expect(page.get_by_text("All is well")).to_be_visible()
    with cluster_away():
        expect(page.locator("#offline")).to_contain_text("cannot read from the cluster")
        expect(page.get_by_text("All is well")).to_be_hidden()


def test_each_page_follows_the_current_viewer(page, site, cluster, namespace):
    reader, lister = (Account(cluster, namespace, name) for name in ("reader", "lister"))
    for account in (reader, lister):
        account.grant(TASKS, namespace)
    reader.grant(LOGS, namespace)
    page.goto(f"{site.url}/tasks/{namespace}/sync/runs/1")
    sign_in(page, reader.token)
    expect(page.locator(".log")).to_have_text("the log")

    other = page.context.new_page()
    other.goto(site.url)
    other.get_by_role("button", name="Sign out").click()
    sign_in(other, lister.token)
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(page.locator(".session")).to_contain_text(lister.name)
    expect(page.locator("#attempt-1")).to_contain_text("you need the right to get pods/log")
    assert "the log" not in page.content() and "the message" not in page.content()

    lister.grant(LOGS, namespace)
    expect(page.locator(".log")).to_have_text("the log")
    expect(page.locator(".message")).to_have_text("the message")

    other.goto(f"{site.url}/api/v1/tasks/{namespace}/sync/runs/1/log")
    page.context.clear_cookies(name="ontick-token")
    other.reload()
    sign_in(other, reader.token)
    expect(other.locator("body")).to_have_text("the log")

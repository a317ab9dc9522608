"""The pages in a browser, with a fleet in which every kind of trouble occurs."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from tests.console.browser.checks import assert_accessible, assert_fits
from tests.console.web import sample
from tests.console.web.site import Site, ago, run, task

PAGES = ("/", "/runs?since=3h", "/tasks/billing/invoices", "/tasks/billing/invoices/runs/56")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Site(f"sqlite:///{tmp_path_factory.mktemp('fleet')}/console.db") as site:
        sample.fill(site)
        yield site


def visit(page, url):
    page.goto(url)
    expect(page.locator("#clock")).to_contain_text("Asia/Tokyo")


def test_every_page_is_accessible_in_light_in_dark_and_on_a_phone(page, fleet):
    elsewhere = []
    page.on("request", lambda sent: sent.url.startswith(fleet.url) or elsewhere.append(sent.url))
    for path in PAGES:
        page.set_viewport_size({"width": 1280, "height": 800})
        page.emulate_media(color_scheme="light")
        visit(page, fleet.url + path)
        assert_accessible(page)
        page.set_viewport_size({"width": 360, "height": 800})
        page.emulate_media(color_scheme="dark")
        assert_accessible(page, "color-contrast", "scrollable-region-focusable")
        assert_fits(page)
    assert elsewhere == []


def test_the_keyboard_leads_from_the_overview_to_an_earlier_attempts_log(page, fleet):
    def tab_to(text):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.innerText").strip().startswith(text):
                assert (
                    page.evaluate("getComputedStyle(document.activeElement).outlineWidth") == "2px"
                )
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reached {text}")

    visit(page, fleet.url)
    page.keyboard.type("/invo")
    expect(page.locator("#tasks tbody tr")).to_have_count(1)
    expect(page).to_have_url(f"{fleet.url}/?q=invo")
    expect(page.get_by_label("Search")).to_be_focused()
    expect(page.locator("#tasks tbody")).to_contain_text("Tue 9 Mar 21:00")

    tab_to("invoices")
    page.wait_for_url("**/tasks/billing/invoices")
    tab_to("Skip to the content")
    tab_to("Open run 56")
    page.wait_for_url(re.compile("/runs/56"))
    tab_to("Attempt 1")
    expect(page.get_by_role("region", name="Log of attempt 1")).to_contain_text("1,284 orders")


def test_a_page_updates_by_itself_and_keeps_the_readers_place(page, sqlite_url):
    sync = task("shop", "sync")
    with Site(sqlite_url) as site:
        site.record(sync, [run(n, ago(hours=10, minutes=-n)) for n in range(1, 41)])
        page.clock.install()
        visit(page, f"{site.url}/runs")
        page.get_by_label("Task").fill("half-typed")
        row = page.locator("#run-shop-sync-10")
        row.get_by_role("link").focus()
        row.evaluate("row => getSelection().selectAllChildren(row.cells[2].children[0])")
        top, selected = row.bounding_box()["y"], page.evaluate("getSelection().toString()")
        assert page.evaluate("scrollY") > 0 and "Mar" in selected

        site.record(sync, [run(n, ago(minutes=50 - n)) for n in range(41, 46)])
        expect(page.locator("tbody tr")).to_have_count(45)
        assert row.bounding_box()["y"] == pytest.approx(top, abs=2)
        assert page.evaluate("getSelection().toString()") == selected
        expect(row.get_by_role("link")).to_be_focused()
        expect(page.get_by_label("Task")).to_have_value("half-typed")

        page.get_by_role("button", name="Pause updates").click()
        site.last_heard(timedelta(minutes=5))
        page.clock.run_for(20_000)
        expect(page.get_by_role("status")).not_to_contain_text("stale")
        page.get_by_role("button", name="Resume updates").click()
        expect(page.get_by_role("status")).to_contain_text("This data is stale")
        expect(page.locator("#offline")).to_be_hidden()

    page.clock.run_for(5000)
    expect(page.locator("#offline")).to_be_visible()
    expect(page.locator("#offline")).to_contain_text(re.compile("from Tue 9 Mar 17:42"))
    expect(page.locator("tbody tr")).to_have_count(45)

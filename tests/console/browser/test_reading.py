"""The pages in a browser, with a fleet in which every kind of trouble occurs."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from ontick.api.scalars import format_instant as stamp
from tests.console.browser.checks import assert_accessible, assert_fits
from tests.console.web import sample
from tests.console.web.site import NOW, Site, ago, problem, run, task

PAGES = (
    "/",
    "/?state=Attention&label=a+b",
    "/runs?since=3h",
    "/activity",
    "/tasks/billing/invoices",
    "/tasks/billing/invoices/runs/56",
)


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


def test_the_overview_gives_each_cause_the_busiest_minutes_and_the_true_next_run(page, site):
    for number in range(16):
        failed = run(7, ago(hours=9 - number), (1, f"{'a long line ' * 12}of task {number}"))
        status = {"problems": [problem("Failing", "Run 7 failed", ago(hours=9 - number), run=7)]}
        trigger = {"cron": "0 2 * * *" if number < 9 else "5 2 * * *"}
        made = task(
            f"team-{number:02}", "backup", status=status if number < 9 else {}, trigger=trigger
        )
        site.put(made)
        site.record(made, [failed])
    nightly = {"trigger": {"cron": "0 3 * * *"}}
    skips = {"skip": {"since": stamp(NOW)}, "nextRunTime": "2027-03-10T03:00:00Z"}
    paused = {"phase": "Suspended", "suspendedUntil": stamp(ago(hours=-1))}
    retries = {"phase": "Running", "active": [run(1, NOW, (1, "no ledger"), None)]}
    site.put(
        task("a", "skips", status=skips, **nightly),
        task("a", "paused", status=paused, **nightly),
        retrying := task("a", "retries", status=retries),
    )
    site.record(retrying, retries["active"])
    site.wait_for_text("/", "7 tasks start together")

    visit(page, site.url)
    expect(page.locator("#task-a-skips")).to_contain_text("Thu 11 Mar 12:00")
    expect(page.locator("#task-a-paused")).to_contain_text("Wed 10 Mar 12:00")
    expect(page.locator("#task-a-paused")).to_contain_text("daily at 03:00 (UTC)")
    expect(page.locator("#why-a-retries")).to_contain_text(
        re.compile("exit code 1.*no ledger", re.S)
    )
    assert "Failed" not in page.get_by_label("State").locator("option").all_text_contents()

    expect(page.locator("#starts li").first).to_contain_text("team-00/backup, team-01/backup")
    page.get_by_role("link", name="7 tasks start together on Wed 10 Mar 11:05").click()
    expect(page.locator("#tasks th .sub")).to_have_text([f"team-{n:02}" for n in range(9, 16)])
    page.get_by_role("link", name="Show the others too").click()

    page.get_by_role("link", name="List all 9").click()
    whole = [f"{'a long line ' * 12}of task {number}" for number in reversed(range(9))]
    expect(page.locator("#tasks .excerpt")).to_have_text(whole)

    search = page.get_by_label("Search")
    search.focus()
    from_top = "field => field.getBoundingClientRect().top + scrollY"
    place = search.evaluate(from_top)
    page.keyboard.type("nothing")
    expect(page.get_by_text("No task matches")).to_be_visible()
    assert search.evaluate(from_top) == place


def test_a_link_to_a_period_means_the_same_in_every_zone(page, browser, fleet):
    with browser.new_context(timezone_id="Europe/Berlin") as context:
        berlin = context.new_page()
        berlin.goto(f"{fleet.url}/runs?since=1h")
        expect(berlin.locator("#clock")).to_contain_text("Berlin")
        berlin.get_by_label("Ending").fill("2027-03-08T09:00")
        with berlin.expect_navigation():
            berlin.get_by_role("button", name="Filter").click()
        sent = berlin.url
        berlin.get_by_label("State").select_option("Succeeded")
        berlin.wait_for_url(re.compile("Succeeded"))
        for link in (sent, berlin.url):
            visit(page, link)
            expect(page.locator("#runs header")).to_contain_text("until Mon 8 Mar 17:00")


def test_a_slip_in_an_address_or_a_filter_keeps_the_page(page, fleet):
    visit(page, f"{fleet.url}/tasks/billing/invoices/?utm_source=x")
    expect(page.get_by_role("heading", name="invoices")).to_be_visible()

    visit(page, f"{fleet.url}/runs/?since=1h&namespace=billing&state=Failed")
    page.get_by_label("Task").fill("In voices")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Task")).to_have_accessible_description(re.compile("lower-case"))
    expect(page.get_by_label("Task")).to_have_value("In voices")
    page.get_by_label("Task").fill("invoices")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_role("link", name="show all of them").click()
    failed = fleet.get("/api/v1/runs?namespace=billing&task=invoices&state=Failed").json()["items"]
    assert len(failed) > 1
    expect(page.locator("tbody .pill")).to_have_text(["Failed"] * len(failed))


def test_a_runs_page_has_clean_text_true_durations_and_the_defaults(page, site):
    parameters = [
        {"name": "MODE", "default": "full", "choices": ["full"]},
        {"name": "DAY", "pattern": ".*"},
    ]
    site.put(sync := task("shop", "sync", parameters=parameters))
    coloured = "\x1b[01;31m\x1b[Kerror\x1b[m\x1b[K in \x1b[1mbold\x1b(B\x1b[m"
    site.record(sync, [run(1, NOW, (1, coloured), seconds=1.98, parameters={"DAY": "mon"})])
    site.store_log(f" 10%\r 50%\r100%\n{coloured}\n")
    visit(page, f"{site.url}/tasks/shop/sync/runs/1")
    expect(page.locator(".log")).to_have_text("100%\nerror in bold")
    expect(page.locator(".message")).to_have_text("error in bold")
    expect(page.locator("#attempt-1 summary")).to_contain_text(", 2s")
    expect(page.locator("#about")).to_contain_text(re.compile(r"DAY=mon\s*Defaults\s*MODE=full"))

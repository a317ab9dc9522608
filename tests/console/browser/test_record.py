"""Figures, acts and Activity in a browser. The statuses come from the operator's own decisions."""

import re

import pytest
from playwright.sync_api import expect
from sqlalchemy import insert

from ontick.console.storage import tables
from tests.console.browser.checks import assert_accessible, assert_fits
from tests.console.rig import Rig, asked, managed, one_try, watched
from tests.console.rig import run as run_once
from tests.console.web.site import Site, ago, run, task

TASK = "/tasks/team/task"
HOURLY = {"cron": "0 * * * *"}


@pytest.fixture
def site(sqlite_url):
    with Site(sqlite_url) as site:
        yield site


@pytest.fixture
def see(site, sqlite_url):
    """Record the world's task, and show it on the site."""
    rig = site.call(Rig(sqlite_url).__aenter__())

    def see(world, **metadata):
        site.now = rig.now = world.now
        site.call(rig.put(seen := watched(world, **metadata)))
        site.put(seen)

    yield see
    site.call(rig.__aexit__())


def check_looks(page):
    assert_accessible(page)
    page.set_viewport_size({"width": 360, "height": 800})
    assert_fits(page)


def test_the_success_rate_counts_gaps_and_replayed_failures_in_a_stated_period(page, site, see):
    world = one_try(historyLimit=3)
    for code in [0] * 18 + [1] * 2:
        run_once(world, code)
    see(world)
    page.goto(site.url + TASK)
    expect(page.locator("#figures")).to_contain_text(re.compile(r"90%\s+18 succeeded, 2 failed"))
    expect(page.locator("#period")).to_contain_text("since Thu 7 Jan 18:59")
    expect(page.locator("#period")).to_contain_text("includes 15 runs from gaps")

    world.run_for("23h59m50s")
    for number in (19, 20):
        asked(world, f"user-{number}", f"replay {number}")
        world.finish()
        see(world)
    page.reload()
    expect(page.locator("#figures")).to_contain_text("20 succeeded, 2 failed")
    expect(page.locator("#plot .cross").first).to_be_visible()
    expect(page.locator("#heading .strip .bad")).to_have_count(2)
    expect(page.get_by_text("Replayed later")).to_have_count(2)

    page.get_by_role("link", name="24 hours").click()
    expect(page.locator("#period")).to_contain_text("leaves out 15 runs")
    expect(page.locator("#figures")).to_contain_text("4 succeeded, 2 failed")
    check_looks(page)


def test_the_plot_shows_growth_beside_an_outlier_and_marks_each_new_image(page, site):
    runs = [run(n + 1, ago(hours=40 - n), seconds=240 + 300 * n / 28) for n in range(29)]
    runs.append(run(30, ago(hours=9), (1, None), seconds=4 * 3600))
    for each in runs:
        each["attempts"][0]["image"] = "app:1" if each["id"] <= 10 else "app:2"
    site.record(task("team", "task"), runs)
    moved = [
        {"run": n, "number": 1, "digest": f"sha256:{n // 20}"} for n in range(11, 31) if n != 19
    ]
    site.write(lambda connection: connection.execute(insert(tables.placements), moved))

    page.goto(site.url + TASK)
    chart = page.locator("#plot svg").first
    first, last = (dot.bounding_box() for dot in chart.locator(".dot").all()[::28])
    assert first["y"] - last["y"] > 40  # Of 128 pixels.
    expect(chart.locator(".outlier")).to_have_text("▲ 4h")
    expect(chart.locator(".new-image")).to_have_text(
        ["app:1 → app:2 (sha256:0)", "app:2 (sha256:0) → app:2 (sha256:1)"]
    )


def test_a_period_has_the_runs_that_failed_in_it_and_names_those_in_a_gap(page, site, see):
    world = one_try(deadLetterLimit=1, attemptTimeout="48h")
    see(world)
    for _ in range(20):
        run_once(world, 1)
    world.request("run")
    world.start()
    world.run_for("20h")
    world.finish(1)
    see(world)

    page.goto(f"{site.url}/runs?state=Failed&since=12h")
    expect(page.locator("tbody th a")).to_have_text(["task #21"])
    expect(page.locator("#unrecorded")).to_contain_text("20 failed runs may be missing")
    check_looks(page)
    page.locator("#unrecorded").get_by_role("link", name="team/task").click()
    expect(page.locator("#gaps")).to_contain_text("20 failed")


def test_each_person_is_shown_with_their_act_and_with_true_times(page, site, see):
    world = one_try(trigger=HOURLY)
    world.run_until("10:00:05")
    world.finish(1)
    see(world)
    world.run_until("10:07")
    steps = [
        ("ann", "replay 1", 0),
        ("bob", "run", 1),
        ("eve", "replay 2", None),
        ("joe", "cancel 2", 143),
    ]
    for who, value, code in steps:
        asked(world, who, value, f"{who} has a reason")
        see(world)
        world.start() if code is None else world.finish(code)
        see(world)

    page.goto(f"{site.url}{TASK}/runs/1")
    expect(page.locator("#about")).to_contain_text(
        re.compile(r"Replay started\s+Thu 7 Jan 19:07:01")
    )
    expect(page.locator("#about")).not_to_contain_text("late")
    expect(page.locator("#acts li")).to_contain_text(["19:00, 0s late; failed", "Replayed by ann"])
    page.goto(f"{site.url}{TASK}/runs/2")
    expect(page.locator("#acts li")).to_contain_text(
        ["Requested by bob: bob has", "Replayed by eve: eve has", "Cancelled by joe: joe has"]
    )
    check_looks(page)
    (item, _) = site.get("/api/v1/runs").json()["items"]
    assert (item["cancelledBy"], item["beforeReplays"][0]["requestedBy"]) == ("joe", "bob")


def test_a_failed_run_says_whether_it_was_dismissed_or_dropped_and_what_to_do(page, site, see):
    world = one_try(
        trigger=HOURLY, deadLetterLimit=1, parameters=[{"name": "WHO", "pattern": ".*"}]
    )
    world.run_until("10:00:05")
    world.finish(1)
    see(world)
    asked(world, "ann", "run WHO='a b'")
    world.finish(1)
    see(world)
    asked(world, "bob", "dismiss 2")
    see(world)

    page.goto(f"{site.url}{TASK}/runs/1")
    expect(page.locator("#situation")).to_contain_text("It was dropped, because")
    slot = "2027-01-07T10:00:00Z"
    expect(page.locator("#commands code")).to_have_text(
        f"ontick backfill task {slot} {slot} -n team"
    )
    page.goto(f"{site.url}{TASK}/runs/2")
    expect(page.locator("#situation")).to_contain_text("It was dismissed")
    expect(page.locator("#acts")).to_contain_text("Dismissed by bob")
    expect(page.locator("#commands code")).to_have_text("ontick run task -p WHO='a b' -n team")


def test_activity_leads_from_a_failure_to_the_edit_before_it(page, site, see):
    world = one_try(image="app:1")
    world.request("run")
    world.finish()
    see(world)
    world.run_for("1h")
    world.edit(image="app:<b>2")
    see(world, managedFields=managed(helm=(world.now, "image")))
    for who, value in (("ann", "suspend 1h"), ("bob", "replay 7"), ("eve", "run")):
        asked(world, who, value, "<i>why</i>")
        see(world)
    world.finish(1)
    world.run_for("1m")
    world.edit(priority=1)  # Too late to be the cause.
    see(world)

    page.goto(site.url + TASK)
    expect(page.locator("#activity")).to_contain_text("Paused until Thu 7 Jan 20:59:31 by ann")
    page.get_by_role("link", name="Activity", exact=True).click()
    expect(page.locator("#activity li")).to_have_count(8)
    page.get_by_label("Kind").select_option("Request")
    expect(page.locator("#activity li")).to_contain_text(
        ["eve asked for run: <i>why</i>", "Refused", "ann asked for suspend 1h", "Somebody"]
    )
    check_looks(page)

    page.get_by_role("link", name="Open run 2").click()
    expect(page.locator("#placement-1")).to_contain_text("app:<b>2")
    expect(page.locator("#changes dd")).to_have_text("app:1 → app:<b>2")
    expect(page.locator("#changes li")).to_contain_text(["edited through helm"])
    expect(page.locator("#changes")).not_to_contain_text("priority")
    check_looks(page)

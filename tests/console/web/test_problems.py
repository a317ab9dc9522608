"""The pages show the operator's list of problems, and judge nothing themselves.

The statuses come from `World`, so from the operator's own decisions.
"""

import re
from datetime import timedelta
from html import unescape

from ontick.api.scalars import format_instant as stamp
from tests.console.rig import watched
from tests.console.web.site import NOW, ago, problem, run, task, words
from tests.unit.test_policies import freeze, governed
from tests.unit.test_problems import (
    CUSTOMER,
    HOURLY,
    NO_IMAGE,
    ONCE,
    behind_a_mutex,
    fail_at,
)
from tests.unit.world import World


def show(site, world):
    """The words of the overview's card, and of the notices on the task's page."""
    site.now, made = world.now, watched(world)
    site.put(made)
    site.record(made, [each.to_json() for each in world.status.runs()])
    page = site.get("/tasks/{namespace}/{name}".format_map(made["metadata"]))
    return (
        words(site.get("/")).partition("Needs attention ")[2].partition(" Coming starts")[0],
        words(page).partition(" Success rate")[0],
    )


def test_a_run_that_cannot_start_is_shown_with_its_cause(site):
    world = World(**HOURLY)
    world.run_until("10:00")
    world.set_pod(NO_IMAGE)
    world.run_until("10:02")
    for shown in show(site, world):
        assert re.search("CannotStart.* no such image", shown)


def test_missed_slots_name_the_holder_of_the_mutex(site):
    world = behind_a_mutex(**HOURLY)
    world.run_until("19:05")
    for shown in show(site, world):
        assert re.search("MissingSlots.* backup", shown)
    assert "1 task" in words(site.get("/?state=MissingSlots"))


def test_a_run_for_one_customer_ends_no_failure(site):
    world = World(**HOURLY, **CUSTOMER)
    fail_at(world, "10:05", message="no ledger")
    world.request("run CUSTOMER=acme")
    world.finish()
    for shown in show(site, world):
        assert re.search("Failing.* Open run 1 no ledger", shown)


def test_a_dismissed_failure_is_no_problem(site):
    world = World(**ONCE)
    world.finish(1)
    world.request("dismiss 1")
    overview, page = show(site, world)
    assert overview.startswith("All is well") and "Failing" not in page


def test_a_dead_operator_is_noticed_while_a_task_waits_to_retry(site):
    world = World(trigger={"onceAfter": "0s"}, retry={"delay": "1m"})
    world.finish(1, message="no ledger")
    assert show(site, world)[0].startswith("All is well")
    assert "Attempt 1 of run 1 ended with Error, exit code 1 Open run 1 no ledger" in words(
        site.get("/")
    )
    world.now += timedelta(minutes=10)
    for shown in show(site, world):
        assert re.search("Overdue.* check that one is running", shown)


def test_owner_runbook_and_description_stay_text(site):
    status = {"problems": [problem("Stalled", "It is stalled", NOW)]}
    for runbook, is_link in {
        "https://wiki.example.com/a?b=c&d": True,
        "javascript:alert(1)": False,
        'https://wiki.example.com/"><img src=x>': False,
    }.items():
        about = {"ontick.dev/owner": "<b>@ann</b>", "ontick.dev/runbook": runbook}
        about["kubernetes.io/description"] = "<i>Sends</i> invoices"
        site.put(made := task("shop", "sync", about=about, status=status))
        site.record(made, [run(1, NOW)])
        for page in map(site.get, ("/", "/tasks/shop/sync", "/tasks/shop/sync/runs/1")):
            links = map(unescape, re.findall('href="([^"]*)"', page.text))
            assert [each for each in links if not each.startswith((".", "#"))] == [
                runbook
            ] * is_link
            assert "<b>@ann</b>" in words(page) and (is_link or runbook in words(page))
            assert not re.search("<b>@|<i>Sends|<img src=x", page.text)
    assert "<i>Sends</i> invoices" in words(site.get("/tasks/shop/sync"))


def test_a_tasks_page_lists_each_pause(site):
    world = World(**HOURLY)
    world.request("suspend 48h migration")
    world.request("suspend 20m deploy")
    show(site, world)
    page = words(site.get("/tasks/{namespace}/{name}".format_map(watched(world)["metadata"])))
    assert re.findall(r'Suspended until [^(]+\(in (\w+)\), named "(\w+)"', page) == [
        ("2d", "migration"),
        ("20m", "deploy"),
    ]


def test_a_link_opens_the_run_that_was_meant(site):
    old, new = task("shop", "sync", uid="old"), task("shop", "sync", uid="new")
    site.put(old)
    site.record(old, [run(1, ago(days=2), (1, "no"))])
    (link,) = re.findall('href="[./]*(tasks/shop/sync/runs/[^"]+)', site.get("/runs?since=7d").text)
    site.put(new)
    site.record(new, [run(1, ago(hours=1))])
    assert "Run 1 Failed" in words(site.get(f"/{unescape(link)}"))
    assert "Run 1 Succeeded" in words(site.get("/tasks/shop/sync/runs/1"))
    assert site.get(f"/tasks/shop/sync/runs/1?uid=new&slot={stamp(NOW)}").status_code == 404


def test_a_tasks_page_shows_what_a_policy_sets_and_its_coming_freezes(site):
    rules = {"defaults": {"attemptTimeout": "6h"}, "limits": {"maxPriority": 0}}
    world = governed(rules | freeze("10:30", "13:00"), priority=100)
    world.run_until("10:05")
    show(site, world)
    page = words(site.get("/tasks/{namespace}/{name}".format_map(watched(world)["metadata"])))
    assert "at most 6h each" in page
    assert "from SchedulePolicy/rules: attemptTimeout 6h" in page
    assert "Capped by SchedulePolicy/rules: priority 0 (in place of 100)" in page
    assert re.search("Freeze from .*10:30.* until .*13:00.*, by SchedulePolicy/rules: Audit", page)
    assert re.search("Coming slots Thu 7 Jan 13:00", page)

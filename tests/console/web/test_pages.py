"""What the pages say. How they behave in a browser is tested in ../browser."""

import re
from datetime import timedelta
from html import unescape
from urllib.parse import urljoin

import pytest

from ontick.api.scalars import format_instant as stamp
from ontick.console.storage.database import DatabaseError
from tests.console.web import sample
from tests.console.web.site import NOW, Site, ago, problem, run, task, words

FAILS = (1, "no")


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Site(f"sqlite:///{tmp_path_factory.mktemp('fleet')}/console.db") as site:
        sample.fill(site)
        yield site


def ids(response, prefix):
    return re.findall(f'id="{prefix}-([^"]+)"', response.text)


def test_what_needs_attention_comes_first_with_its_cause(fleet):
    page = fleet.get("/")
    problems = ["shop-price-feed", "shop-stock-sync", "billing-invoices", "data-warehouse-export"]
    assert ids(page, "problem") == problems
    for cause in ("not from an allowed registry", sample.REFUSED, "2 runs in a row", "within 45m"):
        assert cause in words(page)
    assert "<title>(4) Overview" in page.text


def test_the_overview_says_why_notifications_do_not_arrive(fleet, monkeypatch):
    assert "Notifications:" not in words(fleet.get("/"))
    monkeypatch.setattr(fleet.backend, "notify_troubles", lambda: ["<b>HTTP 400"])
    assert "&lt;b&gt;HTTP 400" in fleet.get("/").text


def test_the_overview_filters_its_list_and_its_totals(fleet):
    for query, expected in {
        "q=SHOP+s%20map": ["shop-sitemap"],
        "namespace=data": ["data-search-index", "data-warehouse-export"],
        "label=team+in+(data,x)&state=running": ["data-search-index"],
        "state=Failing": ["shop-stock-sync", "billing-invoices"],
        "state=Attention&namespace=billing": ["billing-invoices"],
        "q=nothing": [],
    }.items():
        assert ids(fleet.get(f"/?{query}"), "task") == expected, query
    assert "Matching tasks 2 Need attention 1 Running 1" in words(fleet.get("/?namespace=data"))
    for query in ("label=a+b", "state=Odd", "page=0", "starts=soon"):
        page = fleet.get(f"/?{query}")
        assert page.status_code == 400
        assert "Not applied: " in words(page) and len(ids(page, "task")) == 12


def test_the_chart_counts_the_tasks_that_start_together(fleet):
    assert "6 tasks start together on Wed 10 Mar 00:00" in words(fleet.get("/"))
    assert "2 tasks start together on Tue 9 Mar 12:00" in words(fleet.get("/?namespace=billing"))
    assert "No starts" in words(fleet.get("/?state=Suspended"))


def test_times_are_in_the_viewers_zone(fleet):
    def next_run(zone):
        page = fleet.get("/tasks/billing/invoices", cookies={"ontick-zone": zone})
        return re.search("The next run is at (.*?:..)", words(page))[1]

    assert next_run("Asia%2FKolkata") == "Tue 9 Mar 17:30"
    assert next_run("Nowhere/Known") == "Tue 9 Mar 12:00"


def test_a_task_shows_its_slots_gaps_and_commands_and_a_run_who_asked(fleet):
    page = words(fleet.get("/tasks/billing/invoices"))
    assert "Coming slots Tue 9 Mar 12:00 in 3h17m Tue 9 Mar 18:00" in page
    assert "Missed 2 slots: TooLate" in page
    assert "Unrecorded 4 succeeded, 1 failed" in page
    assert "ontick replay invoices 56 -n billing" in page
    assert "Waiting (Held)" in words(fleet.get("/tasks/shop/stock-sync"))

    page = words(fleet.get("/tasks/billing/invoices/runs/54"))
    assert (
        "Asked by oidc:on-call Note A customer's invoice is missing Parameters MODE=quick" in page
    )
    assert "ontick replay" not in page  # The task no longer lists it.
    assert words(fleet.get("/tasks/billing/invoices/runs/56")).count("Exit code 1") == 3


def test_every_link_works_and_stays_under_a_proxys_path(fleet):
    for path in ("/", "/runs?since=1h", "/tasks/shop/sitemap", "/tasks/shop/sitemap/runs/1"):
        for link in set(re.findall('(?:href|src|action)="([^"#]+)', fleet.get(path).text)):
            if link == sample.INVOICES["ontick.dev/runbook"]:
                continue
            target = urljoin(f"http://proxy/ontick{path}", link.replace("&amp;", "&"))
            assert target.startswith("http://proxy/ontick/"), link
            assert fleet.get(target.removeprefix("http://proxy/ontick")).status_code == 200, link


def test_a_tasks_figures_cover_all_its_runs(either_site):
    site, sync = either_site, task("shop", "sync")
    good = [
        run(n, ago(hours=300 - n), seconds=10 if n <= 185 else 50, late=2) for n in range(1, 200)
    ]
    site.record(sync, [*good, run(200, ago(hours=1), FAILS, late=202)])
    site.record(task("shop", "other"), [run(1, ago(hours=1), FAILS)])
    page = words(site.get("/tasks/shop/sync"))
    assert "Tue 9 Mar 07:45:39: 1 run failed, 1m " in page  # The title of its mark in the plot.
    assert "Success rate 99.5% 199 succeeded, 1 failed" in page
    assert "Mean duration 13s lately 50s Mean lateness 3s at worst 3m22s" in page
    assert "This task no longer exists" in page


def test_a_task_shows_what_it_follows_and_why_it_is_suspended(site):
    paused = {"phase": "Suspended", "waitingReason": "Suspended", "message": "It is suspended"}
    paused |= {"suspendedUntil": stamp(ago(hours=-4)), "suspension": {"requestedBy": "ann"}}
    follower = task("shop", "billing", cronJobRef={"name": "legacy"}, image=None, mutex="db")
    follower["status"]["observedTrigger"] = '{"cron": "0 3 * * *"}'
    hourly = task("shop", "backup", status=paused, trigger={"cron": "0 * * * *"})
    after = {"trigger": {"afterTask": "backup"}}
    site.put(follower, hourly, task("shop", "verify", **after), task("data", "other", **after))

    def page(path):
        return words(site.get(path))

    assert "daily at 03:00" in page("/")
    assert re.search(
        "Follows CronJob legacy, in mode Exclusive.* mutex db", page("/tasks/shop/billing")
    )
    assert "Follows backup, which is Suspended" in page("/tasks/shop/verify")
    backup = page("/tasks/shop/backup")
    assert re.search(r"Suspended until Tue 9 Mar 12:42:17 \(in 4h\), .*ann", backup)
    assert "Followed by verify Coming slots Tue 9 Mar 13:00" in backup


def test_history_outlives_a_task_that_is_made_again(site):
    old, new = task("shop", "sync", uid="old"), task("shop", "sync", uid="new")
    site.record(old, [run(1, ago(days=2), FAILS), run(2, ago(days=1), None, state="Unknown")])
    site.record(new, [run(1, ago(hours=1))])
    site.put(new)
    listed = unescape(site.get("/runs?since=7d").text)
    links = re.findall(r'href="[./]*(tasks/shop/sync/runs/[^"]+)', listed)
    states = [re.search(r"Run \d (\w+)", words(site.get(f"/{link}"))[30:])[1] for link in links]
    assert states == ["Succeeded", "Unknown", "Failed"]


def test_a_long_list_of_tasks_has_pages(site):
    site.put(*(task("shop", f"t{number:03}") for number in range(120)))
    pages = [ids(site.get(f"/?page={page}"), "task") for page in (1, 2, 3)]
    assert [each for page in pages for each in page] == [f"shop-t{n:03}" for n in range(120)]
    assert ids(site.get("/?page=9"), "task") == pages[-1]


def test_users_text_stays_text(site):
    text = "<img src=x>\"'{{ 7 * 7 }}\u202e\x1b"
    asked = {"requestedBy": text, "note": text, "parameters": {"A": text}, "origin": "Request"}
    failed = run(1, ago(hours=1), (1, text), **asked)
    status = {"message": text, "lastResult": "Failed", "deadLetters": [failed]}
    status["problems"] = [problem("Failing", text, NOW, run=1)]
    made = task("shop", "sync", status=status, trigger={"cron": text})
    site.put(made)
    site.record(made, [failed])
    paths = ("/", "/runs", "/tasks/shop/sync", "/tasks/shop/sync/runs/1")
    for page in map(site.get, paths):
        assert "<img src=x>\"'{{ 7 * 7 }}\\u202e\\x1b" in words(page), page.url
        assert not re.search("<img src=x|\u202e|\x1b", page.text)
        policy = page.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
    assert "<img src=x" not in site.get("/", params={"q": text}).text


def test_a_task_that_cannot_be_read_breaks_no_page(site):
    year_one = "0001-01-01T00:00:00Z"
    ancient = {"nextRunTime": year_one, "lastScheduledRunEndTime": year_one, "phase": "Scheduled"}
    site.put(
        task("a", "newer-spec", status={"schedule": "at dusk"}, trigger={"dusk": True}),
        task("a", "newer-status", status={"phase": "Dreaming", "lastResult": "Failed"}),
        task("a", "ancient", status=ancient, trigger={"afterEachRun": "1h", "jitter": "1m"}),
        task("b", "healthy", trigger={"cron": "0 12 * * *"}),
    )
    site.wait_for_text("/", "No two tasks start")
    west = {"ontick-zone": "America/New_York"}
    assert "at dusk" in words(site.get("/", cookies=west))
    for name in ("newer-spec", "newer-status", "ancient"):
        assert site.get(f"/tasks/a/{name}", cookies=west).status_code == 200, name


def test_a_task_becomes_overdue_without_changing_unless_the_console_is_cut_off(site):
    site.put(task("shop", "sync", status={"phase": "Scheduled", "nextRunTime": stamp(NOW)}))
    assert "All is well" in words(site.get("/"))

    site.now += timedelta(minutes=10)
    site.last_heard(timedelta(minutes=9))
    site.put()
    page = words(site.get("/"))
    assert "This data is stale" in page and "Need attention 0" in page
    assert "All is well" not in page

    site.last_heard(timedelta(0))
    site.now += timedelta(minutes=1)
    site.wait_for_text("/", "check that one is running")
    assert "stale" not in words(site.get("/"))
    site.lag = timedelta(minutes=3)
    assert "The history is 3m behind" in words(site.get("/runs"))


def test_empty_pages_say_what_to_do(site):
    assert "ontick migrate" in words(site.get("/"))
    assert "Runs are kept for 30d" in words(site.get("/runs"))
    assert site.get("/tasks/shop/sync").status_code == 404
    site.put(task("shop", "sync"))
    assert "To start one now: ontick run sync -n shop" in words(site.get("/tasks/shop/sync"))
    assert site.get("/tasks/shop/sync/runs/1").status_code == 404


def test_the_cause_of_a_failure_goes_to_the_log_and_not_to_the_viewer(site, monkeypatch, caplog):
    for error, status in (
        (DatabaseError("of namespace x"), 503),
        (KeyError("of namespace x"), 500),
    ):

        async def fail(_, error=error):
            raise error

        monkeypatch.setattr(site.database, "read", fail)
        for path in ("/runs", "/api/v1/runs"):
            caplog.clear()
            response = site.get(path)
            assert response.status_code == status
            assert "namespace x" not in response.text and "namespace x" in caplog.text


def test_one_off_tasks_come_last_and_their_history_outlives_them(site):
    once, failing = (
        {"at": stamp(ago(hours=1))},
        {"problems": [problem("Failing", "No", ago(hours=1))]},
    )
    mails = [task("app", f"mail-{n}", trigger=once, status=failing) for n in range(200)]
    backup = {"problems": [problem("Failing", "The backup failed", ago(days=1))]}
    site.put(*mails, task("shop", "backup", trigger={"cron": "@daily"}, status=backup))
    text = words(site.get("/"))
    assert re.search("Needs attention List all 201 Failing backup .* Recent results backup", text)

    site.record(task("app", "deleted-mail", trigger=once), [run(1, ago(hours=1))])
    assert "1 succeeded" in words(site.get("/tasks/app/deleted-mail"))
    assert "deleted-mail" not in site.get("/?q=deleted").text

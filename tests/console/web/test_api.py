"""The JSON routes, and the queries behind them."""

import random

from sqlalchemy import event

from ontick.console.web.access.reviews import Tenant
from ontick.console.web.access.visibility import ANY_TENANT, EVERYTHING, Visible
from ontick.console.web.reading import history
from tests.console.web import sample
from tests.console.web.site import ago, run, task

FAILS = (1, "no")


def listed(site, query):
    items = site.get(f"/api/v1/runs?{query}").json()["items"]
    return [f"{item['namespace']}/{item['task']}#{item['id']}" for item in items]


def test_runs_are_as_in_the_status_newest_first_and_filtered(either_site):
    site, first = either_site, run(1, ago(days=2), parameters={"MODE": "quick"}, requestedBy="ann")
    site.record(task("shop", "sync"), [first, run(2, ago(hours=3), FAILS)])
    site.record(task("data", "sync"), [run(1, ago(hours=2))])
    site.record(task("data", "export"), [run(7, ago(minutes=5), None)])

    answer = site.get("/api/v1/runs?namespace=&task=&state=&since=").json()
    assert answer["next"] is None
    named = {"namespace": "shop", "task": "sync", "taskUID": "shop-sync"}
    assert answer["items"][-1] == first | named
    for query, expected in {
        "": ["data/export#7", "data/sync#1", "shop/sync#2", "shop/sync#1"],
        "namespace=shop": ["shop/sync#2", "shop/sync#1"],
        "task=sync&state=succeeded": ["data/sync#1", "shop/sync#1"],
        "namespace=data&task=sync": ["data/sync#1"],
        "state=Failed": ["shop/sync#2"],
        "since=150m": ["data/export#7", "data/sync#1"],
        "since=2027-03-09&until=2027-03-09T07:00:00%2B01:00": ["shop/sync#2"],
        "until=1d&since=2d": ["shop/sync#1"],
        "namespace=nobody": [],
    }.items():
        assert listed(site, query) == expected, query


def test_paging_gives_each_visible_run_once_even_when_many_start_together(either_site):
    site, chance, everything = either_site, random.Random(1), []
    for namespace in "abcd":
        starts = [ago(minutes=chance.randrange(6)) for _ in range(12)]
        site.record(task(namespace, "t"), [run(n + 1, start) for n, start in enumerate(starts)])
        everything += [(start, namespace, n + 1) for n, start in enumerate(starts)]
    assert site.call(site.database.read(history.namespaces)) == set("abcd")

    def pages(connection, visible):
        seen, after = [], None
        while True:
            page, after = history.find_runs(connection, visible, history.RunFilter(after=after), 5)
            seen += [(each.time, each.namespace, each.run_id) for each in page]
            if not after:
                return seen

    some = Visible({"a": ANY_TENANT, "c": Tenant(ago(minutes=3)), "d": ANY_TENANT})
    for visible in (EVERYTHING, some, Visible({})):
        expected = [each for each in everything if visible.covers(each[1], each[0])]
        assert site.write(lambda c: pages(c, visible)) == sorted(expected, reverse=True)  # noqa: B023

    first = site.get("/api/v1/runs?limit=30").json()
    site.record(task("a", "t"), [run(13, site.now)])
    second = site.get(f"/api/v1/runs?limit=30&next={first['next']}").json()
    assert len({(each["namespace"], each["id"]) for each in first["items"] + second["items"]}) == 48
    assert (len(second["items"]), second["next"]) == (18, None)


def test_a_wrong_query_gets_a_400_that_names_the_parameter(either_site):
    for path, parameter in {
        "/api/v1/runs?state=Broken": "state",
        "/api/v1/runs?since=yesterday": "since",
        "/api/v1/runs?since=2027-02-30": "since",
        "/api/v1/runs?since=0001-01-01T00:00:00Z": "since",
        "/api/v1/runs?since=2027-03-02&until=2027-03-01": "until",
        "/api/v1/runs?limit=0": "limit",
        "/api/v1/runs?limit=501": "limit",
        "/api/v1/runs?next=abc": "next",
        "/api/v1/runs?namespace=a%00b": "namespace",
        "/api/v1/runs?task=it's": "task",
        "/api/v1/runs?task=a&task=b": "task",
        f"/api/v1/runs?task={'a' * 2000}": "task",
        "/api/v1/runs?sate=Failed": "sate",
        "/api/v1/tasks/a/b/runs/x/log": "id",
        f"/api/v1/tasks/a/b/runs/{2**63}/log": "id",
        "/api/v1/tasks/a/b/runs/1/log?attempt=-1": "attempt",
        "/api/v1/tasks/a/b/runs/1/log?follow=maybe": "follow",
        "/api/v1/tasks/a/b/runs/1/log?after=a/b+0001-01-01T00:00:00Z+1": "after",
    }.items():
        response = either_site.get(path)
        assert (response.status_code, response.json()["parameter"]) == (400, parameter), path
        assert response.json()["error"].startswith(f"{parameter}: ")
    assert either_site.get("/api/v1/nothing").status_code == 404
    assert either_site.get("/api/v1/runs", method="DELETE").status_code == 405


def test_a_log_is_plain_text_that_a_terminal_does_not_act_on(either_site):
    site, path = either_site, "/api/v1/tasks/shop/sync/runs/1/log"
    printed = "\x1b[31mred\x1b[0m <b>é\r\n\x1b]0;title\x07"
    printed += "\x1b[01;31m\x1b[Kbold\x1b(B\x1b[m\n 10%\r 50%\r100%\r\n\x07\x00\n"
    site.record(task("shop", "sync"), [run(1, ago(hours=1), FAILS, FAILS)])
    site.store_log(printed)

    response = site.get(path)
    assert response.text == "red <b>é\nbold\n100%\n\\x07\\x00\n"
    assert response.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert response.headers["X-Content-Type-Options"] == "nosniff"
    assert site.get(f"{path}?raw=true&attempt=1").text == printed
    assert site.get(f"{path}?attempt=3").status_code == 404
    assert site.get(path.replace("/1/", "/2/")).status_code == 404


def test_a_long_stored_log_comes_whole_as_text_and_by_its_end_as_an_event(site):
    path = "/api/v1/tasks/shop/sync/runs/1/log"
    site.record(task("shop", "sync"), [run(1, ago(hours=1), FAILS)])
    site.store_log(printed := "\x1b[31mé€\x1b[0m\r\n" * 100_000 + "€" * 300_000)
    assert site.get(f"{path}?raw=true").text == printed
    assert site.get(path).text == "é€\n" * 100_000 + "€" * 300_000
    event = site.get(f"{path}?format=jsonl").json()
    assert event["text"].endswith("é€\n" + "€" * 300_000) and "plain text" in event["gap"]


def test_no_page_scans_or_sorts_the_whole_history(site):
    sample.fill(site)
    statements = {}

    @event.listens_for(site.database._product.engine, "before_cursor_execute")
    def remember(_connection, _cursor, statement, values, *_):
        statements[statement] = values

    filters = ["namespace=shop", "task=sitemap", "state=Failed"]
    for chosen in range(8):
        query = "&".join(each for bit, each in enumerate(filters) if chosen >> bit & 1)
        site.get(f"/runs?{query}&since=30d&until=1h")
    for path in ("/", "/tasks/billing/invoices", "/tasks/billing/invoices/runs/3"):
        site.get(path)

    queries = {text: values for text, values in statements.items() if "FROM runs" in text}
    assert len(queries) > 10
    for text, values in queries.items():
        explain = f"EXPLAIN QUERY PLAN {text}"
        plan = str(site.write(lambda c: c.exec_driver_sql(explain, values).all()))  # noqa: B023
        assert "SCAN runs" not in plan, text
        assert "FOR ORDER BY" not in plan or "runs.id IN" in text, text
        assert "runs.task = " not in text or "task=?" in plan, text

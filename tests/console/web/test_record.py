"""The queries behind Activity and the figures, on SQLite and on PostgreSQL."""

import random

from sqlalchemy import insert

from ontick.api.scalars import format_instant as stamp
from ontick.console.storage.tables import activities, gaps, placements
from tests.console.web.site import ago, run, task, words

OF_TASK = {"namespace": "a", "task": "t", "task_uid": "a-t"}


def all_items(site, path):
    items, following = [], ""
    while following is not None:
        page = site.get(f"{path}&next={following}").json()
        items, following = items + page["items"], page["next"]
    return items


def test_pages_of_activity_miss_and_repeat_nothing_where_times_are_equal(either_site):
    site, chance = either_site, random.Random(1)
    rows = [
        OF_TASK
        | {"namespace": chance.choice("ab"), "kind": chance.choice(["Created", "Deleted"])}
        | {"time": ago(minutes=chance.randrange(4)), "body": {"manager": str(number)}}
        for number in range(40)
    ]
    site.write(lambda connection: connection.execute(insert(activities), rows))
    rows = sorted(rows, key=lambda row: row["time"])[::-1]

    for query, matches in {
        "": lambda row: True,
        "namespace=b&task=t&kind=created": lambda r: (
            (r["namespace"], r["kind"]) == ("b", "Created")
        ),
        "since=1m&until=1m": lambda row: ago(minutes=2) <= row["time"] <= ago(minutes=1),
    }.items():
        listed = [item["manager"] for item in all_items(site, f"/api/v1/activity?limit=3&{query}")]
        assert listed == [row["body"]["manager"] for row in rows if matches(row)]
    for wrong in ("kind=Thawed", "next=1", "limit=0", "state=Failed"):
        assert site.get(f"/api/v1/activity?{wrong}").json()["parameter"] == wrong.partition("=")[0]


def test_a_period_has_every_run_that_was_under_way_in_it(either_site):
    site = either_site
    starts_and_lengths = [(30, 1), (70, 20), (80, 10), (500, 450), (600, 450)]
    runs = [
        run(number, ago(minutes=start), seconds=60 * length)
        for number, (start, length) in enumerate(starts_and_lengths, start=1)
    ]
    site.record(task("a", "t"), [*runs, run(6, ago(days=3), None)])
    for query, ids in {"": [1, 2, 4, 6], "state=Running": [6], "task=other": []}.items():
        items = all_items(site, f"/api/v1/runs?since=1h&limit=1&{query}")
        assert [item["id"] for item in items] == ids


def test_figures_count_gaps_and_leave_out_the_waits_between_attempts(either_site):
    site = either_site
    site.record(task("a", "t"), [run(1, ago(hours=1), (1, None), (0, None), seconds=5)])
    gap = OF_TASK | {"kind": "Unrecorded", "time": ago(hours=2), "since": ago(days=3), "count": 3}
    gap["counts"] = {"succeeded": 2, "failed": 1}
    site.write(lambda connection: connection.execute(insert(gaps), gap))
    placement = {"run": 1, "number": 2, "node": "node-7", "digest": "sha256:ab"}
    site.write(lambda connection: connection.execute(insert(placements), placement))

    assert "75% 3 succeeded, 1 failed Mean duration 10s" in words(site.get("/tasks/a/t"))
    assert "100% 1 succeeded" in words(site.get("/tasks/a/t?since=24h"))
    assert "ran for 10s, and waited 20s" in words(site.get("/tasks/a/t/runs/1"))
    assert "3 runs may be missing" in words(site.get("/runs"))
    assert "may be missing" not in words(site.get(f"/runs?until={stamp(ago(days=4))}"))
    attempt = site.get("/api/v1/runs").json()["items"][0]["attempts"][1]
    assert (attempt["node"], attempt["imageDigest"]) == ("node-7", "sha256:ab")

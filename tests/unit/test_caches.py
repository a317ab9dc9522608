"""What the caches make of objects that are out of the ordinary."""

import pytest

from ontick.controller.cache.listener import Listener
from ontick.controller.cache.store import Store
from ontick.controller.cache.tasks import TaskCache
from ontick.controller.keys import TaskKey
from ontick.core.decide import decide
from ontick.core.snapshot import Leader, Snapshot
from ontick.kube.resources import PODS, TASKS
from ontick.kube.watch import Feed, Scope

TIME = "2027-01-07T10:00:00Z"


def test_an_object_that_cannot_be_read_does_not_stop_the_news_of_others(caplog):
    pods = Store(Listener()).pods
    feed = Feed(Scope(PODS, None, None), pods)
    metadata = {"namespace": "team", "creationTimestamp": TIME, "labels": {"ontick.dev/task": "t"}}
    items = [
        {"metadata": metadata | {"name": "odd", "uid": "odd"}, "spec": None},
        {"metadata": metadata | {"name": "fine", "uid": "fine"}, "spec": {}},
    ]
    feed.take_page({"items": items, "metadata": {"resourceVersion": "1"}}, first=True)
    assert [found.name for found in pods.in_group(("team", "t"))] == ["fine"]
    assert "Cannot read team/odd" in caplog.text


def test_a_live_read_corrects_a_cached_version_from_before_a_restore_of_etcd():
    def task(version):
        metadata = {"name": "task", "namespace": "team", "uid": "uid"}
        return {"metadata": metadata | {"resourceVersion": str(version)}, "spec": {}}

    cache, key = TaskCache(lambda key: None), TaskKey("team", "task")
    cache.put(task(900))
    cache.refresh(task(500), in_place_of=800)
    assert cache.entries[key].version == 900
    cache.refresh(task(500), in_place_of=900)
    assert cache.entries[key].version == 500


def test_a_spec_from_a_newer_crd_stalls_its_task_and_loses_nothing():
    metadata = {"name": "task", "namespace": "team", "uid": "uid", "resourceVersion": "1"}
    metadata |= {"generation": 2, "creationTimestamp": TIME}
    history = [{"id": n, "scheduledTime": TIME, "state": "Succeeded"} for n in range(9)]
    spec = {"image": "work", "catchUp": "Never", "historyLimit": 9}
    cache = TaskCache(lambda key: None)
    cache.put({"metadata": metadata, "spec": spec, "status": {"history": history}})

    task, fault = cache.entries[TaskKey("team", "task")].parse()
    now = task.metadata.creation_timestamp
    snapshot = Snapshot(task=task, spec_fault=fault, leader=Leader(identity="me", since=now))
    decision = decide(snapshot, now=now)
    assert decision.status.message.startswith("spec.catchUp: Input should be 'Latest' or 'All'")
    assert (len(decision.status.history), decision.actions) == (9, [])


@pytest.mark.parametrize("listed_at", [600, 5000], ids=["as it was", "with --bump-revision"])
def test_a_list_after_a_restore_of_etcd_replaces_and_removes_higher_versions(listed_at):
    def task(name, version):
        metadata = {"name": name, "namespace": "team", "uid": name}
        return {"metadata": metadata | {"resourceVersion": str(version)}, "spec": {}}

    noticed = []
    cache = TaskCache(lambda key: None, lambda: noticed.append(True))
    feed = Feed(Scope(TASKS, None), cache)
    feed.take_event("ADDED", task("old", 900))
    feed.take_event("ADDED", task("new", 901))

    feed.expect_list()
    page = {"items": [task("old", 500)], "metadata": {"resourceVersion": str(listed_at)}}
    feed.take_page(page, first=True)

    assert {key.name: entry.version for key, entry in cache.entries.items()} == {"old": 500}
    assert noticed

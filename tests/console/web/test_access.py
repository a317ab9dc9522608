"""Who sees what. Tokens and rights are those of a real API server."""

import re
from contextlib import closing
from datetime import timedelta
from http.client import HTTPConnection

import pytest
import requests
from sqlalchemy import update

from devtools.cluster.waiting import wait_for
from ontick.api.scalars import format_instant as stamp
from ontick.console.errors import ConsoleError
from ontick.console.recorder.tenants import record_namespaces
from ontick.console.settings import Auth, Settings
from ontick.console.storage.tables import scopes, tasks
from ontick.console.web.access import visibility
from ontick.console.web.access.identity import identity_for
from ontick.console.web.routes import log
from ontick.kube.client import Client
from ontick.kube.login import Login
from tests.console.rig import Rig
from tests.console.web.accounts import LOGS, TASKS, Account, grant
from tests.console.web.site import problem, run, task, words
from tests.tasks import IMAGE

SECRET = "0123456789abcdef0123"
THEIRS = "their-namespace"
ROUTES = ("/", "/runs", "/api/v1/runs", "/activity", "/api/v1/activity")
OF_A_TASK = ("/tasks/{}", "/tasks/{}/runs/1", "/api/v1/tasks/{}/runs/1/log")


def fill(site, namespace):
    """Ours, theirs, and what an earlier tenant of our namespace left. All have failed."""
    since, earlier = site.now - timedelta(minutes=30), site.now - timedelta(hours=5)
    status = {"phase": "Scheduled", "problems": [problem("Failing", "It failed", since, run=1)]}
    fields = {"created": since, "status": status, "trigger": {"cron": "0 * * * *"}}
    ours = task(namespace, "ours", labels={"tier": "a"}, **fields)
    theirs = task(THEIRS, "their-task", labels={"tier": "a"}, **fields)
    site.put(ours, theirs)
    for each in (ours, theirs):
        site.record(each, [run(1, since, (1, "no"))])
    site.record(task(namespace, "ours", uid="old-uid"), [run(9, earlier, (1, "old-message"))])
    site.record(task(namespace, "old-task"), [run(1, earlier)])
    site.store_log("the log\n")


def start_chatty_pod(cluster, namespace):
    chatty = {"image": IMAGE, "command": ["sh", "-c", "while sleep 0.1; do echo more; done"]}
    metadata = {"name": "pod", "namespace": namespace}
    metadata["labels"] = {"batch.kubernetes.io/job-name": "job-1-1"}
    spec = {"containers": [{"name": "task", **chatty}], "terminationGracePeriodSeconds": 0}
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def runs_seen(site, headers):
    items = site.get("/api/v1/runs", headers=headers).json()["items"]
    return sorted(f"{item['task']}#{item['id']}" for item in items)


def test_a_viewer_learns_nothing_of_other_namespaces_or_earlier_tenants(
    open_site, cluster, namespace
):
    team = Account(cluster, namespace, "team")
    team.grant(TASKS, namespace)
    team.grant(LOGS, namespace)
    with open_site() as site:
        fill(site, namespace)

        def get(path):
            return site.get(path, headers=team.headers)

        site.wait_for_text("/", "No two tasks start in the same minute", headers=team.headers)
        assert "Tasks 1 Need attention 1" in words(get("/"))
        assert runs_seen(site, team.headers) == ["ours#1"]
        own = [path.format(f"{namespace}/ours") for path in OF_A_TASK]
        searches = ["/?label=tier", "/?q=t", "/?state=Failing", "/runs?since=30d&state=Failed"]
        for path in (*ROUTES, *own, *searches, "/metrics", "/readyz"):
            response = get(path)
            assert response.status_code == 200, path
            assert not re.search("their-|old-", response.text), path
        assert "0 succeeded, 1 failed" in words(get(own[0]))
        assert get("/api/v1/runs?task=their-task").json() == {"items": [], "next": None}
        assert namespace not in get("/metrics").text

        # What exists and what does not get the same answer.
        for path in (*OF_A_TASK, *(f"{route}?namespace={{}}" for route in ROUTES)):
            names = (THEIRS, "empty") if "?" in path else (f"{THEIRS}/their-task", "empty/none")
            real, unreal = (get(path.format(name)) for name in names)
            assert (real.status_code, unreal.status_code) == (403, 403), path
            assert real.text.replace(*names).replace(THEIRS, "empty") == unreal.text
        for path in OF_A_TASK:
            old, never = (get(path.format(f"{namespace}/{name}")) for name in ("old-task", "none"))
            assert (old.status_code, never.status_code) == (404, 404), path
            assert old.text.replace("old-task", "none") == never.text
        assert get(f"/tasks/{namespace}/ours/runs/9?uid=old-uid").status_code == 404


def test_a_log_needs_pods_log_and_an_old_one_needs_it_everywhere(open_site, cluster, namespace):
    nobody, lister, reader, auditor, admin = (
        Account(cluster, namespace, name)
        for name in ("nobody", "lister", "reader", "auditor", "admin")
    )
    lister.grant(TASKS, namespace)
    reader.grant(LOGS, namespace)
    auditor.grant(TASKS)
    auditor.grant(LOGS, namespace)
    admin.grant(TASKS)
    admin.grant(LOGS)
    with open_site() as site:
        fill(site, namespace)

        def logs(account):
            runs = (f"{namespace}/ours/runs/1", f"{namespace}/ours/runs/9")
            paths = (f"/api/v1/tasks/{each}/log" for each in (*runs, f"{THEIRS}/their-task/runs/1"))
            return [site.get(path, headers=account.headers).status_code for path in paths]

        assert logs(nobody) == logs(lister) == logs(reader) == [403, 403, 403]
        assert logs(auditor) == [200, 403, 403]
        assert logs(admin) == [200, 200, 200]
        assert runs_seen(site, nobody.headers) == runs_seen(site, reader.headers) == []
        assert len(runs_seen(site, auditor.headers)) == 4


def test_what_a_container_wrote_needs_pods_log_everywhere(open_site, cluster, namespace):
    lister, reader = (Account(cluster, namespace, name) for name in ("lister", "reader"))
    for account in (lister, reader):
        account.grant(TASKS)
    reader.grant(LOGS, namespace)
    with open_site() as site:
        in_message, in_log = run(1, site.now, (1, "hunter2")), run(1, site.now, (1, None))
        unstarted = run(2, site.now, (1, "no such image"))
        unstarted["attempts"][0] |= {"reason": "NeverStarted"}
        del unstarted["attempts"][0]["exitCode"]
        status = {"problems": [problem("Failing", "It failed", site.now, run=1)]}
        for where in (namespace, THEIRS):
            for name, failed in (("message", in_message), ("log", in_log)):
                site.put(made := task(where, name, created=site.now, status=status))
                site.record(made, [failed, unstarted])
        site.store_log("connecting with\nhunter2\n")

        def leaks(account, where):
            lists = [f"{path}?namespace={where}" for path in ROUTES[:3]]
            pages = [path.format(f"{where}/{n}") for path in OF_A_TASK for n in ("message", "log")]
            texts = [site.get(path, headers=account.headers).text for path in lists + pages]
            assert all("no such image" in text for text in texts[1:5])  # ontick's own words.
            for path in ROUTES[3:]:
                assert "hunter2" not in site.get(path, headers=account.headers).text
            return [text.count("hunter2") for text in texts]

        assert leaks(lister, namespace) == leaks(reader, THEIRS) == [0] * 9
        assert leaks(reader, namespace) == [2, 2, 1, 2, 2, 1, 0, 1, 1]
        assert site.get("/", headers=reader.headers).text.count("hunter2") == 2


async def test_a_run_belongs_to_the_tenant_of_its_task_whenever_the_console_heard_of_it(
    open_site, access, cluster, namespace
):
    team = Account(cluster, namespace, "team")
    team.grant(TASKS, namespace)
    login = await Login.load(str(access.admin), None)
    with open_site() as site:
        async with Rig(site.database.name) as rig, Client(login) as client:
            rig.now = site.now  # Long after the namespace was made again.
            watched = update(scopes).values(since=site.now - timedelta(days=9))
            site.write(lambda connection: connection.execute(watched))
            due = {"id": 1, "state": "Due", "scheduledTime": stamp(site.now - timedelta(days=1))}
            status = {"active": [due], "counts": {"failed": 7}}
            for name, age in (("old-task", 30), ("restored-task", 0), ("ours", 0)):
                created = site.now - timedelta(hours=age)
                await rig.put(task(namespace, name, created=created, status=status))
            await record_namespaces(rig.background, client)
        # A restore of etcd has brought back this namespace, in place of a later one.
        later = update(tasks).filter_by(name="restored-task").values(namespace_uid="another")
        site.write(lambda connection: connection.execute(later))

        tenants = {row.name: row.namespace_uid for row in rig.rows(tasks)}
        assert tenants["ours"] == cluster.get("Namespace", namespace)["metadata"]["uid"]
        assert runs_seen(site, team.headers) == ["ours#1"]
        for path in ("/activity", "/api/v1/activity", "/runs"):
            text = site.get(path, headers=team.headers).text
            assert set(re.findall("ours|old-task|restored-task", text)) == {"ours"}, path
        for name, code in (("ours", 200), ("old-task", 404), ("restored-task", 404)):
            for path in OF_A_TASK[:2]:
                response = site.get(path.format(f"{namespace}/{name}"), headers=team.headers)
                assert response.status_code == code


def test_a_console_that_may_not_read_namespaces_still_hides_older_runs(
    open_site, cluster, namespace
):
    team, console = Account(cluster, namespace, "team"), Account(cluster, namespace, "console")
    team.grant(TASKS, namespace)
    for group, kind in (("authentication", "token"), ("authorization", "subjectaccess")):
        reviews = {"apiGroups": [f"{group}.k8s.io"], "resources": [f"{kind}reviews"]}
        console.grant(reviews | {"verbs": ["create"]})
    with open_site(kubeconfig=console.kubeconfig) as site:
        fill(site, namespace)
        assert runs_seen(site, team.headers) == ["ours#1"]


def test_answers_are_cached_and_a_failed_review_lets_nobody_in(open_site, cluster, namespace):
    team, console = Account(cluster, namespace, "team"), Account(cluster, namespace, "console")
    revoke = team.grant(TASKS, namespace)
    with open_site() as site:
        fill(site, namespace)
        assert runs_seen(site, team.headers) == ["ours#1"]
        revoke()
        assert runs_seen(site, team.headers) == ["ours#1"]
    with open_site(kubeconfig=console.kubeconfig) as site:
        for path in ROUTES:
            assert site.get(path, headers=team.headers).status_code == 503


def test_a_revoked_right_ends_a_live_log(open_site, cluster, namespace, node, monkeypatch):
    monkeypatch.setattr(visibility, "CACHE_SECONDS", 0.2)
    monkeypatch.setattr(log, "_RECHECK_SECONDS", 0.1)
    team = Account(cluster, namespace, "team")
    team.grant(TASKS, namespace)
    revoke = team.grant(LOGS, namespace)
    with open_site() as site:
        site.record(task(namespace, "ours"), [run(1, site.now, None)])
        path = f"/api/v1/tasks/{namespace}/ours/runs/1/log"
        assert site.get(path, headers=team.headers).status_code == 404
        start_chatty_pod(cluster, namespace)
        wait_for(lambda: "more\n" in site.get(path, headers=team.headers).text, "the pod's log")

        lines = site.get(f"{path}?follow=true", headers=team.headers, stream=True).iter_lines(1)
        assert next(lines) == b"more"
        revoke()
        with pytest.raises(requests.exceptions.ChunkedEncodingError):
            for _ in range(600):
                next(lines)
        assert site.get(path, headers=team.headers).status_code == 403


def test_each_viewer_has_a_share_of_the_live_logs(open_site, cluster, namespace, node):
    greedy, other = (Account(cluster, namespace, name) for name in ("greedy", "other"))
    for account in (greedy, other):
        account.grant(TASKS, namespace)
        account.grant(LOGS, namespace)
    start_chatty_pod(cluster, namespace)
    with open_site() as site:
        site.record(task(namespace, "ours"), [run(1, site.now, None)])
        path = f"/api/v1/tasks/{namespace}/ours/runs/1/log"
        wait_for(lambda: "more\n" in site.get(path, headers=other.headers).text, "the pod's log")

        def follow(account):
            return site.get(f"{path}?follow=true", headers=account.headers, stream=True)

        opened = [follow(greedy) for _ in range(11)]
        assert [each.status_code for each in opened] == [200] * 10 + [429]
        assert follow(other).status_code == 200
        opened[0].close()
        wait_for(lambda: follow(greedy).status_code == 200, "the closed log's place")


def test_a_proxy_is_believed_only_with_its_secret(open_site, cluster, namespace, tmp_path):
    (file := tmp_path / "secret").write_text(f"\ufeff{SECRET}\r\n")
    grant(cluster, "User", "oidc:ann", TASKS, namespace)
    grant(cluster, "Group", "shop", TASKS, namespace)
    with open_site(Auth.PROXY, proxy_secret_file=file, proxy_user_prefix="oidc:") as site:
        fill(site, namespace)

        def headers(user, groups="", secret=SECRET):
            forwarded = {"X-Forwarded-User": user, "X-Forwarded-Groups": groups}
            return forwarded | {"X-Ontick-Proxy-Secret": secret}

        assert runs_seen(site, headers("ann")) == ["ours#1"]
        assert runs_seen(site, headers("bob", "sales, shop")) == ["ours#1"]
        assert runs_seen(site, headers("bob", "sales")) == []
        assert runs_seen(site, headers("bob", "system:masters")) == []
        for wrong in ({}, headers("ann", secret=""), headers("ann", secret="é"), headers("")):
            assert {site.get(path, headers=wrong).status_code for path in ROUTES} == {401}
        assert site.get("/sign-in", method="POST").status_code == 404

        for own in (("X-Forwarded-Groups", "shop"), ("X-Forwarded-User", "ann")):
            with closing(HTTPConnection("127.0.0.1", site.port)) as connection:
                connection.putrequest("GET", "/api/v1/runs")
                for header in (own, *headers("bob", "sales").items()):
                    connection.putheader(*header)
                connection.endheaders()
                response = connection.getresponse()
                assert response.status == 401
                assert f"{own[0]} came twice" in response.read().decode()


def test_without_auth_only_a_local_host_header_is_answered(site):
    for host, status in {
        "localhost:9000": 200,
        "[::1]:8081": 200,
        "127.0.0.1": 200,
        "elsewhere.example": 403,
        "localhost.elsewhere.example:8081": 403,
        "127.0.0.1.elsewhere.example": 403,
        "[": 403,
    }.items():
        for path in ROUTES:
            assert site.get(path, headers={"Host": host}).status_code == status, host


def test_settings_that_would_leave_the_console_open_stop_it(tmp_path):
    (short := tmp_path / "short").write_text("secret")
    for settings, cause in (
        (Settings(listen=("0.0.0.0", 8081)), "--auth none would show"),
        (Settings(listen=("", 8081)), "--auth none would show"),
        (Settings(auth=Auth.PROXY), "needs --proxy-secret-file"),
        (Settings(auth=Auth.PROXY, proxy_secret_file=short), "16 or more"),
        (Settings(auth=Auth.PROXY, proxy_secret_file=tmp_path / "none"), "No such file"),
        (Settings(token_audience="console"), "goes with --auth token"),
        (Settings(proxy_secret_file=short), "goes with --auth proxy"),
    ):
        with pytest.raises(ConsoleError, match=cause):
            identity_for(settings, reviews=None, database=None)

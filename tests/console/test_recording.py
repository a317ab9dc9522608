"""The console as a process, with the chart's rights, beside a real operator."""

import asyncio
import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from sqlalchemy import NullPool, create_engine, func, select

from devtools.chaos.interference import Hold, Refuse, Silence, watches
from devtools.chaos.proxy import FaultProxy
from devtools.cluster.client import Cluster
from devtools.cluster.control_plane import ControlPlane
from devtools.cluster.helm import render
from devtools.cluster.install import install
from devtools.cluster.operator import Console, Operator
from devtools.cluster.waiting import wait_for
from ontick.console.pod_logs import collector
from ontick.console.pod_logs.early import EarlyLogs
from ontick.console.pod_logs.reading import LogReader
from ontick.console.storage import tables
from ontick.kube.client import Client
from ontick.kube.login import Login
from tests.cli.manifests import job_template
from tests.console.receiver import SECRET
from tests.console.rig import Rig, read_table, until
from tests.cron_jobs import CronJob
from tests.deploy.accounts import may, user
from tests.tasks import IMAGE, Task, from_now, shell

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def account(cluster, namespace):
    """The kubeconfig of the console's account, as the chart makes it for this namespace."""
    values = {"api": {"install": False}, "console": {"enabled": True}}
    values["operator"] = {"install": False, "namespaces": [namespace]}
    for obj in render(values, namespace=namespace):
        if "Role" in obj["kind"] or obj["kind"] == "ServiceAccount":
            cluster.create(obj)
    kubeconfig = cluster.kubeconfig_for("ontick-console", namespace)
    wait_for(lambda: may(Cluster(kubeconfig), "get", "pods/log", namespace), "the binding")
    return kubeconfig


def logs(url):
    """By task, run and attempt: the log's state and text."""
    attempts = read_table(url, tables.attempts)
    runs = {run.id: run for run in read_table(url, tables.runs)}
    return {
        (runs[each.run].task, runs[each.run].run_id, each.number): (each.log_state, each.log)
        for each in attempts
    }


def settled_logs(url, number):
    def settled():
        found = logs(url)
        waiting = [state for state, _ in found.values() if state in ("Open", "Wanted")]
        return found if len(found) == number and not waiting else None

    return wait_for(settled, f"the logs of {number} attempts")


def test_it_keeps_the_log_of_each_attempt_and_announces_a_failure(
    cluster,
    namespace,
    node,
    operator,
    new_task,
    start_console,
    account,
    receiver,
    tmp_path,
    sqlite_url,
):
    receiver.status = None
    (routes := tmp_path / "routes.yaml").write_text(
        json.dumps({"routes": [{"url": receiver.url()}]})
    )
    flags = (f"--database={sqlite_url}", "--log-bytes=101", f"--notify={routes}")
    console = start_console(*flags, "--log-level=debug", kubeconfig=account)

    new_task(
        "retried",
        **shell("echo try $ONTICK_ATTEMPT; exit 3"),
        retry={"maxAttempts": 2, "delay": "1s"},
    )
    new_task("chatty", **shell("seq 1000"))
    new_task("bytes", **shell(r"printf 'a\0\377b'"))
    new_task("accents", **shell("printf 'é%.0s' $(seq 200)"))
    new_task("removed", **shell("printf 'unable to retrieve container logs for cri-o://1f'"))
    # The stand-in's log is a plain file, so the container can do what the kubelet would.
    rotate = f"echo first; until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo last >/dev/stdout"
    rotated = new_task("rotated", **shell(rotate)).running_pod()["metadata"]["name"]
    wait_for(lambda: f"first line of pod {rotated}" in console.log, "a look at the first line")
    (tmp_path / "go").touch()
    script = "trap 'echo goodbye; exit 143' TERM; echo try $ONTICK_ATTEMPT; sleep 600 & wait"
    evicted = new_task("evicted", **shell(script), retry={"maxRequeues": 0}, deadLetterLimit=0)
    pod = evicted.running_pod()["metadata"]["name"]
    wait_for(lambda: cluster.logs(pod, namespace), "the trap to be set")
    cluster.evict(pod, namespace)

    assert settled_logs(sqlite_url, 8) == {
        ("retried", 1, 1): ("Stored", "try 1\n"),
        ("retried", 1, 2): ("Stored", "try 2\n"),
        ("chatty", 1, 1): ("Truncated", "".join(f"{n}\n" for n in range(976, 1001))),
        ("bytes", 1, 1): ("Stored", "a\0\ufffdb"),
        ("accents", 1, 1): ("Truncated", "é" * 50),
        ("removed", 1, 1): ("Gone", None),
        ("rotated", 1, 1): ("Rotated", "last\n"),
        ("evicted", 1, 1): ("Stored", "try 1\ngoodbye\n"),
    }

    stored = read_table(sqlite_url, tables.placements)
    assert {each.node for each in stored} == {cluster.list("Pod", namespace)[0]["spec"]["nodeName"]}
    assert [each.digest[:7] for each in stored] == ["sha256:"] * 8
    assert {each.body["image"] for each in read_table(sqlite_url, tables.attempts)} == {IMAGE}

    wait_for(lambda: receiver.tries, "a first try")
    receiver.status = 200
    wait_for(lambda: len(receiver.messages) == 2, "both failures to be announced", timeout=90)
    assert {each["key"].split("/", 2)[2] for each in receiver.messages} == {
        f"{namespace}/{name}/Failing" for name in ("retried", "evicted")
    }
    link = f"http://{console.address}/tasks/{namespace}/retried/runs/1"
    assert link in receiver.body(f"Failed: {namespace}/retried")

    page = console.metrics()
    assert page.value("ontick_console_runs_recorded_total") == 7
    assert namespace not in page.text
    exported = set(re.findall(r"^(ontick_console_\w+?)(?<!_created)[ {]", page.text, re.M))
    assert exported == set(
        re.findall(r"`(ontick_console_\w+)`", (DOCS / "guides/console.md").read_text())
    )
    assert console.stop() == 0
    assert SECRET not in console.log
    assert "Traceback" not in console.log


def test_it_records_who_changed_a_task_and_its_cron_job(
    cluster, namespace, new_task, start_console, account, sqlite_url
):
    def bodies(kind):
        return [row.body for row in read_table(sqlite_url, tables.activities) if row.kind == kind]

    def edit(*words):
        cluster.kubectl(*words, f"--namespace={namespace}")

    start_console(f"--database={sqlite_url}", kubeconfig=account)
    edit("create", "cronjob", "old", "--image=app:1", "--schedule=0 0 30 2 *")
    new_task(trigger=None, cronJobRef={"name": "old"})
    wait_for(
        lambda: any(row.known["cron_job"] for row in read_table(sqlite_url, tables.tasks)),
        "a look at the CronJob",
    )
    looked = from_now(0)
    wait_for(lambda: from_now(0) > looked, "the next second, since edits have no finer time")
    edit("set", "image", "cronjob/old", "old=app:2")
    edit("patch", "scheduledtask/task", "--type=merge", '--patch={"spec": {"priority": 1}}')

    assert wait_for(lambda: bodies("CronJobChanged"), "the CronJob's change") == [
        {
            "cronJob": "old",
            "manager": "kubectl-set",
            "fields": ["jobTemplate.spec.template.spec.containers[old].image"],
            "images": [{"container": "old", "before": "app:1", "after": "app:2"}],
        }
    ]
    changed = wait_for(lambda: bodies("SpecChanged"), "the task's change")
    assert changed == [{"manager": "kubectl-patch", "fields": ["priority"]}]


def test_long_logs_fit_in_the_charts_memory_and_push_out_no_short_one(
    node, operator, new_task, start_console, sqlite_url, tmp_path
):
    console = start_console(
        f"--database={sqlite_url}", f"--log-bytes={16 << 20}", "--log-level=debug"
    )
    (long := tmp_path / "long").write_text(("🕑" + "x" * 995 + "\n") * 17_000)
    wait = f"until [ -e {tmp_path}/go ]; do sleep 0.1; done"
    tasks = [new_task(f"long-{n}", **shell(f"{wait}; cat {long}")) for n in range(6)]
    tasks += [new_task(f"short-{n}", **shell(f"{wait}; echo hi"), historyLimit=0) for n in range(6)]
    for task in tasks:
        task.running_pod()
    operator.stop()  # It would delete the short ones' pods as they end.
    (tmp_path / "go").touch()
    wait_for(lambda: console.log.count("Read the log of pod") == 12, "the early reads", timeout=120)
    operator.start()

    query = select(tables.attempts.c.log_state, func.count()).group_by("log_state")
    with create_engine(sqlite_url, poolclass=NullPool).connect() as connection:
        expected = {"Truncated": 6, "Stored": 6}
        wait_for(
            lambda: dict(connection.execute(query).all()) == expected, "every log", timeout=120
        )
    status = Path(f"/proc/{console.pid}/status").read_text()
    peak = int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) >> 10
    print(f"peak {peak} MiB")
    assert peak < 300  # The rest of the chart's 512 MiB is for tasks.
    kept = read_table(sqlite_url, tables.attempts)
    assert sorted(len(each.log.encode()) for each in kept) == [3] * 6 + [16 << 20] * 6


async def test_a_node_that_hangs_is_given_up_after_a_day(
    node, operator, new_task, proxy, sqlite_url, monkeypatch
):
    monkeypatch.setattr(collector, "TIMEOUT_SECONDS", 2)
    task = new_task(**shell("echo hello"))
    task.count("succeeded", 1)
    login = await Login.load(str(proxy.kubeconfig), None)
    async with Rig(sqlite_url) as rig, Client(login) as client:
        rig.now = datetime.now(UTC) + timedelta(hours=23)
        await rig.put(task.get())
        reader = LogReader(client, 100)
        logs_of = collector.LogCollector(rig.background, reader, EarlyLogs(reader, rig.current))
        with proxy.inject(Hold(), lambda request: request.resource == "pods/log"):
            collecting = asyncio.create_task(logs_of.run())
            await until(lambda: rig.metric("logs_total", result="failed"))
            rig.now += timedelta(hours=2)
            await until(lambda: rig.metric("logs_total", result="gone"))
            collecting.cancel()
    assert list(logs(sqlite_url).values()) == [("Gone", None)]


def test_it_misses_no_run_through_kills_and_a_lost_api_server(
    node, operator, new_task, start_console, account, postgresql
):
    url = postgresql.new_database()
    task = new_task(trigger={"every": "2s"}, historyLimit=100, **shell("echo $ONTICK_RUN_ID"))

    def after_another_run():
        task.count("succeeded", task.seen()["counts"]["succeeded"] + 1)

    with FaultProxy(account) as proxy:
        first = start_console(f"--database={url}", kubeconfig=proxy.kubeconfig, wait=False)
        second = start_console(f"--database={url}", kubeconfig=proxy.kubeconfig)
        wait_for(first.is_ready, "both replicas")
        after_another_run()
        first.kill()
        after_another_run()
        second.kill()
        after_another_run()
        first.start()
        with proxy.inject(Refuse(503)) as refusal, proxy.inject(Silence(), watches(), times=2):
            after_another_run()
            wait_for(lambda: refusal.hits, "a refused request")
            assert first.is_ready()
        task.edit(suspend=True)
        total = task.phase("Suspended")["counts"]["succeeded"]

        numbers = range(1, total + 1)
        assert settled_logs(url, total) == {("task", n, 1): ("Stored", f"{n}\n") for n in numbers}
    assert [run.state for run in read_table(url, tables.runs)] == ["Succeeded"] * total
    assert postgresql.password not in first.log


def test_it_goes_on_after_a_restore_of_etcd_and_replaces_nothing(sqlite_url):
    def runs():
        return [(row.run_id, row.body["request"]) for row in read_table(sqlite_url, tables.runs)]

    with ControlPlane() as plane:  # One of its own, since other tests would not care for this.
        cluster = plane.cluster
        with (
            Operator(cluster, kubeconfig=install(cluster)),
            Console(cluster, f"--database={sqlite_url}"),
        ):
            task = Task(cluster, "default", trigger=None)
            task.seen()
            with plane.rolled_back():
                task.request("run", "undone")
                wait_for(runs, "the first run")
            task.request("run", "later")
            wait_for(lambda: len(runs()) == 2, "the second run")
    assert runs() == [(1, "undone"), (1, "later")]


def test_it_names_the_rights_that_it_lacks(cluster, namespace, start_console):
    rules = [{"apiGroups": ["ontick.dev"], "resources": ["scheduledtasks"], "verbs": ["*"]}]
    account = user(cluster, "no-pods", namespace, rules=rules)
    console = start_console(kubeconfig=account.kubeconfig, wait=False)
    assert console.wait() == 1
    assert f"get pods/log in namespace {namespace}" in console.log


def test_the_log_of_a_watched_cron_job_is_kept_although_it_keeps_no_job(
    node, operator, cluster, namespace, account, start_console, sqlite_url
):
    start_console(f"--database={sqlite_url}", kubeconfig=account)
    template = job_template({"backoffLimit": 0}, command=["sh", "-c", "echo no such table; exit 1"])
    cron_job = CronJob(cluster, namespace, "report", jobTemplate=template, failedJobsHistoryLimit=0)
    cron_job.set_last_slot("2020-01-01T00:00:00Z")
    cron_job.follow(mode="Watch").seen()
    cron_job.edit(suspend=False)
    [(state, log)] = settled_logs(sqlite_url, 1).values()
    assert (state, log) == ("Stored", "no such table\n")

"""The chart's dashboard and alerts, in a real Prometheus and Alertmanager, with a real operator."""

import json
import re
from contextlib import contextmanager

import requests
import yaml

from devtools.cluster.helm import render
from devtools.cluster.ports import free_port
from devtools.cluster.process import Process
from devtools.cluster.tools import debian_packages
from devtools.cluster.waiting import wait_for
from tests.console.receiver import Receiver
from tests.deploy.manifests import one
from tests.tasks import UNTIL_STOPPED, shell

JOB = "system/ontick"
ONCE = {"maxAttempts": 1}
VARIABLES = {"$job": JOB, "$namespace": ".*", "$__rate_interval": "1m"}


@contextmanager
def prometheus(folder, target, rules, alertmanagers=()):
    """Yields a function that gets a path of Prometheus' API, and returns the answer's data."""
    scrape = {"job_name": JOB, "honor_labels": True, "static_configs": [{"targets": [target]}]}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "scrape_configs": [scrape],
        "rule_files": ["rules.yaml"],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": list(alertmanagers)}]}]},
    }
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    program = debian_packages("prometheus") / "usr/bin/prometheus"
    flags = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--rules.alert.resend-delay=5s",
    ]
    process = Process(
        [program, *flags, f"--web.listen-address={address}"], log=folder / "log", cwd=folder
    )
    session = requests.Session()
    session.trust_env = False

    def get(path, **query):
        answer = session.get(f"http://{address}/api/v1/{path}", params=query, timeout=10).json()
        assert answer["status"] == "success", answer
        return answer["data"]

    try:
        process.wait_until_ready(lambda: "Server is ready" in process.log)
        yield get
    finally:
        process.kill()


@contextmanager
def alertmanager(folder, receiver, teams):
    """It sends each team's alerts to the path /TEAM, and all others to /nobody."""
    address, hook = f"127.0.0.1:{free_port()}", receiver.url("").replace("json:", "http:")
    routes = [{"receiver": team, "matchers": [f"label_team={team}"]} for team in teams]
    config = {
        "route": {
            "receiver": "nobody",
            "group_wait": "0s",
            "group_interval": "1s",
            "routes": routes,
        },
        "receivers": [
            {"name": name, "webhook_configs": [{"url": hook + name}]} for name in (*teams, "nobody")
        ],
    }
    (folder / "alertmanager.yml").write_text(yaml.safe_dump(config))
    root = debian_packages("prometheus-alertmanager")
    flags = ["--config.file=alertmanager.yml", "--storage.path=alerts", "--cluster.listen-address="]
    flags.append(f"--web.listen-address={address}")
    # Debian's build reads its templates from /usr/share, so it gets a mount namespace of its own.
    mounted = ["sh", "-c", 'mount --bind "$0/usr/share" /usr/share && exec "$@"', root]
    command = [*mounted, root / "usr/bin/prometheus-alertmanager", *flags]
    process = Process(
        ["unshare", "--map-root-user", "--mount", *command],
        log=folder / "alertmanager.log",
        cwd=folder,
    )
    try:
        process.wait_until_ready(lambda: "Listening on" in process.log)
        yield address
    finally:
        process.kill()


def filled_in(query):
    for variable, value in VARIABLES.items():
        query = query.replace(variable, value)
    return query


def test_alerts_name_the_tasks_in_trouble_and_each_query_of_the_dashboard_has_data(
    tmp_path, node, start_operator, new_task
):
    values = {"prometheusRule": {"enabled": True}, "dashboard": {"enabled": True}}
    chart = render(values, namespace="system")
    dashboard = json.loads(one(chart, "ConfigMap")["data"]["ontick.json"])
    operator = start_operator("--pool=database=2", "--metric-label=app.kubernetes.io/part-of")

    with prometheus(tmp_path, operator.address, one(chart, "PrometheusRule")["spec"]) as get:
        labels = {"labels": {"app.kubernetes.io/part-of": "shop"}}
        new_task("healthy", metadata=labels, expect={"successWithin": "1h"})
        new_task("never", trigger=None, expect={"successWithin": "1s"})
        new_task("failing", **shell("exit 1"), retry=ONCE, deadLetterLimit=0)
        slow = {"trigger": {"every": "2s"}, "pool": "database", "expect": {"finishWithin": "1s"}}
        new_task("hanging", **shell(UNTIL_STOPPED), **slow)

        def firing():
            alerts = (each for each in get("alerts")["alerts"] if each["state"] == "firing")
            labels = (each["labels"] for each in alerts if "task" in each["labels"])
            return {(each["alertname"], each["task"]) for each in labels}

        expected = {
            ("OntickExpectationMissed", "never"),
            ("OntickExpectationMissed", "hanging"),
            ("OntickSlotsMissed", "hanging"),
            ("OntickTaskFailing", "failing"),
        }
        wait_for(lambda: firing() == expected, f"the alerts {expected}")

        queries = [each["expr"] for panel in dashboard["panels"] for each in panel["targets"]]
        assert len(queries) >= len(dashboard["panels"]) > 0
        for query in map(filled_in, queries):
            wait_for(lambda query=query: get("query", query=query)["result"], f"data for {query}")
        for variable in dashboard["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            assert get(f"label/{label}/values", **{"match[]": filled_in(series)})

        (info,) = get("query", query='ontick_task_info{label_app_kubernetes_io_part_of="shop"}')[
            "result"
        ]
        assert info["metric"]["task"] == "healthy"


def test_40_failing_tasks_give_40_alerts_to_their_teams_and_all_resolve(
    tmp_path, node, start_operator, new_task
):
    values = {"operator": {"metricLabels": ["team"]}, "prometheusRule": {"enabled": True}}
    rules = one(render(values, namespace="system"), "PrometheusRule")["spec"]
    for rule in rules["groups"][0]["rules"]:
        if "ontick_task_info" in rule["expr"]:  # Minutes become seconds, for alerts about a task.
            rule |= {key: rule[key].replace("m", "s") for key in ("for", "keep_firing_for")}
    teams = {f"task-{number}": ("shop", "bank")[number % 2] for number in range(40)}
    owners = {name: f'"{name}" \\ <b>é</b> {{{{ 1 }}}}' for name in teams}
    leader = start_operator("--metric-label=team")

    with (
        Receiver() as receiver,
        alertmanager(tmp_path, receiver, set(teams.values())) as address,
        prometheus(tmp_path, leader.address, rules, [address]),
    ):

        def alerts():
            """The latest state of each alert that was ever sent."""
            return {
                alert["fingerprint"]: alert | {"to": message["path"].rpartition("/")[2]}
                for message in receiver.messages[:]
                for alert in message["alerts"]
            }.values()

        def count(status):
            return sum(alert["status"] == status for alert in alerts())

        tasks = []
        for name, team in teams.items():
            about = {"ontick.dev/owner": owners[name], "ontick.dev/runbook": f"http://wiki/{name}"}
            metadata = {"labels": {"team": team}, "annotations": about}
            tasks.append(new_task(name, metadata=metadata, retry=ONCE, **shell("exit 1")))
        wait_for(lambda: count("firing") >= 40, "40 alerts", timeout=120)

        for task in tasks:
            task.edit(**shell("true"))
            task.annotate("fixed", "replay 1")
        wait_for(lambda: count("resolved") == len(alerts()), "all to resolve", timeout=120)

    assert sorted(alert["labels"]["task"] for alert in alerts()) == sorted(teams)
    for alert in alerts():
        name, annotations = alert["labels"]["task"], alert["annotations"]
        assert (alert["labels"]["alertname"], alert["to"]) == ("OntickTaskFailing", teams[name])
        assert annotations["owner"] == owners[name]
        assert annotations["runbook_url"] == f"http://wiki/{name}"

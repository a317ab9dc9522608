"""The chart's dashboard and alerts, in a real Prometheus that scrapes a real operator."""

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
from tests.deploy.manifests import one
from tests.tasks import UNTIL_STOPPED, shell

JOB = "system/ontick"
VARIABLES = {"$job": JOB, "$namespace": ".*", "$__rate_interval": "1m"}


@contextmanager
def prometheus(folder, target, rules):
    """Yields a function that gets a path of Prometheus' API, and returns the answer's data."""
    scrape = {"job_name": JOB, "honor_labels": True, "static_configs": [{"targets": [target]}]}
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "scrape_configs": [scrape],
        "rule_files": ["rules.yaml"],
    }
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules))
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    program = debian_packages("prometheus") / "usr/bin/prometheus"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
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
        new_task("failing", **shell("exit 1"), retry={"maxAttempts": 1}, deadLetterLimit=0)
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

"""The chart and the docs name only flags and metrics that the operator has, and all of them."""

import re
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from devtools.cluster.helm import render
from devtools.cluster.waiting import wait_for
from ontick.cli.commands.operator import command
from tests.deploy.manifests import container_of, one
from tests.tasks import shell

DOCS = Path(__file__).parents[2] / "docs"
ONCE = {"maxAttempts": 1}
MODE = {"name": "MODE", "default": "a", "choices": ["a", "b"]}
NOT_FOR_PODS = {"--kubeconfig", "--context"}
EVERY_VALUE = {
    "namespaces": ["a", "b"],
    "selector": "shard in (x, y),!legacy",
    "leaderElect": {"namespace": "leases", "name": "lock", "duration": "1m"},
    "pools": {"database": 4, "mail": 1_000_000},
    "maxRunning": 2_000_000,
    "prepareAhead": "2m",
    "launchWindow": 3,
    "launcher": "direct",
    "watchTimeout": "1m30s",
    "listen": "[::]:9000",
    "logFormat": "text",
    "logLevel": "debug",
    "taskMetrics": False,
    "metricLabels": ["team", "example.com/tier"],
}
THE_SAME_AS_FLAGS = [
    *("--namespace", "a", "--namespace", "b", "--selector", "shard in (x, y),!legacy"),
    *("--leader-elect-namespace", "leases", "--leader-elect-name", "lock"),
    *("--leader-elect-duration", "1m", "--pool", "database=4", "--pool", "mail=1000000"),
    *("--max-running", "2000000", "--prepare-ahead", "2m", "--launch-window", "3"),
    *("--launcher", "direct"),
    *("--listen", "[::]:9000", "--log-format", "text", "--log-level", "debug"),
    *("--watch-timeout", "90s", "--no-task-metrics"),
    *("--metric-label", "team", "--metric-label", "example.com/tier"),
]


def parse(flags):
    return command.make_context("operator", list(flags)).params


def rendered_flags(operator):
    _, *flags = container_of(render({"operator": operator}, namespace="system"))["args"]
    return flags


def test_every_flag_of_the_operator_is_a_value():
    flags = rendered_flags(EVERY_VALUE)
    assert parse(flags) == parse(THE_SAME_AS_FLAGS)

    given = {flag.partition("=")[0] for flag in flags} | NOT_FOR_PODS
    for option in command.params:
        assert given & {*option.opts, *option.secondary_opts}, f"no value sets {option.opts}"


def test_the_charts_defaults_are_the_operators_own_but_for_what_a_pod_needs():
    for_a_pod = ("--listen=:8080", "--log-format=json")
    lease = ("--leader-elect-namespace=system", "--leader-elect-name=ontick")
    assert parse(rendered_flags({})) == parse(for_a_pod + lease)


def documented_metrics():
    rows = re.findall(
        r"^\| `(ontick_\w+)` \| (\w+) \|(.*?)\|", (DOCS / "reference/metrics.md").read_text(), re.M
    )
    return {name: (kind, set(re.findall(r"\w+", labels))) for name, kind, labels in rows}


def exported_metrics(page):
    return {
        family.name + ("_total" if family.type == "counter" else ""): (
            family.type,
            {label for sample in family.samples for label in sample.labels} - {"le"},
        )
        for family in text_string_to_metric_families(page.text)
        if family.name.startswith("ontick_") and family.samples
    }


def test_the_docs_and_the_alerts_name_the_metrics_that_are_exported(node, start_operator, new_task):
    operator = start_operator("--pool=database=1")
    new_task(trigger={"afterEachRun": "1d"}, pool="database", expect={"successWithin": "2d"})
    about = {"ontick.dev/owner": "shop", "ontick.dev/runbook": "https://example.com"}
    new_task("failing", metadata={"annotations": about}, retry=ONCE, **shell("false"))
    partial = new_task("partial", trigger=None, parameters=[MODE], retry=ONCE, **shell("false"))
    partial.request("run MODE=b")
    for name in ("last_success_timestamp_seconds", "problem", "awaits_replay"):
        wait_for(lambda name=name: operator.metrics().samples(f"ontick_task_{name}"), name)
    page = operator.metrics()

    assert exported_metrics(page) == documented_metrics()

    texts = [(DOCS / page).read_text() for page in ("guides/monitoring.md", "reference/metrics.md")]
    for task_metrics in (True, False):
        values = {"operator": {"taskMetrics": task_metrics}, "prometheusRule": {"enabled": True}}
        texts.append(yaml.safe_dump(one(render(values, namespace="system"), "PrometheusRule")))
    for name in re.findall(r"\bontick_\w+", "\n".join(texts)):
        assert page.samples(name) or page.samples(f"{name}_count"), f"{name} is not exported"
    assert page.value("ontick_tasks", phase="Stalled") == 0

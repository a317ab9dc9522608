"""`ontick operator`."""

import re
from typing import Any

import click

from ontick.api.names import Launcher
from ontick.cli.server_flags import Options, Parsed, address, dns_label, duration
from ontick.controller.settings import BASE_WINDOWS, Limits, Settings

_option = Options("ONTICK_OPERATOR_")


def _lease_name(text: str) -> str:
    return ".".join(map(dns_label, text.split(".")))


def _metric_label(text: str) -> tuple[str, str]:
    """The label's name in Prometheus, as kube-state-metrics would write it, and on the task."""
    if not re.fullmatch("([a-z0-9.-]{1,253}/)?[A-Za-z0-9][A-Za-z0-9_.-]{0,62}", text):
        raise ValueError("write the key of a label, such as team or app.kubernetes.io/part-of")
    return "label_" + re.sub("[^A-Za-z0-9]", "_", text), text


def _pool(text: str) -> tuple[str, int]:
    name, _, limit = text.partition("=")
    if not re.fullmatch("[0-9]{1,9}", limit):
        raise ValueError("write NAME=N, such as database=4")
    return dns_label(name), int(limit)


@click.command("operator")
@_option(
    "--namespace",
    "namespaces",
    multiple=True,
    type=Parsed("name", dns_label),
    help="Serve only the tasks in this namespace. Repeatable.",
)
@_option("--selector", help="Serve only the tasks that match this label selector.")
@_option(
    "--leader-elect-namespace",
    "lease_namespace",
    type=Parsed("name", dns_label),
    help="The namespace of the leader's Lease; by default the operator's own.",
)
@_option(
    "--leader-elect-name",
    "lease_name",
    type=Parsed("name", _lease_name),
    help="The name of the Lease; by default it follows from --namespace and --selector.",
)
@_option(
    "--leader-elect-duration",
    "lease_duration",
    default="15s",
    type=duration(at_least=2),
    help="How long after a leader's death a standby takes over.",
)
@_option(
    "--pool",
    "pools",
    multiple=True,
    type=Parsed("name=n", _pool),
    help="A named limit on running attempts. Repeatable.",
)
@_option("--max-running", type=click.IntRange(min=1), help="A limit on all running attempts.")
@_option(
    "--prepare-ahead",
    default="0s",
    type=duration(at_least=0),
    help="The prepareAhead of tasks that set none.",
)
@_option(
    "--launcher",
    default=Launcher.JOB_CONTROLLER.value,
    type=click.Choice([launcher.value for launcher in Launcher]),
    callback=lambda _, __, text: Launcher(text),
    help="Who creates pods: the Job controller, or the operator itself, which is faster.",
)
@_option(
    "--launch-window",
    default=Limits.launch_window,
    type=click.IntRange(min=1),
    help="The most Jobs that may wait for the Job controller at once, or with --launcher direct "
    "pods for the scheduler. Below that, the number adapts to how fast the cluster takes them.",
)
@_option(
    "--watch-timeout",
    default="30s",
    type=duration(at_least=1),
    help="How often watches are renewed, and so how soon a dead one is noticed.",
)
@_option(
    "--listen",
    default="127.0.0.1:8080",
    type=Parsed("host:port", address),
    help="Where to serve /healthz, /readyz and /metrics.",
)
@_option("--task-metrics/--no-task-metrics", default=True, help="Export gauges for each task.")
@_option(
    "--metric-label",
    "metric_labels",
    multiple=True,
    type=Parsed("key", _metric_label),
    help="Copy this label of each task to the series ontick_task_info. Repeatable.",
)
@_option.logging_and_login
def command(
    *,
    pools: tuple[tuple[str, int], ...],
    max_running: int | None,
    launch_window: int,
    metric_labels: tuple[tuple[str, str], ...],
    log_format: str,
    log_level: str,
    **settings: Any,
) -> None:
    """Run the operator until it is told to stop."""
    if len(dict(pools)) < len(pools):
        raise click.BadParameter("a pool is given twice", param_hint="'--pool'")
    if len(dict(metric_labels)) < len(set(metric_labels)):
        cause = "two of these labels would have the same name in Prometheus"
        raise click.BadParameter(cause, param_hint="'--metric-label'")
    limits = Limits(
        pools=dict(pools),
        max_running=max_running,
        launch_window=launch_window,
        base_window=BASE_WINDOWS[settings["launcher"]],
    )

    # These take most of a second to import, which `--help` should not.
    from ontick.controller.process import run_operator
    from ontick.controller.telemetry.logs import configure_logging
    from ontick.controller.telemetry.probes import ListenError
    from ontick.kube.errors import KubeError

    configure_logging(log_format, log_level)
    try:
        run_operator(Settings(limits=limits, metric_labels=dict(metric_labels), **settings))
    except (KubeError, ListenError) as error:
        raise click.ClickException(str(error)) from None

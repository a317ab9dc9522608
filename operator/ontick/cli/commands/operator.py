"""`ontick operator`."""

import asyncio
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import click

from ontick.api.scalars import format_duration, parse_duration
from ontick.api.spec import NAME_PATTERN
from ontick.controller.settings import Limits, Settings

F = TypeVar("F", bound=Callable[..., Any])


class _Parsed(click.ParamType[Any]):
    """A value that `parse` reads. In a variable, several are set apart by commas or spaces."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value)
        except ValueError as error:
            self.fail(f"{value!r}: {error}", param, ctx)

    def split_envvar_value(self, rv: str) -> list[str]:
        return rv.replace(",", " ").split()


def _duration(*, at_least: int) -> _Parsed:
    def parse(text: str) -> timedelta:
        duration, least = parse_duration(text), timedelta(seconds=at_least)
        if duration < least:
            raise ValueError(f"must be {format_duration(least)} or more")
        return duration

    return _Parsed("duration", parse)


def _name(text: str) -> str:
    if len(text) > 63 or not re.fullmatch(NAME_PATTERN, text):
        raise ValueError("a name has at most 63 lower-case letters, digits and inner hyphens")
    return text


def _lease_name(text: str) -> str:
    return ".".join(map(_name, text.split(".")))


def _pool(text: str) -> tuple[str, int]:
    name, _, limit = text.partition("=")
    if not re.fullmatch("[0-9]{1,9}", limit):
        raise ValueError("write NAME=N, such as database=4")
    return _name(name), int(limit)


def _address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and re.fullmatch("[0-9]{1,5}", port) and int(port) < 65536):
        raise ValueError("write HOST:PORT, such as 127.0.0.1:8080")
    return host.strip("[]"), int(port)


def _option(flag: str, *names: str, **settings: Any) -> Callable[[F], F]:
    variable = "ONTICK_OPERATOR_" + flag.partition("/")[0][2:].upper().replace("-", "_")
    return click.option(
        flag, *names, envvar=variable, show_envvar=True, show_default=True, **settings
    )


@click.command("operator")
@_option(
    "--namespace",
    "namespaces",
    multiple=True,
    type=_Parsed("name", _name),
    help="Serve only the tasks in this namespace. Repeatable.",
)
@_option("--selector", help="Serve only the tasks that match this label selector.")
@_option(
    "--leader-elect-namespace",
    "lease_namespace",
    type=_Parsed("name", _name),
    help="The namespace of the leader's Lease; by default the operator's own.",
)
@_option(
    "--leader-elect-name",
    "lease_name",
    type=_Parsed("name", _lease_name),
    help="The name of the Lease; by default it follows from --namespace and --selector.",
)
@_option(
    "--leader-elect-duration",
    "lease_duration",
    default="15s",
    type=_duration(at_least=2),
    help="How long after a leader's death a standby takes over.",
)
@_option(
    "--pool",
    "pools",
    multiple=True,
    type=_Parsed("name=n", _pool),
    help="A named limit on running attempts. Repeatable.",
)
@_option("--max-running", type=click.IntRange(min=1), help="A limit on all running attempts.")
@_option(
    "--prepare-ahead",
    default="0s",
    type=_duration(at_least=0),
    help="The prepareAhead of tasks that set none.",
)
@_option(
    "--launch-window",
    default=Limits().launch_window,
    type=click.IntRange(min=1),
    help="How many Jobs may wait for the Job controller at once.",
)
@_option(
    "--watch-timeout",
    default="30s",
    type=_duration(at_least=1),
    help="How often watches are renewed, and so how soon a dead one is noticed.",
)
@_option(
    "--listen",
    default="127.0.0.1:8080",
    type=_Parsed("host:port", _address),
    help="Where to serve /healthz, /readyz and /metrics.",
)
@_option("--task-metrics/--no-task-metrics", default=True, help="Export gauges for each task.")
@_option(
    "--log-format", default="text", type=click.Choice(["text", "json"]), help="The form of a line."
)
@_option(
    "--log-level",
    default="info",
    type=click.Choice(["debug", "info", "warning", "error"]),
    help="The least that is logged.",
)
@_option("--kubeconfig", help="A kubeconfig; by default kubectl's, or the pod's service account.")
@_option("--context", help="A context of the kubeconfig.")
def command(
    *,
    pools: tuple[tuple[str, int], ...],
    max_running: int | None,
    launch_window: int,
    log_format: str,
    log_level: str,
    **settings: Any,
) -> None:
    """Run the operator until it is told to stop."""
    if len(dict(pools)) < len(pools):
        raise click.BadParameter("a pool is given twice", param_hint="'--pool'")
    limits = Limits(pools=dict(pools), max_running=max_running, launch_window=launch_window)

    # These take most of a second to import, which `--help` should not.
    from ontick.controller.process import run_operator
    from ontick.controller.telemetry.logs import configure_logging
    from ontick.controller.telemetry.probes import ListenError
    from ontick.kube.errors import KubeError

    configure_logging(log_format, log_level)
    try:
        asyncio.run(run_operator(Settings(limits=limits, **settings)))
    except (KubeError, ListenError) as error:
        raise click.ClickException(str(error)) from None

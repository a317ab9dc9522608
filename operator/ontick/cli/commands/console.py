"""`ontick console`."""

import asyncio
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from ontick.cli.errors import CommandError
from ontick.cli.server_flags import Options, Parsed, address, dns_label, duration
from ontick.console.errors import ConsoleError
from ontick.console.settings import Auth, Settings

_MAX_LOG_BYTES = 16 << 20
_LEAST_DATABASE_BYTES = 4 << 20

_option = Options("ONTICK_CONSOLE_")


def _base_url(text: str) -> str:
    url = urlsplit(text)
    if url.scheme not in ("http", "https") or not url.hostname or url.query or url.fragment:
        raise ValueError("write the console's address, such as https://ontick.example.com")
    return text.rstrip("/")


def _database_size(text: str) -> int:
    from ontick.manifests.checks.job_fields import quantity

    if not re.fullmatch(r"[0-9]{1,18}(\.[0-9]{1,9})?([KMGTP]i|[kMGTP])?", text):
        raise ValueError("write a number of bytes, or a size such as 500Mi or 10Gi")
    if (size := int(quantity(text))) < _LEAST_DATABASE_BYTES:
        raise ValueError("must be 4Mi or more")
    return size


@click.command("console")
@_option(
    "--listen",
    default="127.0.0.1:8081",
    type=Parsed("host:port", address),
    help="Where to serve the pages, the API, /healthz, /readyz and /metrics.",
)
@_option(
    "--database",
    metavar="URL",
    help="sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME; "
    "by default a SQLite file in your data folder.",
)
@_option(
    "--max-database-bytes",
    type=Parsed("size", _database_size),
    help="The most that the history may take, such as 10Gi. The oldest logs are dropped first, "
    "then the oldest runs. SQLite also keeps within its disk.",
)
@_option(
    "--copy-from",
    metavar="URL",
    help="Copy the history from this database to the empty --database, and exit.",
)
@_option("--retention", default="30d", type=duration(at_least=1), help="How long runs are kept.")
@_option(
    "--log-bytes",
    default=Settings.log_bytes,
    type=click.IntRange(0, _MAX_LOG_BYTES),
    metavar="N",
    help="How much of the end of each attempt's log is kept; 0 for none.",
)
@_option(
    "--notify",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A YAML file with the routes of notifications.",
)
@click.option("--test", is_flag=True, help="Send a test message to each route, and exit.")
@_option(
    "--external-url",
    type=Parsed("url", _base_url),
    help="The base of links in notifications; by default the address of --listen.",
)
@_option(
    "--auth",
    default=Auth.NONE.value,
    type=click.Choice([auth.value for auth in Auth]),
    callback=lambda _context, _parameter, value: Auth(value),
    help="How viewers sign in: not at all (only on loopback), with a Kubernetes token, "
    "or at a proxy.",
)
@_option(
    "--actions",
    is_flag=True,
    help="Show buttons to run, cancel, replay, dismiss, pause, resume and skip.",
)
@_option(
    "--token-audience",
    metavar="NAME",
    callback=lambda _context, _parameter, value: value or None,
    help="With --auth token: accept only tokens made for this audience; "
    "by default those for the API server.",
)
@_option(
    "--proxy-secret-file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="With --auth proxy: the secret that the proxy sends in X-Ontick-Proxy-Secret.",
)
@_option(
    "--proxy-user-header",
    default=Settings.proxy_user_header,
    metavar="NAME",
    help="With --auth proxy: the header that names the user.",
)
@_option(
    "--proxy-groups-header",
    default=Settings.proxy_groups_header,
    metavar="NAME",
    help="With --auth proxy: the header that lists the user's groups, with commas.",
)
@_option(
    "--proxy-user-prefix",
    default="",
    help="With --auth proxy: what RoleBindings have before a user's name, such as oidc:.",
)
@_option("--proxy-groups-prefix", default="", help="The same for the names of groups.")
@_option(
    "--namespace",
    "namespaces",
    multiple=True,
    type=Parsed("name", dns_label),
    help="Record only the tasks in this namespace. Repeatable.",
)
@_option("--selector", help="Record only the tasks that match this label selector.")
@_option.logging_and_login
def command(
    *, test: bool, copy_from: str | None, log_format: str, log_level: str, **values: Any
) -> None:
    """Record runs and their logs, send notifications, and serve web pages.

    Without --actions it only reads the cluster. Scheduling does not depend on it.

    \b
      ontick console
      ontick console --notify routes.yaml --test
      ontick console --copy-from sqlite:///console.db --database postgresql://HOST/NAME
    """
    settings = Settings(**values)
    if test and not settings.notify:
        raise click.UsageError("--test needs --notify FILE")
    if copy_from and not settings.database:
        raise click.UsageError("--copy-from needs --database, to copy to")

    # These take seconds to import, which `--help` should not.
    try:
        from ontick.console.process import run_console
        from ontick.console.storage.copying import copy_database
    except ModuleNotFoundError as error:
        raise CommandError(
            f"the console needs {error.name}, which is not installed; "
            "run `pip install 'ontick[console]'`, or in a clone `pip install '.[console]'`"
        ) from None
    from ontick.controller.telemetry.logs import configure_logging

    configure_logging(log_format, log_level)
    try:
        if test and settings.notify:
            _try_routes(settings.notify, settings.base_url)
        elif copy_from and settings.database:
            click.echo(asyncio.run(copy_database(copy_from, settings.database)))
        else:
            asyncio.run(run_console(settings))
    except ConsoleError as error:
        raise CommandError(str(error)) from None


def _try_routes(file: Path, base_url: str) -> None:
    from ontick.console.notify.delivery import DeliveryError
    from ontick.console.notify.messages import trial_messages
    from ontick.console.notify.routes import RoutesFile, destinations_of

    if not (destinations := destinations_of(RoutesFile(file).routes)):
        raise CommandError(f"{file} has no routes")
    failed = 0
    for destination in destinations.values():
        try:
            for message in trial_messages(base_url, destination):
                destination.send(message)
            click.echo(f"sent to {destination.name}")
        except DeliveryError as error:
            failed += 1
            click.echo(f"not sent to {destination.name}: {error}")
    if failed:
        raise CommandError(f"{failed} of {len(destinations)} routes did not work")

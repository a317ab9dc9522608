"""kubectl's usual flags, and running a command with the session that they describe."""

import asyncio
import functools
import shlex
from collections.abc import Awaitable, Callable
from dataclasses import fields
from datetime import timedelta
from typing import Any

import click

from ontick.api.limits import MAX_NOTE
from ontick.api.task import ScheduledTask
from ontick.cli import options
from ontick.cli.cluster.session import Session, Target, connect, read_tasks
from ontick.cli.errors import CommandError
from ontick.cli.options import Command
from ontick.core.text import fits
from ontick.kube.errors import KubeError
from ontick.kube.resources import TASKS


def connection(command: Command) -> Command:
    for option in (
        click.option("--as-uid", metavar="UID", help="The UID to impersonate."),
        click.option(
            "--as-group", "as_groups", multiple=True, metavar="NAME", help="A group to impersonate."
        ),
        click.option("--as", "as_user", metavar="NAME", help="The user to impersonate."),
        click.option("--kubeconfig", type=click.Path(), help="The kubeconfig file to use."),
        click.option("--context", metavar="NAME", help="The kubeconfig context to use."),
        click.option("-n", "--namespace", metavar="NAME", help="By default, the context's."),
    ):
        command = option(command)
    return command


def labels_and_namespaces(command: Command) -> Command:
    for option in (
        click.option("-l", "--selector", metavar="LABELS", help="Select by label: team=billing."),
        click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace."),
    ):
        command = option(command)
    return command


def take_target(parameters: dict[str, Any]) -> Target:
    """Move the values of the flags above out of `parameters`."""
    given = [field.name for field in fields(Target) if field.name in parameters]
    return Target(**{name: parameters.pop(name) for name in given})


def on_cluster(work: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Make a command of a coroutine whose first parameter is a Session."""

    async def connected(parameters: dict[str, Any]) -> None:
        async with connect(take_target(parameters)) as session:
            await work(session, **parameters)

    @connection
    @functools.wraps(work)
    def command(**parameters: Any) -> None:
        asyncio.run(connected(parameters))

    return command


def hint(session: Session, namespace: str, words: str) -> str:
    """A command that the reader can paste, aimed at the same cluster and namespace."""
    target = session.target
    words += f" -n {namespace}" if namespace != session.client.login.namespace else ""
    given = [
        ("--context", target.context),
        ("--kubeconfig", target.kubeconfig),
        ("--as", target.as_user),
        *(("--as-group", group) for group in target.as_groups),
        ("--as-uid", target.as_uid),
    ]
    return words + "".join(f" {flag} {shlex.quote(value)}" for flag, value in given if value)


async def tasks_to_show(session: Session, name: str | None) -> list[ScheduledTask]:
    """The task of that name, or else those that `-n`, `-A` and `-l` select."""
    if name and (session.target.all_namespaces or session.target.selector):
        raise click.UsageError("name a task, or select with -A and -l, but not both")
    return read_tasks([await session.task(name)] if name else await session.select(TASKS))


def _task_names(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    async def names() -> list[str]:
        target = take_target(dict(ctx.params))
        async with connect(target) as session:
            return [task["metadata"]["name"] for task in await session.select(TASKS)]

    try:
        return [name for name in asyncio.run(names()) if name.startswith(typed)]
    except (KubeError, CommandError):
        return []


def name_of_object(text: str) -> str:
    """Also takes what `kubectl get -o name` prints."""
    if not (name := text.rpartition("/")[2]).strip("."):
        raise ValueError("it is empty")
    return name


def _at_most_one(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> str | None:
    if len(names) > 1:
        raise click.BadParameter("name one task, or select several with -l")
    return next(iter(names), None)


def task_name(*, required: bool = True, words_follow: bool = False) -> Callable[[Command], Command]:
    """With `words_follow`, the required arguments after the name take their words first."""
    optional: dict[str, Any] = {"nargs": -1, "callback": _at_most_one, "metavar": "[NAME]"}
    return click.argument(
        "name",
        type=name_of_object,
        required=required,
        shell_complete=_task_names,
        **(optional if words_follow else {}),
    )


def _duration(value: str | timedelta) -> timedelta:
    return value if isinstance(value, timedelta) else options.duration(value)


def duration(*names: str, **settings: Any) -> Callable[[Command], Command]:
    return click.option(*names, type=_duration, metavar="DURATION", show_default=True, **settings)


def _note(text: str) -> str:
    if not fits(text, MAX_NOTE):
        raise ValueError(f"it is longer than {MAX_NOTE} bytes")
    return text.encode(errors="replace").decode()


def asking(command: Command) -> Command:
    """The flags of every command that makes a request: `reason`, `patience` and `output`."""
    command = patience(options.output()(command))
    return click.option(
        "--reason", type=_note, metavar="TEXT", help="Why. It is recorded with your user name."
    )(command)


patience = duration(
    "--answer-timeout", "patience", default="20s", help="How long to wait for the operator."
)

"""`-p NAME=value`: the flag, and its completion in the shell."""

import asyncio
import shlex

import click
from click.shell_completion import CompletionItem

from ontick.api.spec import Parameter
from ontick.cli.cluster.flags import name_of_object, take_target
from ontick.cli.cluster.session import connect
from ontick.cli.errors import CommandError
from ontick.client.connection import read_task
from ontick.kube.errors import KubeError
from ontick.views.escaping import printable


def _complete(ctx: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    async def declared(name: str) -> list[Parameter]:
        async with connect(take_target(dict(ctx.params))) as session:
            return read_task(await session.task(name_of_object(name))).spec.parameters or []

    # While an option lacks its value, click leaves the arguments unparsed.
    name = ctx.params.get("name") or next(iter(ctx.args), "")
    try:
        parameters = asyncio.run(declared(name))
    except (KubeError, CommandError, ValueError):
        return []
    return [
        CompletionItem(word, help=printable(parameter.description or "") or None)
        for parameter in parameters
        for word in (f"{parameter.name}={value}" for value in parameter.choices or [""])
        if word.startswith(typed) and shlex.quote(word) == word  # Shells insert it unquoted.
    ]


values_flag = click.option(
    "-p",
    "--parameter",
    "values",
    multiple=True,
    metavar="NAME=VALUE",
    shell_complete=_complete,
    help="Set one of the task's parameters. Repeat it for more.",
)

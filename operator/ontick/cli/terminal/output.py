"""Lines, tables, prompts and `-o`. Text for people passes through `line`, which reads no markup."""

import json
import signal
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import click
from rich.console import Console
from rich.text import Text

from ontick.api.model import Json
from ontick.api.reasons import Phase, RunState
from ontick.api.status import Answer, Run
from ontick.api.task import ScheduledTask
from ontick.cli.errors import CommandError
from ontick.manifests.kubectl_yaml import dump
from ontick.views.escaping import printable

Part = str | tuple[str, str] | Text
"""Text, text with the name of a style, or a line made earlier."""

_GAP = 3


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


@cache
def console(*, err: bool = False) -> Console:
    return _Console(stderr=err, soft_wrap=True, markup=False, highlight=False, emoji=False)


def line(*parts: Part) -> Text:
    text = Text()
    for part in parts:
        if isinstance(part, Text):
            text.append(part)
        elif isinstance(part, tuple):
            text.append(printable(part[0]), part[1])
        else:
            text.append(printable(part))
    return text


def say(*parts: Part, err: bool = False) -> None:
    target, text = console(err=err), line(*parts)
    text.rstrip()
    text.plain = text.plain.encode(target.encoding, "replace").decode(target.encoding)
    target.print(text)


def remark(*parts: Part) -> None:
    """Say something on standard error, where it stays out of a pipe."""
    say(*parts, err=True)


def table(
    header: Sequence[str], rows: Iterable[Sequence[Part]], *, indent: str = "", err: bool = False
) -> None:
    """Columns as kubectl prints them: one line a row, never wrapped or cut, so grep works."""
    cells = [[line((title, "bold")) for title in header]] if header else []
    cells += [[line(cell) for cell in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)]
    for row in cells:
        for cell, width in zip(row, widths, strict=True):
            cell.pad_right(width + _GAP - cell.cell_len)
        say(indent, *row, err=err)


def confirm(question: str) -> None:
    """Raises CommandError unless the person at the terminal agrees."""
    # Within asyncio.run, a first Ctrl-C would only be noticed after the prompt.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    confirmed = click.confirm(question, err=True)
    signal.signal(signal.SIGINT, handler)
    if not confirmed:
        raise CommandError("nothing was requested")


# Phases and run states that are spelt alike are coloured alike.
_STYLES: dict[str, str] = {
    Phase.SCHEDULED: "green",
    Phase.COMPLETED: "green",
    RunState.SUCCEEDED: "green",
    Phase.RUNNING: "cyan",
    Phase.DUE: "yellow",
    Phase.RETRYING: "yellow",
    Phase.SUSPENDED: "yellow",
    RunState.STOPPING: "yellow",
    Phase.HELD: "red",
    Phase.FAILED: "red",
    Phase.MISSED: "red",
    Phase.STALLED: "red",
}


def styled(state: Phase | RunState | None, text: str | None = None) -> Part:
    """`text`, by default the state's own name, in the state's colour."""
    if state is None:
        return ("Unseen", "red")
    return (text or state.value, _STYLES.get(state, "dim"))


def run_as_json(task: ScheduledTask, run: Run) -> Json:
    return {"namespace": task.metadata.namespace, "task": task.metadata.name, **run.to_json()}


def print_as(output: str, value: Any) -> None:
    if output == "json":
        click.echo(json.dumps(value, indent=2))
    else:
        click.echo(dump(value).encode(), nl=False)


def print_items(output: str, items: Iterable[Json]) -> None:
    """Like `print_as` with a list, but only one item is in memory at a time."""
    started = False
    for item in items:
        if output == "json":
            lines = json.dumps([item], indent=2).removeprefix("[").removesuffix("\n]")
            click.echo(("," if started else "[") + lines, nl=False)
        else:
            print_as(output, [item])
        started = True
    if not started:
        print_as(output, [])
    elif output == "json":
        click.echo("\n]")


def report(name: str, answer: Answer, output: str | None) -> None:
    """Print the operator's answer to a request."""
    if output:
        print_as(output, answer.to_json())
    else:
        say((name, "bold"), f": {answer.message}")

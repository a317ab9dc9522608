"""Options and types of value that several commands take."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import click

from ontick.api.scalars import IS_POSITIVE, IS_TIME, parse_duration
from ontick.api.spec import FollowMode
from ontick.core.schedule.zones import load_zone, parse_time

Command = TypeVar("Command", bound=Callable[..., None])


def duration(text: str) -> timedelta:
    parsed = parse_duration(text)
    IS_POSITIVE.check(text)
    return parsed


def time_text(text: str) -> str:
    """A time that is read later, in the zone of its task."""
    IS_TIME.check(text)
    return text


def zone(name: str) -> ZoneInfo:
    return load_zone(name)


def instant(text: str | None, zone: ZoneInfo) -> datetime:
    """The time that `--after` names, which by default is now."""
    if text is None:
        return local_now()
    try:
        return parse_time(text, zone)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--after") from None


def files(command: Command) -> Command:
    """`-f`, into `filenames`. Further words go into `words`, so that `-f *.yaml` works."""
    command = click.argument("words", nargs=-1, metavar="", type=_PATH)(command)
    return click.option(
        "-f",
        "--filename",
        "filenames",
        multiple=True,
        type=_PATH,
        metavar="PATH...",
        help="Files or folders of YAML or JSON, or - for standard input.",
    )(command)


def paths(filenames: tuple[str, ...], words: tuple[str, ...]) -> tuple[str, ...]:
    if not filenames:
        raise click.UsageError("name files or folders with -f, or standard input with -f -")
    return filenames + words


def output(*formats: str) -> Callable[[Command], Command]:
    choice = click.Choice([*formats, "json", "yaml"])
    return click.option("-o", "--output", type=choice, help="Print in this format.")


def time_zone(purpose: str, **settings: Any) -> Callable[[Command], Command]:
    return click.option("--time-zone", type=zone, metavar="ZONE", help=purpose, **settings)


_MODE_FLAGS = {
    FollowMode.WATCH: ("--watch", "The CronJob runs as before; its task adds history and alerts."),
    FollowMode.SHARE: ("--share", "The task runs the slots; the CronJob does if ontick is down."),
    FollowMode.EXCLUSIVE: (
        "--follow",
        "The CronJob is suspended, and only its task runs the slots.",
    ),
}


def follow_modes(command: Command) -> Command:
    """A flag for each mode of `cronJobRef`, into `mode`. At most one may be given."""

    def choose(mode: FollowMode, ctx: click.Context, _: click.Parameter, given: bool) -> None:
        if given and ctx.params.get("mode"):
            flags = ", ".join(flag for flag, _ in _MODE_FLAGS.values())
            raise click.UsageError(f"give only one of {flags}")
        ctx.params["mode"] = mode if given else ctx.params.get("mode")

    for mode, (flag, text) in reversed(_MODE_FLAGS.items()):
        settings: dict[str, Any] = {"expose_value": False, "callback": partial(choose, mode)}
        command = click.option(flag, is_flag=True, help=text, **settings)(command)
    return command


after = click.option(
    "--after", metavar="TIME", help="Start here, not now: 2027-03-01 or 2027-03-01T09:00:00Z."
)

_PATH = click.Path(readable=False, allow_dash=True)


def local_now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)

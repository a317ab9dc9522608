"""Flags of the commands that run as servers. Each flag can also be set by a variable."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import click

from ontick.api.scalars import format_duration, parse_duration
from ontick.api.spec import NAME_PATTERN

F = TypeVar("F", bound=Callable[..., Any])


class Parsed(click.ParamType[Any]):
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


def duration(*, at_least: int) -> Parsed:
    def parse(text: str) -> timedelta:
        parsed, least = parse_duration(text), timedelta(seconds=at_least)
        if parsed < least:
            raise ValueError(f"must be {format_duration(least)} or more")
        return parsed

    return Parsed("duration", parse)


def dns_label(text: str) -> str:
    if len(text) > 63 or not re.fullmatch(NAME_PATTERN, text):
        raise ValueError("a name has at most 63 lower-case letters, digits and inner hyphens")
    return text


def address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and re.fullmatch("[0-9]{1,5}", port) and int(port) < 65536):
        raise ValueError("write HOST:PORT, such as 127.0.0.1:8080")
    return host.strip("[]"), int(port)


class Options:
    """Declares options whose variables share a prefix, such as ONTICK_OPERATOR_LISTEN."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def __call__(self, flag: str, *names: str, **settings: Any) -> Callable[[F], F]:
        variable = self._prefix + flag.partition("/")[0][2:].upper().replace("-", "_")
        return click.option(
            flag, *names, envvar=variable, show_envvar=True, show_default=True, **settings
        )

    def logging_and_login(self, command: F) -> F:
        """Into `log_format`, `log_level`, `kubeconfig` and `context`."""
        formats, levels = ["text", "json"], ["debug", "info", "warning", "error"]
        options: list[Callable[[F], F]] = [
            self(
                "--log-format",
                default="text",
                type=click.Choice(formats),
                help="The format of log lines.",
            ),
            self(
                "--log-level",
                default="info",
                type=click.Choice(levels),
                help="The lowest level that is logged.",
            ),
            self(
                "--kubeconfig",
                help="A kubeconfig; by default kubectl's, or the pod's service account.",
            ),
            self("--context", help="A context of the kubeconfig."),
        ]
        for option in reversed(options):
            command = option(command)
        return command

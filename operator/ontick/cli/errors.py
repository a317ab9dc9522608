"""How a command ends when it cannot do what was asked."""

from enum import IntEnum
from typing import IO, Any

import click

from ontick.client.errors import NoAnswerError
from ontick.views.escaping import printable


class ExitCode(IntEnum):
    FAILED = 1
    USAGE = 2
    NO_ANSWER = 3
    # What a shell reports for SIGINT and SIGPIPE.
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def exit_code_of(error: Exception) -> ExitCode:
    if isinstance(error, CommandError):
        return ExitCode(error.exit_code)
    return ExitCode.NO_ANSWER if isinstance(error, NoAnswerError) else ExitCode.FAILED


class CommandError(click.ClickException):
    """Ends the command with one line on standard error."""

    def __init__(self, message: str, code: ExitCode = ExitCode.FAILED) -> None:
        super().__init__(message)
        self.exit_code = code  # type: ignore[misc]

    def show(self, file: IO[Any] | None = None) -> None:
        click.echo(f"error: {printable(self.message)}", file, err=True)

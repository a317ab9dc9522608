"""Asking before a large change."""

import signal

import click

from ontick.cli.errors import CommandError


def confirm(question: str) -> None:
    """Raises CommandError unless the person at the terminal agrees."""
    # Within asyncio.run, a first Ctrl-C would only be noticed after the prompt.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    confirmed = click.confirm(question, err=True)
    signal.signal(signal.SIGINT, handler)
    if not confirmed:
        raise CommandError("nothing was requested")

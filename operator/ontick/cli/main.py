"""The entry point of `ontick` and `kubectl-ontick`."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Any

import click

from ontick import __version__
from ontick.cli.errors import CommandError, ExitCode, exit_code_of
from ontick.kube.errors import KubeError
from ontick.manifests.faults import ManifestError

# Each is the `command` of the module of that name in `commands`, imported only when it is used.
SECTIONS = {
    "Start from CronJobs": ("audit", "migrate"),
    "Look at tasks": ("list", "describe", "runs", "logs", "dead-letters", "timeline"),
    "Start and stop runs": ("create", "run", "cancel", "replay", "dismiss", "backfill"),
    "Pause tasks": ("suspend", "resume", "skip"),
    "Without a cluster": ("next", "validate", "holidays", "convert", "component"),
    "Set up": ("crd", "operator", "console", "completion"),
}
COMMANDS = tuple(name for names in SECTIONS.values() for name in names)

_CONNECTION_FLAGS = (
    "-n",
    "--namespace",
    "--context",
    "--kubeconfig",
    "--as",
    "--as-group",
    "--as-uid",
)


class _Ontick(click.Group):
    def main(self, *args: Any, **settings: Any) -> Any:
        # Otherwise a short command spends much of its time collecting garbage.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        return super().main(*args, **settings)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"ontick.cli.commands.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    (name.ljust(width), command.get_short_help_str(limit=80))
                    for name in names
                    if (command := self.get_command(ctx, name))
                )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Take `-n reports list` for `list -n reports`, as kubectl does."""
        at = 0
        while at < len(args) and args[at].startswith(_CONNECTION_FLAGS):
            at += 2 if args[at] in _CONNECTION_FLAGS else 1
        return super().parse_args(ctx, [*args[at : at + 1], *args[:at], *args[at + 1 :]])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
        except (KubeError, ManifestError) as error:
            raise CommandError(str(error), exit_code_of(error)) from None
        except (KeyboardInterrupt, click.Abort):
            raise CommandError("interrupted", ExitCode.INTERRUPTED) from None
        except BrokenPipeError:
            _discard_output()
            raise SystemExit(ExitCode.BROKEN_PIPE) from None
        except OSError as error:
            _discard_output()
            raise CommandError(str(error)) from None
        return result


def _discard_output() -> None:
    """Keep Python from trying, as it exits, to flush what could not be written."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(cls=_Ontick, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="ontick %(version)s")
def main() -> None:
    """Run containers on time, retry them, and say why when they cannot run."""

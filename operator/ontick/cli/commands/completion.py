"""`ontick completion`."""

import click
from click.shell_completion import get_completion_class

# kubectl runs this with the words typed so far. It wants one choice a line, then its flags.
_KUBECTL = """\
#!/bin/sh
COMP_WORDS="ontick $*" COMP_CWORD=$# _ONTICK_COMPLETE=bash_complete ontick | sed -n 's/^plain,//p'
echo :0
"""


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish", "kubectl"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print a script that completes commands, flags and the names of tasks.

    For `kubectl ontick`, save the kubectl script on your PATH as an executable file called
    kubectl_complete-ontick.

    \b
      source <(ontick completion bash)
      ontick completion fish | source
    """
    if completion := get_completion_class(shell):
        click.echo(completion(ctx.find_root().command, {}, "ontick", "_ONTICK_COMPLETE").source())
    else:
        click.echo(_KUBECTL, nl=False)

"""`ontick crd`."""

import click

from ontick.api.crd import DEFINITIONS, crd_yaml


@click.command("crd")
@click.argument("plurals", metavar="[NAME]...", nargs=-1, type=click.Choice(list(DEFINITIONS)))
def command(plurals: tuple[str, ...]) -> None:
    """Print the CRDs, for `kubectl apply -f -`.

    NAME is scheduledtasks or schedulepolicies. By default it prints both.
    """
    click.echo(crd_yaml(*plurals), nl=False)

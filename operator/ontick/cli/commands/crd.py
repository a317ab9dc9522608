"""`ontick crd`."""

import click

from ontick.api.crd import crd_yaml


@click.command("crd")
def command() -> None:
    """Print the ScheduledTask CRD, for `kubectl apply -f -`."""
    click.echo(crd_yaml(), nl=False)

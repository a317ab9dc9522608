"""`-o json` and `-o yaml`."""

import json
from typing import Any

import click

from ontick.manifests.kubectl_yaml import dump


def print_as(output: str, value: Any) -> None:
    if output == "json":
        click.echo(json.dumps(value, indent=2))
    else:
        click.echo(dump(value).encode(), nl=False)

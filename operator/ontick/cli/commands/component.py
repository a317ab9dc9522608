"""`ontick component`."""

from pathlib import Path

import click

from ontick.manifests.converting.changes import Changes
from ontick.manifests.kustomize.component import add_component


@click.command("component")
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
def command(folder: Path) -> None:
    """Write the Kustomize component for ScheduledTasks into a folder.

    List that folder under `components` in each kustomization whose `resources` hold a task.
    Patches, names, images and labels then work as they do for a CronJob.

    \b
      ontick component components/ontick
    """
    changes = Changes()
    add_component(folder, changes)
    changes.save()

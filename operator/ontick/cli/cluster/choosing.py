"""Which run a command means when it names none."""

from ontick.api.status import Run
from ontick.cli.errors import CommandError
from ontick.views.words import some_of


def only_run(name: str, runs: list[Run], noun: str) -> int:
    """The id of the one run in `runs`. Among several, it never guesses."""
    if not runs:
        raise CommandError(f"{name} has no {noun}")
    if len(runs) > 1:
        ids = some_of([str(run.id) for run in runs], 10)
        raise CommandError(f"{name} has {len(runs)} {noun}s; name one of {ids}")
    return runs[0].id

"""What `replay` and `dismiss` share: which dead letters they mean."""

from dataclasses import replace
from datetime import datetime, timedelta

import click

from ontick.cli.cluster import flags, many
from ontick.cli.cluster.one_run import only_run
from ontick.cli.errors import CommandError
from ontick.views.request_words import assignments
from ontick.views.run_words import stamp
from ontick.views.words import relative

selection_flags = many.selection_flags("Every dead letter of the task, or of the namespace.")
since_flag = flags.duration("--since", help="Every dead letter that failed within this time.")


def checked_selection(
    selection: many.Selection, run: int | None, since: timedelta | None
) -> many.Selection:
    if run and (selection.everything or since):
        raise click.UsageError("name a run, or select with --all and --since, but not both")
    return replace(selection, everything=True) if since else selection


def plan(
    chosen: list[many.Chosen],
    selection: many.Selection,
    verb: str,
    run: int | None,
    since: timedelta | None,
    now: datetime,
) -> list[many.Change]:
    """One change for each dead letter, and within a task the oldest slot first."""
    if selection.name and not selection.everything:
        letters = chosen[0].task.status.dead_letters
        run = run or only_run(selection.name, letters, "dead letter")
        if all(letter.id != run for letter in letters):
            raise CommandError(f"{selection.name} has no dead letter {run}")
    changes = []
    for raw, task in chosen:
        for letter in sorted(task.status.dead_letters, key=lambda r: (r.scheduled_time, r.id)):
            failed = min(letter.end_time or now, now)
            if run in (None, letter.id) and (since is None or now - failed <= since):
                work = f"{stamp(letter.scheduled_time)} {assignments(letter.parameters)}".rstrip()
                about = f"failed {relative(failed, now)}, for {work}"
                changes.append(many.Change(raw, f"{verb} {letter.id}", about))
    return changes

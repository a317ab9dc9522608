"""`make chaos`."""

import os
import secrets
import sys
import time
from dataclasses import replace
from pathlib import Path

import click

from devtools.chaos.plan import FULL, NEIGHBOURS, SHORT
from devtools.chaos.run import run_chaos
from devtools.chaos.sharing.run import SLOTS, run_sharing
from devtools.cluster.errors import SetupError

_COUNT = click.IntRange(min=1)


@click.command()
@click.option("--short", is_flag=True, help="Each kind of fault once; no time is judged.")
@click.option("--neighbours", is_flag=True, help="All neighbours, few other tasks and one fault.")
@click.option("--sharing", is_flag=True, help="CronJobs that share their slots, and nothing else.")
@click.option("--seed", type=int, help="Repeat the faults and edits of an earlier run.")
@click.option("--slots", type=_COUNT, help=f"Reach so many slots, not {FULL.slots:,}.")
@click.option("--faults", type=_COUNT, help=f"Inject so many faults, not {FULL.faults}.")
@click.option(
    "--launcher",
    type=click.Choice(FULL.launchers),
    help="Use only this launcher. By default it changes with the leader.",
)
@click.option(
    "--logs",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the operators' logs in this directory.",
)
def main(
    *,
    short: bool,
    neighbours: bool,
    sharing: bool,
    seed: int | None,
    slots: int | None,
    faults: int | None,
    launcher: str | None,
    logs: Path | None,
) -> None:
    """Run three operators under faults, and check that no run is lost or doubled."""
    plan = SHORT if short else NEIGHBOURS if neighbours else FULL
    plan = replace(plan, slots=slots or plan.slots, faults=faults or plan.faults)
    plan = replace(plan, launchers=(launcher,)) if launcher else plan
    seed = secrets.randbelow(1_000_000) if seed is None else seed
    os.environ.setdefault("GOGC", "400")  # The control plane trades memory for scarce CPU.
    started = time.monotonic()

    def say(message: str) -> None:
        click.echo(f"{time.monotonic() - started:4.0f}s  {message}", err=True)

    if sharing:
        say(f"Seed {seed}: CronJobs in mode Share")
        lines, failures = run_sharing(slots or SLOTS, seed=seed, say=say)
        click.echo("\n".join([*lines, f"FAILED: {'; '.join(failures)}" if failures else "PASSED"]))
        sys.exit(1 if failures else 0)
    say(f"Seed {seed}: {plan.tasks} tasks and their neighbours, and a {plan.lease_seconds}s Lease")
    try:
        report = run_chaos(plan, seed=seed, logs=logs, say=say)
    except SetupError as error:
        raise click.ClickException(str(error)) from None
    say("Done\n")
    click.echo("\n".join(report.lines()))
    sys.exit(1 if report.failures() else 0)


if __name__ == "__main__":
    main()

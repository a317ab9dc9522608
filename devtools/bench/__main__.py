"""`make bench`."""

import shlex
from pathlib import Path

import click

from devtools.bench import results
from devtools.bench.report.markdown import render
from devtools.bench.runner import Runner
from devtools.bench.scenarios import SCENARIOS
from devtools.bench.trial import TURNS, BenchError, Options


@click.command(context_settings={"show_default": True})
@click.option(
    "--only",
    multiple=True,
    type=click.Choice(list(SCENARIOS)),
    help="Run this scenario, and keep the results of the others. Repeatable.",
)
@click.option(
    "--turn",
    "turns",
    multiple=True,
    type=click.Choice(TURNS),
    help="Where a scenario compares several, measure only this one. Repeatable.",
)
@click.option(
    "--repeats",
    default=2,
    type=click.IntRange(min=0),
    help="How often to run each scenario. 0 only rebuilds the report.",
)
@click.option("--append", is_flag=True, help="Add to a scenario's results, not replace them.")
@click.option("--serial", is_flag=True, help="Do not run jitter beside writes and crowd.")
@click.option(
    "--scale",
    default=1.0,
    type=click.FloatRange(min=0, min_open=True),
    help="Multiply every size by this. The targets are for 1.",
)
@click.option(
    "--patience",
    default=1.0,
    type=click.FloatRange(min=1),
    help="Multiply the time allowed to prepare for a due time, on a slow machine.",
)
@click.option("--operator-flags", default="", help='For the operator: "--launch-window 16".')
@click.option(
    "--output",
    default="build/bench",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the raw results, the report and the plot go.",
)
def main(
    *,
    only: tuple[str, ...],
    turns: tuple[str, ...],
    repeats: int,
    append: bool,
    serial: bool,
    scale: float,
    patience: float,
    operator_flags: str,
    output: Path,
) -> None:
    """Measure ontick beside CronJob and the last release. A missed target is no failure."""
    output.mkdir(parents=True, exist_ok=True)
    flags = tuple(shlex.split(operator_flags))
    options = Options(
        directory=output, scale=scale, patience=patience, operator_flags=flags, turns=turns
    )
    try:
        runner = Runner(only or list(SCENARIOS), options, append=append)
    except BenchError as error:
        raise click.ClickException(str(error)) from None
    for _ in range(repeats):
        runner.repeat(overlap=not serial)
    _report(output)
    if runner.failed:
        names = ", ".join(dict.fromkeys(runner.failed))
        raise click.ClickException(f"{names} failed; the report shows earlier results, if any")


def _report(directory: Path) -> None:
    from devtools.bench.report.plot import plot_lateness  # slow to import

    stored = {name: results.load(directory, name) for name in SCENARIOS}
    plot = directory / "lateness.png"
    report = render(stored, plot=plot.name if plot_lateness(stored, plot) else None)
    (directory / "report.md").write_text(report)
    click.echo(report)
    click.echo(f"The report and the raw results are in {directory}", err=True)


if __name__ == "__main__":
    main()

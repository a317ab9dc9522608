"""`ontick suspend`."""

import shlex
from dataclasses import dataclass
from datetime import timedelta

import click

from ontick.api.model import Json
from ontick.api.reasons import RefusalReason
from ontick.api.scalars import format_duration
from ontick.api.status import TaskStatus
from ontick.api.task import ScheduledTask
from ontick.cli import options
from ontick.cli.cluster import flags, many, suspension
from ontick.cli.cluster.session import Session
from ontick.client.connection import read_task
from ontick.client.errors import RefusedError, no_operator
from ontick.client.requests import Waiter, ask
from ontick.client.watching import until as until_one
from ontick.core.requests.answer_requests import ONLY_WATCHES
from ontick.views.pauses import pause_in_words, slots_in_pause, state_in_words
from ontick.views.run_words import stamp
from ontick.views.task_words import is_observed


@click.command("suspend")
@many.selection_flags("Every task in the namespace.")
@flags.duration("--for", "span", help="Resume by itself after this time.")
@click.option(
    "--until",
    type=options.time_text,
    metavar="TIME",
    help="Resume by itself at this time. Without an offset, it is in each task's own zone.",
)
@suspension.name_flag
@flags.asking
@flags.on_cluster
async def command(
    session: Session,
    selection: many.Selection,
    span: timedelta | None,
    until: str | None,
    pause: str | None,
    reason: str | None,
    patience: timedelta,
    output: str | None,
) -> None:
    """Start no more scheduled runs of a task, for a time or until it is resumed.

    Runs that have started continue, and `ontick run` still works. --for and --until add a pause.
    It replaces your pause of the same name, and shortens no other. The spec is not changed, so
    GitOps does not undo it. Without them, this sets spec.suspend.

    \b
      ontick suspend report
      ontick suspend -l team=shop --for 2h --name db-upgrade --reason "moving to version 17"
    """
    if span and until:
        raise click.UsageError("give --for or --until, but not both")
    end = format_duration(span) if span else until
    chosen = await many.chosen_tasks(session, selection)
    if watching := [each for each in chosen if each.task.spec.only_watches]:
        if len(watching) == len(chosen):
            raise RefusedError(RefusalReason.ONLY_WATCHES, ONLY_WATCHES)
        rows = [(task, "its CronJob runs the slots") for _, task in watching]
        many.show_tasks("These are in mode Watch, and go on running:", rows, output)
        chosen = [each for each in chosen if not each.task.spec.only_watches]
    name = await suspension.name_in_use(session, selection, pause)
    request = shlex.join(filter(None, ("suspend", end, end and pause)))
    work = _Suspension(session, request, end, name, patience, reason)
    needed = [(raw, task) for raw, task in chosen if end or work.edits_spec(raw)]
    suspension.warn_of_gitops(raw for raw, _ in needed if not end)

    if selection.only_task:
        effects = await work.effects(chosen[0].task) if needed else []
        done, status = await work.apply(chosen[0].raw, until_one)
        suspension.report(selection.only_task, done, status, effects, output)
        return

    async def apply(change: many.Change, wait: Waiter) -> str:
        return (await work.apply(change.task if end else await session.reread(change.task), wait))[
            0
        ]

    now, left = (
        session.clock.now(),
        [] if end else [c for c in chosen if not work.edits_spec(c.raw)],
    )
    rows = [(task, state_in_words(task, now)) for _, task in left]
    many.show_tasks("These are suspended already, and are left as they are:", rows, output)
    plan = [
        many.Change(raw, request, state_in_words(task, now), "; ".join(await work.effects(task)))
        for raw, task in needed
    ]
    await many.act(session, selection, plan, apply, output)


@dataclass(frozen=True)
class _Suspension:
    session: Session
    request: str
    end: str | None
    name: str | None
    patience: timedelta
    reason: str | None

    def edits_spec(self, task: Json) -> bool:
        """Suspending one task takes over from a named suspension, so that it outlasts that one."""
        takes_over = not self.name and suspension.spec_suspension_name(task)
        return bool(takes_over or not task["spec"].get("suspend"))

    async def effects(self, task: ScheduledTask) -> list[str]:
        now, effects = self.session.clock.now(), []
        if self.end and (name := self.name or await self.session.username()):
            replaced = (each for each in task.status.all_pauses() if each.name == name)
            effects = [f"replaces the pause {pause_in_words(each, now)}" for each in replaced]
        effects += ["only while an operator runs (mode Share)"] if task.spec.shares_slots else []
        return [slots_in_pause(task, self.end, now), *effects]

    async def apply(self, task: Json, wait: Waiter) -> tuple[str, TaskStatus]:
        """What was done, and the status that shows it."""
        session, request, patience, reason = self.session, self.request, self.patience, self.reason
        if self.end:
            status = (await ask(session, task, request, patience, reason, wait=wait)).status
            until = f" until {stamp(status.suspended_until)}" if status.suspended_until else ""
            longer = ", and beyond that by its spec" if status.spec_suspension else ""
            return f"suspended{until}{longer}", status
        if self.edits_spec(task):
            seen = await suspension.set_suspend(
                session,
                task,
                request,
                to=True,
                name=self.name,
                patience=patience,
                reason=reason,
                wait=wait,
            )
            return "suspended", read_task(seen).status
        if not (observed := await wait(session, task, is_observed, patience)):
            raise no_operator(patience, "spec.suspend was true already")
        return "was suspended already", read_task(observed).status

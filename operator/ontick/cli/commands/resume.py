"""`ontick resume`."""

import shlex
from dataclasses import dataclass
from datetime import datetime, timedelta

import click

from ontick.api.model import Json
from ontick.api.status import Pause, TaskStatus
from ontick.api.task import ScheduledTask
from ontick.cli.cluster import flags, many, suspension
from ontick.cli.cluster.session import Session
from ontick.cli.errors import CommandError
from ontick.client.connection import read_task
from ontick.client.errors import no_operator
from ontick.client.requests import Waiter, ask
from ontick.client.watching import until
from ontick.views.pauses import pause_in_words, spec_suspension_in_words
from ontick.views.request_words import with_requester
from ontick.views.task_words import is_observed


@click.command("resume")
@many.selection_flags("Every task in the namespace.")
@suspension.name_flag
@click.option("--force", is_flag=True, help="End everybody's suspensions of many tasks.")
@flags.asking
@flags.on_cluster
async def command(
    session: Session,
    selection: many.Selection,
    pause: str | None,
    force: bool,
    reason: str | None,
    patience: timedelta,
    output: str | None,
) -> None:
    """Let suspended tasks run on their schedules again.

    For one task, it ends every pause and unsets spec.suspend. With -l, --all, -A or --name, it
    undoes only your own `suspend`, or the one of that name, and lists what stays suspended.
    The slots of the suspension do not run later, unless the task has catchUp: All.

    \b
      ontick resume report
      ontick resume -l team=shop --name db-upgrade
    """
    if pause and force:
        raise click.UsageError("give --name or --force, but not both")
    chosen, now = await many.chosen_tasks(session, selection), session.clock.now()
    name = None if force else await suspension.name_in_use(session, selection, pause)
    work = _Resumption(session, name, patience, reason)
    suspension.warn_of_gitops(raw for raw, _ in chosen if work.unsets_spec(raw))
    sorted_out = [(raw, task, *work.sort_out(raw, task, now)) for raw, task in chosen]

    if selection.only_task:
        [(raw, _, ends, stays)] = sorted_out
        if name and stays and not ends:
            raise CommandError(
                f'no pause has the name "{name}"; it is suspended {"; ".join(stays)}'
            )
        status = await work.apply(raw, until)
        done = "stays suspended" if stays else "resumed" if ends else "was not suspended"
        details = [*(f"ended: {each}" for each in ends), *(f"stays: {each}" for each in stays)]
        suspension.report(selection.only_task, done, status, details, output)
        return

    async def apply(change: many.Change, wait: Waiter) -> str:
        task = await session.reread(change.task) if work.unsets_spec(change.task) else change.task
        status = await work.apply(task, wait)
        return "stays suspended" if status.spec_suspension or status.suspended_until else "resumed"

    staying = [(task, f"suspended {each}") for _, task, _, stays in sorted_out for each in stays]
    many.show_tasks("These stay suspended:", staying, output)
    plan = [
        many.Change(raw, work.request, "; ".join(f"suspended {each}" for each in ends))
        for raw, _, ends, _ in sorted_out
        if ends
    ]
    await many.act(session, selection, plan, apply, output)


@dataclass(frozen=True)
class _Resumption:
    session: Session
    name: str | None
    """Without one, every suspension ends."""
    patience: timedelta
    reason: str | None

    @property
    def request(self) -> str:
        return shlex.join(filter(None, ("resume", self.name)))

    def unsets_spec(self, task: Json) -> bool:
        named = suspension.spec_suspension_name(task)
        return bool(task["spec"].get("suspend")) and self.name in (None, named)

    def ends(self, pause: Pause) -> bool:
        return self.name in (None, pause.name)

    def sort_out(
        self, raw: Json, task: ScheduledTask, now: datetime
    ) -> tuple[list[str], list[str]]:
        """In words, the suspensions that end and those that stay."""
        ends: list[str] = []
        stays: list[str] = []
        if task.spec.cancel:
            stays.append(with_requester("until spec.cancel is unset", task.status.spec_suspension))
        if task.spec.suspend:
            words = spec_suspension_in_words(task, suspension.spec_suspension_name(raw))
            (ends if self.unsets_spec(raw) else stays).append(words)
        for pause in task.status.all_pauses():
            (ends if self.ends(pause) else stays).append(pause_in_words(pause, now))
        return ends, stays

    async def apply(self, task: Json, wait: Waiter) -> TaskStatus:
        session, request, patience, reason = self.session, self.request, self.patience, self.reason
        if self.unsets_spec(task):
            task = await suspension.set_suspend(
                session, task, request, to=False, patience=patience, reason=reason, wait=wait
            )
        if any(map(self.ends, read_task(task).status.all_pauses())):
            return (await ask(session, task, request, patience, reason, wait=wait)).status
        if not (observed := await wait(session, task, is_observed, patience)):
            raise no_operator(patience, "nothing was changed")
        return read_task(observed).status

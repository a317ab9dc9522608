"""Acting on many tasks: show the plan, ask, carry on past failures, and sum up."""

import asyncio
import functools
import sys
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, NamedTuple

import click
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from ontick.api.model import Json
from ontick.api.task import ScheduledTask
from ontick.cli.cluster import flags
from ontick.cli.cluster.session import Session, read_tasks
from ontick.cli.cluster.shared_watch import SharedWatch
from ontick.cli.errors import CommandError, ExitCode, exit_code_of
from ontick.cli.terminal.output import confirm, console, print_as, remark, say, table
from ontick.client.connection import read_task
from ontick.client.errors import RefusedError
from ontick.client.requests import Waiter, ask
from ontick.kube.errors import KubeError
from ontick.kube.resources import TASKS
from ontick.views.pauses import state_in_words, suspensions
from ontick.views.words import counted


@dataclass(frozen=True)
class Selection:
    """What NAME, `--all`, `--dry-run` and `--yes` say. The session has `-l` and `-A`."""

    name: str | None
    everything: bool
    dry_run: bool
    yes: bool

    @property
    def only_task(self) -> str | None:
        """The task's name, if the command is to act on it at once, with no plan."""
        return None if self.everything or self.dry_run else self.name


class Chosen(NamedTuple):
    raw: Json
    task: ScheduledTask


@dataclass(frozen=True)
class Change:
    task: Json
    request: str
    about: str
    """What the plan says of the task or run as it is now."""
    effect: str = ""

    def to_json(self) -> Json:
        metadata = self.task["metadata"]
        return {
            "namespace": metadata["namespace"],
            "task": metadata["name"],
            "request": self.request,
        }


class Result(StrEnum):
    DONE = "Done"
    FAILED = "Failed"
    NO_ANSWER = "NoAnswer"


Apply = Callable[[Change, Waiter], Awaitable[str]]
"""Makes one change and says what follows, or raises CommandError or KubeError."""

Outcomes = dict[int, tuple[Result, str]]
"""By position in the plan."""


def selection_flags(
    all_means: str, *, words_follow: bool = False
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """NAME and the flags that choose tasks, into the parameter `selection`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @flags.task_name(required=False, words_follow=words_follow)
        @flags.labels_and_namespaces
        @click.option("--all", "everything", is_flag=True, help=all_means)
        @click.option("--dry-run", is_flag=True, help="Only show what would be done.")
        @click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
        @functools.wraps(command)
        def selecting(
            name: str | None, everything: bool, dry_run: bool, yes: bool, **rest: Any
        ) -> None:
            if rest["selector"] is not None and not rest["selector"].strip():
                raise click.BadParameter("it is empty; for every task, use --all", param_hint="-l")
            selects = rest["selector"] or rest["all_namespaces"]
            if name and selects:
                raise click.UsageError("name a task, or select with -A and -l, but not both")
            if not (name or selects or everything):
                raise click.UsageError("name a task, or select tasks with -l, --all or -A")
            command(selection=Selection(name, everything, dry_run, yes), **rest)

        return selecting

    return decorate


async def chosen_tasks(session: Session, selection: Selection) -> list[Chosen]:
    if selection.name:
        raw = await session.task(selection.name)
        return [Chosen(raw, read_task(raw))]
    if raws := await session.select(TASKS):
        return [Chosen(raw, task) for raw in raws for task in read_tasks([raw])]
    matching = f" that match {session.target.selector}" if session.target.selector else ""
    raise CommandError(f"there are no tasks in {session.where}{matching}")


def show_tasks(title: str, tasks: list[tuple[ScheduledTask, str]], output: str | None) -> None:
    """Before the plan: tasks that it leaves out, each with the cause."""
    if tasks:
        say((title, "bold"), err=bool(output))
        rows = ((f"{task.metadata.namespace}/{task.metadata.name}", why) for task, why in tasks)
        table((), rows, indent="  ", err=bool(output))
        say(err=bool(output))


suspended_flag = click.option(
    "--include-suspended", is_flag=True, help="With -l, --all or -A: suspended tasks too."
)


def plan_runs(
    chosen: list[Chosen],
    change_for: Callable[[Chosen], Change],
    now: datetime,
    output: str | None,
    *,
    include_suspended: bool,
) -> list[Change]:
    """Names what it leaves out: suspended tasks, and those for which `change_for` refuses."""
    plan, left_out = [], []
    for each in chosen:
        if any(suspensions(each.task, now)) and not include_suspended:
            left_out.append(
                (each.task, f"{state_in_words(each.task, now)}; see --include-suspended")
            )
            continue
        try:
            plan.append(change_for(each))
        except (CommandError, RefusedError) as error:
            left_out.append((each.task, str(error)))
    show_tasks("These are left out:", left_out, output)
    if not plan:
        raise CommandError("every task was left out, so nothing was requested")
    return plan


def by_request(session: Session, patience: timedelta, reason: str | None) -> Apply:
    async def apply(change: Change, wait: Waiter) -> str:
        accepted = await ask(session, change.task, change.request, patience, reason, wait=wait)
        return accepted.answer.message

    return apply


async def act(
    session: Session, selection: Selection, plan: list[Change], apply: Apply, output: str | None
) -> None:
    """Exits with FAILED if any change failed, else with NO_ANSWER if any got no answer."""
    if output and (selection.dry_run or not plan):
        print_as(output, [change.to_json() for change in plan])
        return
    if not plan:
        remark("There is nothing to do.")
        return
    _show(plan, err=bool(output))
    tasks = len({change.task["metadata"]["uid"] for change in plan})
    size = f"{counted(len(plan), 'change')} to {counted(tasks, 'task')}"
    if selection.dry_run:
        say(f"This is a dry run. It would make {size}.")
        return
    if sys.stdin.isatty() and not selection.yes:
        confirm(f"Make {size}?")

    outcomes: Outcomes = {}
    try:
        await _apply_all(session, plan, apply, outcomes)
    finally:  # After Ctrl-C too, since some of the changes have been made.
        _sum_up(plan, outcomes, output)
    results = {result for result, _ in outcomes.values()}
    if results != {Result.DONE}:
        raise SystemExit(ExitCode.FAILED if Result.FAILED in results else ExitCode.NO_ANSWER)


def _show(plan: list[Change], *, err: bool) -> None:
    rows = ([*change.to_json().values(), change.about, change.effect] for change in plan)
    then = "THEN" if any(change.effect for change in plan) else ""
    table(("NAMESPACE", "TASK", "REQUEST", "NOW", then), rows, err=err)


async def _apply_all(
    session: Session, plan: list[Change], apply: Apply, outcomes: Outcomes
) -> None:
    """All tasks at once, and the changes of one task in order."""
    by_task = defaultdict(list)
    for position, change in enumerate(plan):
        by_task[change.task["metadata"]["uid"]].append(position)
    watch, screen = SharedWatch(), console(err=True)
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    progress = Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal)
    bar = progress.add_task("", total=len(plan))

    async def work_on(positions: list[int]) -> None:
        answering = True
        for position in positions:
            outcomes[position] = (
                await _outcome(apply(plan[position], watch.until))
                if answering
                else (Result.NO_ANSWER, "not tried, since an earlier request got no answer")
            )
            answering = outcomes[position][0] != Result.NO_ANSWER
            progress.advance(bar)

    await session.username()  # Once, and not by every worker at the same moment.
    try:
        with progress:
            async with asyncio.TaskGroup() as group:
                watching = group.create_task(watch.run(session))
                await asyncio.wait([group.create_task(work_on(each)) for each in by_task.values()])
                watching.cancel()
    except* KubeError as errors:
        raise CommandError(f"cannot watch for the answers: {errors.exceptions[0]}") from None


async def _outcome(applying: Awaitable[str]) -> tuple[Result, str]:
    try:
        return Result.DONE, await applying
    except (CommandError, KubeError) as error:
        unanswered = exit_code_of(error) == ExitCode.NO_ANSWER
        return Result.NO_ANSWER if unanswered else Result.FAILED, str(error)


def _sum_up(plan: list[Change], outcomes: Outcomes, output: str | None) -> None:
    entries = [
        plan[position].to_json() | {"result": result.value, "message": message}
        for position, (result, message) in sorted(outcomes.items())
    ]
    for entry in entries:
        if entry["result"] != Result.DONE:
            subject = "{namespace}/{task}: {request}: ".format_map(entry)
            remark(("error: ", "red"), subject, entry["message"])
    if output:
        print_as(output, entries)
    counts = Counter(result for result, _ in outcomes.values())
    others = {
        "failed": counts[Result.FAILED],
        "got no answer": counts[Result.NO_ANSWER],
        "interrupted, and may or may not be done": len(plan) - len(outcomes),
    }
    rest = "".join(f", {count:,} {words}" for words, count in others.items() if count)
    say((f"{counts[Result.DONE]:,} of {len(plan):,} done{rest}.", "bold"), err=bool(output))

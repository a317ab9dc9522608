"""`ontick migrate`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import compress, groupby
from typing import TypeVar
from zoneinfo import ZoneInfo

import click

from ontick.api.model import Json
from ontick.api.spec import FollowMode
from ontick.cli import options
from ontick.cli.cluster import flags
from ontick.cli.cluster.migration.base import Migration, Settings
from ontick.cli.cluster.migration.copying import CopyingMigration
from ontick.cli.cluster.migration.following import FollowingMigration
from ontick.cli.cluster.migration.undoing import Undoing
from ontick.cli.cluster.session import Session
from ontick.cli.errors import CommandError, exit_code_of
from ontick.cli.terminal.notes import print_notes
from ontick.cli.terminal.output import print_as, remark, say
from ontick.client.connection import NO_CRD
from ontick.client.watching import changes
from ontick.kube.errors import KubeError, NotFoundError
from ontick.kube.resources import CRON_JOBS, JOBS, TASKS
from ontick.kube.watch import Scope
from ontick.manifests.converting.cronjobs import followed_by, identity

_BATCH = 50

M = TypeVar("M", bound=Migration)


@click.command("migrate")
@click.argument("name", type=flags.name_of_object, required=False)
@click.option("--all", "everything", is_flag=True, help="Every CronJob in the namespace.")
@options.follow_modes
@click.option("--undo", is_flag=True, help="Give the slots back, and delete the tasks.")
@click.option("--dry-run", is_flag=True, help="Check and explain, but change nothing.")
@options.time_zone("The zone of CronJobs that name none: that of the controller manager.")
@click.option(
    "--suspended",
    type=click.Choice(["keep", "run"]),
    help="With --follow or --undo: whether a suspended CronJob that has no task is meant to run.",
)
@flags.duration("--settle", default="5s", help="For a copy: how long to watch for the last Job.")
@flags.patience
@options.output()
@flags.labels_and_namespaces
@flags.on_cluster
async def command(
    session: Session,
    name: str | None,
    everything: bool,
    mode: FollowMode | None,
    undo: bool,
    dry_run: bool,
    time_zone: ZoneInfo | None,
    suspended: str | None,
    settle: timedelta,
    patience: timedelta,
    output: str | None,
) -> None:
    """Give live CronJobs a task, with no slot lost or run twice.

    With no mode, the task is a copy of the CronJob, which is left suspended. If this is
    interrupted, run it again. With -o, it prints the tasks as manifests.

    \b
      ontick migrate --watch -A
      ontick migrate --share report -o yaml > report.yaml
      ontick migrate --undo -l team=shop --dry-run
    """
    if undo and (mode or output):
        raise click.UsageError("--undo goes with no mode, and not with -o")
    if suspended and not (undo or mode == FollowMode.EXCLUSIVE):
        raise click.UsageError("--suspended goes with --follow or --undo")
    settings = Settings(
        default_zone=time_zone.key if time_zone else None,
        patience=patience,
        one_by_name=name is not None,
        runs_suspended=suspended == "run" if suspended else None,
    )
    cronjobs = await _choose(session, name, everything)
    tasks = await _tasks_by_cronjob(session, needs_crd=not undo)
    kind: Callable[..., Migration] = (
        Undoing if undo else partial(FollowingMigration, mode=mode) if mode else CopyingMigration
    )
    migrations = [kind(session, settings, each, tasks.get(identity(each), {})) for each in cronjobs]
    progress, finished = _Progress(session, err=bool(output)), []
    for batch in _batches(migrations):
        batch = await progress.step(batch, lambda migration: migration.plan())
        for migration in batch:
            if migration.warning:
                remark(
                    ("warning: ", "yellow"), f"{progress.name_of(migration)}: {migration.warning}"
                )
            if migration.nothing_to_do:
                progress.tell(migration, migration.nothing_to_do)
                finished += [migration] if migration.task else []
        batch = [migration for migration in batch if not migration.nothing_to_do]
        if not dry_run:
            batch = await _carry_out(progress, batch, settle)
        for migration in batch:
            progress.tell(migration, migration.intent() if dry_run else migration.outcome())
        finished += batch

    if output:
        manifests = [migration.manifest for migration in finished if migration.manifest]
        print_as(output, {"apiVersion": "v1", "kind": "List", "items": manifests})
    print_notes((progress.name_of(migration), migration.notes) for migration in finished)
    if not cronjobs:
        remark(f"There are no CronJobs in {session.where}.")
    if progress.failures:
        raise SystemExit(min(progress.failures))


async def _choose(session: Session, name: str | None, everything: bool) -> list[Json]:
    target = session.target
    several = everything or target.all_namespaces or target.selector
    if name and not several:
        return [await session.client.get(CRON_JOBS.path(session.namespace, name))]
    if several and not name:
        return await session.select(CRON_JOBS)
    raise click.UsageError("name one CronJob, or select several with --all, -A or -l")


async def _tasks_by_cronjob(session: Session, *, needs_crd: bool) -> dict[tuple[str, str], Json]:
    """For a CronJob's namespace and name: its oldest follower, or else the task of that name."""
    namespace = None if session.target.all_namespaces else session.namespace
    try:
        tasks = await session.client.items(TASKS.path(namespace))
    except NotFoundError:
        if needs_crd:
            raise CommandError(NO_CRD) from None
        return {}
    tasks.sort(key=lambda task: task["metadata"]["creationTimestamp"], reverse=True)
    followers = {followed: task for task in tasks if (followed := followed_by(task))}
    return {identity(task): task for task in tasks} | followers


def _batches(migrations: list[Migration]) -> Iterator[list[Migration]]:
    """Few enough, in one namespace, that none stays suspended for long without its task."""
    for _, group in groupby(migrations, key=lambda migration: migration.namespace):
        members = list(group)
        yield from (members[at : at + _BATCH] for at in range(0, len(members), _BATCH))


@dataclass
class _Progress:
    session: Session
    err: bool
    failures: list[int] = field(default_factory=list)

    def name_of(self, migration: Migration) -> str:
        prefix = f"{migration.namespace}/" if self.session.target.all_namespaces else ""
        return prefix + migration.name

    def tell(self, migration: Migration, news: str) -> None:
        say((self.name_of(migration), "bold"), f": {news}", err=self.err)

    async def step(self, batch: list[M], step: Callable[[M], Awaitable[None]]) -> list[M]:
        """Take a step with all at once, and return those for which it worked."""

        async def attempt(migration: M) -> bool:
            try:
                await step(migration)
            except (CommandError, KubeError) as error:
                self.failures.append(exit_code_of(error))
                CommandError(f"CronJob {self.name_of(migration)}: {error}").show()
                return False
            return True

        worked = await asyncio.gather(*map(attempt, batch))
        return list(compress(batch, worked))


async def _carry_out(
    progress: _Progress, batch: list[Migration], settle: timedelta
) -> list[Migration]:
    batch = await progress.step(batch, lambda migration: migration.prepare())
    if not (copies := [each for each in batch if isinstance(each, CopyingMigration)]):
        return await progress.step(batch, lambda migration: migration.hand_over())
    session, path = progress.session, JOBS.path(batch[0].namespace)
    since = (await session.client.get(path, {"limit": 1}))["metadata"]["resourceVersion"]
    finished: list[Migration] = []
    try:
        if suspended := await progress.step(copies, lambda migration: migration.suspend()):
            await _watch_jobs(session, suspended, since, settle)
            finished += await progress.step(suspended, lambda migration: migration.hand_over())
    finally:
        if len(finished) < len(batch):
            remark("A CronJob may be suspended whose task has not taken over. Run this again.")
    return finished


async def _watch_jobs(
    session: Session, batch: list[CopyingMigration], since: str, settle: timedelta
) -> None:
    """The CronJob controller acts on a cache, so it may start a Job just after a suspension."""
    path = JOBS.path(batch[0].namespace)
    by_uid = {m.cronjob["metadata"]["uid"]: m for m in batch}

    async def note(job: Json, *, exists: bool = True) -> None:
        for owner in job["metadata"].get("ownerReferences", ()):
            if migration := by_uid.get(owner["uid"]):
                await migration.note_job(job, exists=exists)

    async def note_all() -> None:
        for job in await session.client.items(path):
            await note(job)

    await note_all()  # Early, so that the operator knows of them before any task is resumed.
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(settle.total_seconds()),
            aclosing(changes(session, Scope(JOBS, batch[0].namespace), since)) as events,
        ):
            async for kind, job in events:
                await note(job, exists=kind != "DELETED")
    await note_all()

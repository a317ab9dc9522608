"""`ontick migrate`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import compress, groupby
from zoneinfo import ZoneInfo

import click

from ontick.api.model import Json
from ontick.cli import options
from ontick.cli.cluster import flags
from ontick.cli.cluster.migration.base import Migration
from ontick.cli.cluster.migration.copying import CopyingMigration
from ontick.cli.cluster.migration.following import FollowingMigration
from ontick.cli.cluster.session import Session
from ontick.cli.errors import CommandError, exit_code_of
from ontick.cli.terminal.notes import print_notes
from ontick.cli.terminal.output import print_as, remark, say
from ontick.client.connection import read_task
from ontick.client.watching import changes
from ontick.core.cronjob.handover import MIGRATION_ANNOTATION
from ontick.kube.errors import KubeError
from ontick.kube.resources import CRON_JOBS, JOBS
from ontick.kube.watch import Scope
from ontick.views.run_words import stamp
from ontick.views.words import counted

_BATCH = 50
_TASK_GONE = (
    "was migrated, but its task has been deleted; "
    f"to start again, remove its annotation {MIGRATION_ANNOTATION}"
)


@click.command("migrate")
@click.argument("name", type=flags.name_of_object, required=False)
@click.option("--all", "everything", is_flag=True, help="Every CronJob that -n, -A and -l select.")
@click.option("--follow", is_flag=True, help="Keep using the CronJob's template and schedule.")
@click.option("--dry-run", is_flag=True, help="Check and explain, but change nothing.")
@options.time_zone("The zone of CronJobs that name none: that of the controller manager.")
@flags.duration(
    "--settle", default="5s", help="Without --follow: how long to watch for the CronJob's last Job."
)
@flags.patience
@options.output()
@flags.labels_and_namespaces
@flags.on_cluster
async def command(
    session: Session,
    name: str | None,
    everything: bool,
    follow: bool,
    dry_run: bool,
    time_zone: ZoneInfo | None,
    settle: timedelta,
    patience: timedelta,
    output: str | None,
) -> None:
    """Move live CronJobs to tasks, with no slot lost or run twice.

    Each CronJob is left suspended. With --follow, the task refers to it, so a chart or an overlay
    can go on changing it; without, the task is a copy. If this is interrupted, run it again. With
    -o, it prints the tasks as manifests.

    \b
      ontick migrate --follow --all --dry-run
      ontick migrate report -o yaml > report.yaml
    """
    zone = time_zone.key if time_zone else None
    cronjobs = await _choose(session, name, everything)
    progress = _Progress(session, err=bool(output))
    kind = FollowingMigration if follow else CopyingMigration
    migrations: list[Migration] = [kind(session, cronjob, zone, patience) for cronjob in cronjobs]
    finished = []
    for batch in _batches(migrations):
        batch = await progress.step(batch, lambda migration: migration.plan())
        for migration in batch:
            if migration.warning:
                remark(
                    ("warning: ", "yellow"), f"{progress.name_of(migration)}: {migration.warning}"
                )
        for migration in (migration for migration in batch if migration.done):
            progress.tell(migration, "was migrated already" if migration.task else _TASK_GONE)
            finished += [migration] if migration.task else []
        batch = [migration for migration in batch if not migration.done]
        if not dry_run:
            batch = await _carry_out(progress, batch, settle)
        for migration in batch:
            progress.tell(migration, _plan(migration) if dry_run else _result(migration))
        finished += batch

    if output:
        print_as(
            output, {"apiVersion": "v1", "kind": "List", "items": [m.manifest for m in finished]}
        )
    print_notes((progress.name_of(migration), migration.notes) for migration in finished)
    if not cronjobs:
        remark(f"There are no CronJobs in {session.where}.")
    if progress.failures:
        raise SystemExit(min(progress.failures))


async def _choose(session: Session, name: str | None, everything: bool) -> list[Json]:
    target = session.target
    if name and not (everything or target.all_namespaces or target.selector):
        return [await session.client.get(CRON_JOBS.path(session.namespace, name))]
    if not name and (everything or target.selector):
        return await session.select(CRON_JOBS)
    raise click.UsageError("name one CronJob, or select several with --all or -l")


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

    async def step(
        self, batch: list[Migration], step: Callable[[Migration], Awaitable[None]]
    ) -> list[Migration]:
        """Take a step with all at once, and return those for which it worked."""

        async def attempt(migration: Migration) -> bool:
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
    if not (batch := await progress.step(batch, lambda migration: migration.prepare())):
        return []
    if isinstance(batch[0], FollowingMigration):  # The operator looks for the last Jobs.
        batch = await progress.step(batch, lambda migration: migration.suspend())
        return await progress.step(batch, lambda migration: migration.hand_over())
    session, path = progress.session, JOBS.path(batch[0].namespace)
    since = (await session.client.get(path, {"limit": 1}))["metadata"]["resourceVersion"]
    finished: list[Migration] = []
    try:
        if suspended := await progress.step(batch, lambda migration: migration.suspend()):
            await _watch_jobs(session, suspended, since, settle)
            finished = await progress.step(suspended, lambda migration: migration.hand_over())
    finally:
        if len(finished) < len(batch):
            remark("A CronJob may be suspended whose task has not taken over. Run this again.")
    return finished


async def _watch_jobs(
    session: Session, batch: list[Migration], since: str, settle: timedelta
) -> None:
    """The CronJob controller acts on a cache, so it may start a Job just after a suspension."""
    path = JOBS.path(batch[0].namespace)
    by_uid = {m.cronjob["metadata"]["uid"]: m for m in batch if isinstance(m, CopyingMigration)}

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


def _plan(migration: Migration) -> str:
    if migration.record:
        return "would finish an interrupted migration"
    if migration.was_suspended:
        return "would become a suspended task"
    running = len(migration.cronjob.get("status", {}).get("active", ()))
    jobs = f", counting {counted(running, 'running Job')} as active" if running else ""
    return f"would be suspended, and a task would take over{jobs}"


def _result(migration: Migration) -> str:
    parts = ["migrated"]
    if migration.was_suspended:
        parts.append("the task is suspended, as the CronJob was")
    if isinstance(migration, CopyingMigration):
        if migration.awaited:
            parts.append(f"Job {', '.join(migration.awaited)} counts as an active run")
        if gap := migration.backfilled:
            parts.append(f"backfilling {counted(gap.size, 'slot')} from {stamp(gap.first)}")
    else:
        parts.append("the task follows the CronJob")
    if due := read_task(migration.task).status.next_run_time:
        parts.append(f"the next run is at {stamp(due)}")
    return "; ".join(parts)

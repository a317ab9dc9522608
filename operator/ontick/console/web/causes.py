"""What the pages say about tasks in trouble: their problems, with the runs behind them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection

from ontick.api.reasons import ProblemType, RunState
from ontick.console.web.access.visibility import EVERYTHING
from ontick.console.web.reading import history
from ontick.console.web.reading.fleet import Member, model_of
from ontick.console.web.reading.history import RunName, StoredRun
from ontick.console.web.reading.output import last_failure
from ontick.console.web.reading.tenancy import TaskName
from ontick.console.web.visit import Visit
from ontick.views.run_words import outcome

_SHOWN_WITH_OUTPUT = (ProblemType.FAILING, RunState.RETRYING)


@dataclass(frozen=True)
class Cause:
    kind: str
    """The type of a problem, or Retrying, which is not a problem yet."""
    text: str
    since: datetime | None
    run_id: int | None
    run: StoredRun | None = None
    output: str = ""
    """The last lines that the run wrote, if the viewer may read them."""


async def causes_of(visit: Visit, members: Sequence[Member]) -> dict[str, list[Cause]]:
    """By the UID of each task. The viewer must be allowed to see these tasks."""
    causes = {member.uid: list(_causes(member)) for member in members}
    wanted = {
        RunName(cause.run_id, member.uid): TaskName.within(
            EVERYTHING, member.task.namespace, member.task.name
        )
        for member in members
        for cause in causes[member.uid]
        if cause.run_id
    }

    def read(connection: Connection) -> dict[RunName, StoredRun | None]:
        return {name: history.find_run(connection, task, name) for name, task in wanted.items()}

    runs = await visit.backend.database.read(read) if wanted else {}
    words = await visit.last_words([run for run in runs.values() if run])

    def with_run(cause: Cause, uid: str) -> Cause:
        run = runs.get(RunName(cause.run_id or 0, uid))
        output = words.get(run.id, "") if run and cause.kind in _SHOWN_WITH_OUTPUT else ""
        return replace(cause, run=run, output=output)

    return {uid: [with_run(cause, uid) for cause in found] for uid, found in causes.items()}


def _causes(member: Member) -> Iterator[Cause]:
    for problem in member.problems:
        yield Cause(problem.type, problem.message, problem.since, problem.run)
    for run in model_of(member.task).status.active:
        if run.state in (RunState.RUNNING, RunState.RETRYING) and (failed := last_failure(run)):
            text = f"Attempt {failed.number} of run {run.id} ended with {outcome(failed)}"
            yield Cause(RunState.RETRYING, text, failed.end_time, run.id)
            return

"""What `suspend` and `resume` share."""

import shlex
from collections.abc import Sequence
from datetime import timedelta

from ontick.api.model import Json
from ontick.api.status import TaskStatus
from ontick.api.task import ScheduledTask
from ontick.cli.cluster import many
from ontick.cli.cluster.requests import Waiter, ask, edit_and_ask, no_operator
from ontick.cli.cluster.session import Session, read_task, read_tasks
from ontick.cli.cluster.watching import until
from ontick.cli.terminal.output import print_as, remark, say, styled
from ontick.views.request_words import suspensions
from ontick.views.run_words import stamp
from ontick.views.task_words import is_observed

SUSPEND, RESUME = "suspend", "resume"
_GITOPS_MANAGERS = {
    "kustomize-controller": "Flux",
    "helm-controller": "Flux",
    "argocd-controller": "Argo CD",
}


async def change_suspension(
    session: Session,
    selection: many.Selection,
    words: Sequence[str],
    *,
    patience: timedelta,
    reason: str | None,
    output: str | None,
) -> None:
    """`words` are those of the request: `suspend`, `suspend 2h` or `resume`."""
    request, raws = shlex.join(words), await many.chosen_tasks(session, selection)
    by_uid, now = {raw["metadata"]["uid"]: raw for raw in raws}, session.clock.now()
    tasks = [read_task(raws[0])] if selection.name else read_tasks(raws)
    tasks = [task for task in tasks if _is_needed(task, request)]
    edited = [by_uid[task.metadata.uid] for task in tasks if _edits_spec(task, request)]
    for tool in sorted({tool for raw in edited if (tool := _gitops_tool(raw))}):
        remark(("warning: ", "yellow"), f"{tool} will undo this if Git sets spec.suspend")

    if name := selection.only_task:
        status = await _apply(session, raws[0], request, patience, reason, until)
        if output:
            print_as(output, status.to_json())
        else:
            done = _done(request, status, changed=bool(tasks))
            say((name, "bold"), f" {done}. ", styled(status.phase), f": {status.message}")
        return

    async def apply(change: many.Change, wait: Waiter) -> str:
        status = await _apply(session, change.task, request, patience, reason, wait)
        return _done(request, status, changed=True)

    plan = [
        many.Change(
            by_uid[task.metadata.uid],
            request,
            "; ".join(f"suspended {how}" for how in suspensions(task, now))
            or str(task.status.phase or "Unseen"),
        )
        for task in tasks
    ]
    await many.act(session, selection, plan, apply, output)


def _edits_spec(task: ScheduledTask, request: str) -> bool:
    return request == (RESUME if task.spec.suspend else SUSPEND)


def _is_needed(task: ScheduledTask, request: str) -> bool:
    return _edits_spec(task, request) or _needs_answer(task.status, request)


def _needs_answer(status: TaskStatus, request: str) -> bool:
    """Whether the request begins or ends a timed suspension."""
    return status.suspended_until is not None if request == RESUME else request != SUSPEND


async def _apply(
    session: Session,
    raw: Json,
    request: str,
    patience: timedelta,
    reason: str | None,
    wait: Waiter,
) -> TaskStatus:
    task = read_task(raw)
    if _edits_spec(task, request):
        spec = {"suspend": request == SUSPEND}
        seen = await edit_and_ask(session, raw, spec, request, patience, reason, wait=wait)
    elif _needs_answer(task.status, request):
        seen = raw
    else:
        seen = await wait(session, raw, is_observed, patience)
    if seen is None:
        raise no_operator(
            patience, f"spec.suspend is now {str(request == SUSPEND).lower()}, and stays so"
        )
    status = read_task(seen).status
    if _needs_answer(status, request):
        return (await ask(session, seen, request, patience, reason, wait=wait)).status
    return status


def _done(request: str, status: TaskStatus, *, changed: bool) -> str:
    if request == RESUME:
        return "resumed" if changed else "was not suspended"
    if request != SUSPEND and status.suspended_until:
        longer = ", and beyond that by its spec" if status.spec_suspension else ""
        return f"suspended until {stamp(status.suspended_until)}{longer}"
    return "suspended" if changed else "was suspended already"


def _gitops_tool(task: Json) -> str | None:
    managers = (entry.get("manager") for entry in task["metadata"].get("managedFields", ()))
    return next(filter(None, map(_GITOPS_MANAGERS.get, managers)), None)

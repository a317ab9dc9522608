"""What `suspend` and `resume` share."""

from datetime import timedelta

from ontick.cli.cluster.requests import no_operator
from ontick.cli.cluster.session import Session, read_task
from ontick.cli.cluster.watching import until
from ontick.cli.terminal.lines import remark, say
from ontick.cli.terminal.runs import styled
from ontick.kube.resources import TASKS
from ontick.views.task_words import is_observed

_GITOPS_MANAGERS = {
    "kustomize-controller": "Flux",
    "helm-controller": "Flux",
    "argocd-controller": "Argo CD",
}


async def set_suspend(session: Session, name: str, *, suspend: bool, patience: timedelta) -> None:
    task = await session.task(name)
    done = "suspended" if suspend else "resumed"
    if read_task(task).spec.suspend == suspend:
        done = "was suspended already" if suspend else "was not suspended"
    else:
        managers = (entry.get("manager") for entry in task["metadata"].get("managedFields", ()))
        if tool := next(filter(None, map(_GITOPS_MANAGERS.get, managers)), None):
            remark(("warning: ", "yellow"), f"{tool} will undo this if Git sets spec.suspend")
        task = await session.patch(TASKS, task, {"spec": {"suspend": suspend}})
    seen = await until(session, task, is_observed, patience)
    if seen is None:
        raise no_operator(patience, f"spec.suspend is {str(suspend).lower()} for when one does")
    status = read_task(seen).status
    say((name, "bold"), f" {done}. ", styled(status.phase), f": {status.message}")

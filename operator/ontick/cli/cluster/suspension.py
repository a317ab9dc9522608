"""What `suspend` and `resume` share: editing `spec.suspend`, and knowing who set it.

A suspension of many tasks has a name, which it writes into an annotation beside the edit. So the
`resume` of the same name can tell it from a suspension that was there before.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

import click

from ontick.api.limits import MAX_REQUESTER
from ontick.api.model import Json
from ontick.api.names import SUSPENSION_NAME_ANNOTATION
from ontick.api.status import TaskStatus
from ontick.cli.cluster import many
from ontick.cli.cluster.session import Session
from ontick.cli.errors import CommandError
from ontick.cli.terminal.output import print_as, remark, say, styled
from ontick.client.connection import FIELD_MANAGER
from ontick.client.errors import no_operator
from ontick.client.requests import Waiter, edit_and_ask
from ontick.core.text import fits, head
from ontick.kube.errors import ConflictError
from ontick.kube.resources import TASKS, Resource

_GITOPS_MANAGERS = {
    "kustomize-controller": "Flux",
    "helm-controller": "Flux",
    "argocd-controller": "Argo CD",
}
_TRIES = 10


def pause_name(text: str) -> str:
    if not (text.strip() and text.isprintable() and fits(text, MAX_REQUESTER)):
        raise ValueError(f"write 1 to {MAX_REQUESTER} bytes of printable text")
    return text


name_flag = click.option(
    "--name",
    "pause",
    type=pause_name,
    metavar="NAME",
    help="The name of the pause. By default, your user name.",
)


async def name_in_use(session: Session, selection: many.Selection, given: str | None) -> str | None:
    """The name of the pause that the command is about. None means the whole of one task."""
    if given or selection.name:
        return given
    if not (user := await session.username()):
        raise CommandError("your user name is unknown, so name the pause with --name")
    return head(user, MAX_REQUESTER)


def spec_suspension_name(task: Json) -> str | None:
    """The name under which `spec.suspend` was set, unless another tool has set it since."""
    ours = {entry.get("manager") for entry in _claims(task)} == {FIELD_MANAGER}
    name: str | None = task["metadata"].get("annotations", {}).get(SUSPENSION_NAME_ANNOTATION)
    return name if ours and task["spec"].get("suspend") else None


async def set_suspend(
    session: Session,
    task: Json,
    request: str,
    *,
    to: bool,
    name: str | None = None,
    patience: timedelta,
    reason: str | None,
    wait: Waiter,
) -> Json:
    """Returns the task once an operator has seen the edit. The edit stays even if none does."""
    annotations = {SUSPENSION_NAME_ANNOTATION: name}
    seen = await edit_and_ask(
        session, task, {"suspend": to}, annotations, request, patience, reason, wait=wait
    )
    if not to:
        await give_up_claim(session, TASKS, task)
    if seen is None:
        raise no_operator(patience, f"spec.suspend is now {str(to).lower()}, and stays so")
    return seen


async def give_up_claim(session: Session, resource: Resource, obj: Json) -> None:
    """While we own `spec.suspend`, a server-side apply that sets it fails with a conflict."""
    namespace, name = obj["metadata"]["namespace"], obj["metadata"]["name"]
    for _ in range(_TRIES):
        obj = await session.client.get(resource.path(namespace, name))
        ours = [entry for entry in _claims(obj) if entry.get("manager") == FIELD_MANAGER]
        if not ours or obj["spec"].get("suspend"):
            return
        for entry in ours:
            del entry["fieldsV1"]["f:spec"]["f:suspend"]
            if not entry["fieldsV1"]["f:spec"]:  # An empty set would claim the spec itself.
                del entry["fieldsV1"]["f:spec"]
        metadata = {key: obj["metadata"][key] for key in ("managedFields", "resourceVersion")}
        with suppress(ConflictError):
            await session.patch(resource, obj, {"metadata": metadata})
            return
    busy = f"{name} kept changing, so {FIELD_MANAGER} still owns spec.suspend"
    remark(("warning: ", "yellow"), busy)


def claims_suspend(obj: Json) -> bool:
    """Whether this command was the last to change `spec.suspend` of a task or a CronJob."""
    return any(entry.get("manager") == FIELD_MANAGER for entry in _claims(obj))


def _claims(obj: Json) -> list[Json]:
    entries = obj["metadata"].get("managedFields", ())
    return [each for each in entries if "f:suspend" in each.get("fieldsV1", {}).get("f:spec", {})]


def warn_of_gitops(edited: Iterable[Json]) -> None:
    entries = (entry for task in edited for entry in task["metadata"].get("managedFields", ()))
    tools = {_GITOPS_MANAGERS.get(entry.get("manager")) for entry in entries}
    for tool in sorted(filter(None, tools)):
        remark(("warning: ", "yellow"), f"{tool} will undo this if Git sets spec.suspend")


def report(
    name: str, done: str, status: TaskStatus, details: list[str], output: str | None
) -> None:
    if output:
        print_as(output, status.to_json())
    else:
        say((name, "bold"), f" {done}. ", styled(status.phase), f": {status.message}")
    for detail in details:
        say("  ", detail, err=bool(output))

"""What a server checks before it starts, so that it can say in one line what is missing."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from ontick.api.model import Json
from ontick.api.names import API_VERSION, Launcher
from ontick.kube.backoff import backoff
from ontick.kube.client import Client, Query
from ontick.kube.errors import ApiError, KubeError, NotFoundError
from ontick.kube.resources import EVENTS, JOBS, LEASES, PODS, TASKS, Resource

log = logging.getLogger(__name__)

_TRIES = 4
_REVIEWS = Resource("authorization.k8s.io", "selfsubjectaccessreviews")
_RIGHTS = (
    (TASKS, "", "list watch"),
    (TASKS, "status", "patch"),
    (TASKS, "finalizers", "update"),  # To own Jobs with blockOwnerDeletion.
    (JOBS, "", "get list watch create patch delete"),
    (PODS, "", "list watch patch delete"),
    (EVENTS, "", "list create"),
)
_TO_LAUNCH_DIRECTLY = (
    (PODS, "", "create"),
    (JOBS, "status", "patch"),
    (JOBS, "finalizers", "update"),  # To own pods with blockOwnerDeletion.
)


class PreflightError(KubeError):
    """Something that only a person can put right."""


class Right(NamedTuple):
    verb: str
    resource: Resource
    subresource: str
    namespace: str | None
    name: str = ""


async def preflight(
    client: Client,
    *,
    namespaces: Sequence[str | None],
    selector: str | None,
    lease_namespace: str,
    lease_name: str,
    launcher: Launcher = Launcher.JOB_CONTROLLER,
) -> None:
    needed = _RIGHTS + (_TO_LAUNCH_DIRECTLY if launcher == Launcher.DIRECT else ())
    rights = [
        Right(verb, resource, subresource, namespace)
        for namespace in namespaces
        for resource, subresource, verbs in needed
        for verb in verbs.split()
    ]
    rights += [Right(verb, LEASES, "", lease_namespace, lease_name) for verb in ("get", "update")]
    rights.append(Right("create", LEASES, "", lease_namespace))
    await check_cluster(client, rights, namespace=namespaces[0], selector=selector)

    wanted = [Right(verb, LEASES, "", lease_namespace, lease_name) for verb in ("list", "watch")]
    if missing := await missing_rights(client, wanted):
        log.warning("A standby will poll the Lease, since it may not %s", missing)
    wanted = [Right("delete", TASKS, "", namespace) for namespace in namespaces]
    if missing := await missing_rights(client, wanted):
        log.warning("ttlAfterFinished will not work, since the operator may not %s", missing)


async def check_cluster(
    client: Client, rights: Sequence[Right], *, namespace: str | None, selector: str | None
) -> None:
    """Raises PreflightError unless the CRD is installed, and the rights and the selector work."""
    try:
        await _ask(client, lambda: client.get(f"/apis/{API_VERSION}"))
    except NotFoundError:
        raise PreflightError(
            "the ScheduledTask CRD is not installed; run `ontick crd | kubectl apply -f -`"
        ) from None
    except ApiError as error:
        if error.code not in (401, 403):
            raise
        raise PreflightError(f"{client.server} refuses the credentials: {error}") from None

    if missing := await missing_rights(client, rights):
        raise PreflightError(f"missing permissions: {missing}")

    try:
        query: Query = {"labelSelector": selector, "limit": 1}
        await _ask(client, lambda: client.get(TASKS.path(namespace), query))
    except ApiError as error:
        if error.code != 400:
            raise
        raise PreflightError(f"--selector: {error}") from None


async def missing_rights(client: Client, rights: Sequence[Right]) -> str:
    """Those of `rights` that the client lacks, in words. Empty if it has them all."""
    return _describe([right for right in rights if not await _allowed(client, right)])


async def _ask(client: Client, request: Callable[[], Awaitable[Json]]) -> Json:
    """Ride out a hiccup. In a pod, wait for as long as it takes: a restart would not help."""
    failures = 0
    while True:
        try:
            return await request()
        except KubeError as error:
            failures += 1
            definite = isinstance(error, ApiError) and error.code < 500 and error.code != 429
            if definite or (failures == _TRIES and not client.login.in_cluster):
                raise
            if failures >= _TRIES:
                log.warning("Waiting for the API server: %s", error)
            await asyncio.sleep(backoff(failures, error))


async def _allowed(client: Client, right: Right) -> bool:
    attributes = {
        "verb": right.verb,
        "group": right.resource.group,
        "resource": right.resource.plural,
        "subresource": right.subresource,
        "namespace": right.namespace or "",
        "name": right.name,
    }
    body = {"spec": {"resourceAttributes": attributes}}
    review = await _ask(client, lambda: client.create(_REVIEWS.path(None), body))
    return bool(review["status"]["allowed"])


def _describe(missing: Sequence[Right]) -> str:
    verbs: dict[str, list[str]] = {}
    for right in missing:
        what = "/".join(filter(None, (right.resource.plural, right.subresource)))
        where = f"namespace {right.namespace}" if right.namespace else "all namespaces"
        verbs.setdefault(f"{what} in {where}", []).append(right.verb)
    return "; ".join(f"{', '.join(needed)} {target}" for target, needed in verbs.items())

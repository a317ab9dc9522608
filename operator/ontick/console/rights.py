"""What the console's own account must be allowed. And what it must not be."""

from ontick.api.names import API_VERSION, KIND
from ontick.console.errors import ConsoleError
from ontick.console.settings import Auth, Settings
from ontick.kube.client import APPLY_PATCH, Client
from ontick.kube.errors import ApiError
from ontick.kube.preflight import Right
from ontick.kube.resources import PODS, TASKS, Resource

_TOKEN_REVIEWS = Resource("authentication.k8s.io", "tokenreviews")
_ACCESS_REVIEWS = Resource("authorization.k8s.io", "subjectaccessreviews")
_PROBE = "ontick-console-probe"
"""The chart lets the console ask to create this one task, so that there is always a dry run."""
_POLICY = "requested-by.ontick.dev"


def needed_rights(settings: Settings) -> list[Right]:
    reads = [(verb, TASKS, "") for verb in ("list", "watch")]
    if settings.log_bytes:
        reads += [("list", PODS, ""), ("watch", PODS, ""), ("get", PODS, "log")]
    if settings.actions:
        reads += [("get", TASKS, ""), ("patch", TASKS, "")]
    rights = [Right(*read, namespace) for namespace in settings.scopes for read in reads]
    if settings.auth == Auth.TOKEN:
        rights.append(Right("create", _TOKEN_REVIEWS, "", None))
    if settings.auth != Auth.NONE:
        rights.append(Right("create", _ACCESS_REVIEWS, "", None))
    return rights


async def require_admission_policy(client: Client, settings: Settings) -> None:
    """Without that policy, the right to patch tasks would let this account run any image."""
    if not settings.actions or settings.auth == Auth.NONE:
        return
    namespace = settings.scopes[0] or client.login.namespace
    task = {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": _PROBE}}
    task["spec"] = {"image": "probe", "suspend": True}
    query = {"dryRun": "All", "fieldManager": "ontick-console"}
    try:
        await client.patch(TASKS.path(namespace, _PROBE), task, APPLY_PATCH, query)
    except ApiError as error:
        if _POLICY in str(error):
            return
        outcome = f"was refused for another cause: {error}"
    else:
        outcome = "was accepted"
    raise ConsoleError(
        f"--actions needs the admission policy {_POLICY} to limit this account to requests, but a "
        f"dry run of a forbidden change {outcome}; install the chart with api.admissionPolicy=true "
        "and console.actions=true"
    )

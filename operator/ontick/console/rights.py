"""What the console's own account must be allowed. It only reads, and asks for reviews."""

from ontick.console.settings import Auth, Settings
from ontick.kube.preflight import Right
from ontick.kube.resources import PODS, TASKS, Resource

_TOKEN_REVIEWS = Resource("authentication.k8s.io", "tokenreviews")
_ACCESS_REVIEWS = Resource("authorization.k8s.io", "subjectaccessreviews")


def needed_rights(settings: Settings) -> list[Right]:
    reads = [(verb, TASKS, "") for verb in ("list", "watch")]
    if settings.log_bytes:
        reads += [("list", PODS, ""), ("watch", PODS, ""), ("get", PODS, "log")]
    rights = [Right(*read, namespace) for namespace in settings.scopes for read in reads]
    if settings.auth == Auth.TOKEN:
        rights.append(Right("create", _TOKEN_REVIEWS, "", None))
    if settings.auth != Auth.NONE:
        rights.append(Right("create", _ACCESS_REVIEWS, "", None))
    return rights

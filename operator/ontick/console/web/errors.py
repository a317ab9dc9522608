"""Requests that get no normal answer."""

import logging
from http import HTTPStatus

from aiohttp import web

from ontick.console.storage.database import DatabaseError
from ontick.kube.errors import KubeError

log = logging.getLogger(__name__)


class RequestError(Exception):
    """Its text is shown to the viewer, so it may repeat only what they sent or may see."""

    def __init__(self, status: HTTPStatus, message: str, *, parameter: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.parameter = parameter


def wrong_parameter(name: str, cause: str) -> RequestError:
    return RequestError(HTTPStatus.BAD_REQUEST, f"{name}: {cause}", parameter=name)


def for_viewer(request: web.Request, cause: Exception) -> RequestError:
    """Other errors may name another team's objects, so their text goes only to the log."""
    if isinstance(cause, RequestError):
        return cause
    if isinstance(cause, web.HTTPException):
        status = HTTPStatus(cause.status)
        return RequestError(status, f"{status.description}.")
    if isinstance(cause, KubeError | DatabaseError):
        log.warning("Cannot answer %s: %s", request.rel_url.raw_path, cause)
        source = "the cluster" if isinstance(cause, KubeError) else "its database"
        message = f"The console cannot read from {source} at the moment. Its log has the cause."
        return RequestError(HTTPStatus.SERVICE_UNAVAILABLE, message)
    log.error("Cannot answer %s", request.rel_url.raw_path, exc_info=cause)
    message = "This is a bug in the console. Its log has the details."
    return RequestError(HTTPStatus.INTERNAL_SERVER_ERROR, message)

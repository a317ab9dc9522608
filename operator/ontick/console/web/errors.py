"""Requests that get no normal answer."""

from http import HTTPStatus


class RequestError(Exception):
    """Its text is shown to the viewer, so it may repeat only what they sent or may see."""

    def __init__(self, status: HTTPStatus, message: str, *, parameter: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.parameter = parameter


def wrong_parameter(name: str, cause: str) -> RequestError:
    return RequestError(HTTPStatus.BAD_REQUEST, f"{name}: {cause}", parameter=name)

"""What can go wrong with a request."""


class KubeError(Exception):
    """Its text is one line that names the cause."""


class LoginError(KubeError):
    """There are no usable credentials."""


class UnreachableError(KubeError):
    """No reply came. A write may or may not have happened."""


class NotSentError(UnreachableError):
    """There was no connection, so the request had no effect."""


class ApiError(KubeError):
    """The API server answered with an error."""

    def __init__(self, code: int, message: str, *, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after


class NotFoundError(ApiError):
    pass


class ConflictError(ApiError):
    """The object has changed since it was read, or exists already."""


class NotLeaderError(Exception):
    """A write was held back, because this replica can no longer be sure that it leads."""

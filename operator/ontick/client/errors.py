"""What can go wrong with a task, beside what can go wrong with any request to Kubernetes."""

from datetime import timedelta

from ontick.api.reasons import RefusalReason
from ontick.api.scalars import format_duration
from ontick.kube.errors import KubeError, NotFoundError


class UnreadableError(KubeError):
    """The task has a field or value that this version of ontick does not know."""


class InvalidError(KubeError, ValueError):
    """Nothing was created. The message names the field that is wrong."""


class NameTakenError(KubeError):
    """The name or key is in use for other work."""


class RefusedError(KubeError):
    """The request was refused, and had no effect."""

    def __init__(self, reason: RefusalReason | None, message: str) -> None:
        super().__init__(f"refused: {message}")
        self.reason = reason


class NoAnswerError(KubeError):
    """No operator answered in time. The message says what became of the request."""


class NoRunError(KubeError):
    """There is no run: it was cancelled before it began, was missed, or is no longer listed."""


class StalledError(KubeError):
    """Nothing starts until somebody mends the task. It will then catch up."""


def no_operator(patience: timedelta, consequence: str) -> NoAnswerError:
    return NoAnswerError(f"no operator answered within {format_duration(patience)}; {consequence}")


def deleted(name: str) -> NotFoundError:
    return NotFoundError(404, f"task {name} was deleted")

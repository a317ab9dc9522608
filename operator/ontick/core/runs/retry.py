"""What follows an attempt, and how soon."""

from datetime import timedelta
from enum import Enum, auto
from typing import assert_never

from ontick.api.names import digest
from ontick.api.reasons import AttemptReason
from ontick.api.spec import Backoff, Retry

_DEFAULT_MAX_DELAY = timedelta(minutes=10)
_DEFAULT_MAX_REQUEUES = 5


class NextStep(Enum):
    SUCCEED = auto()
    CANCEL = auto()
    RETRY = auto()
    """Another attempt, which counts against maxAttempts."""
    REQUEUE = auto()
    """Another attempt, which counts against maxRequeues: the task was not at fault."""


def next_step(reason: AttemptReason) -> NextStep:
    """What an attempt's outcome leads to."""
    match reason:
        case AttemptReason.COMPLETED:
            return NextStep.SUCCEED
        case AttemptReason.CANCELLED | AttemptReason.REPLACED | AttemptReason.JOB_DELETED:
            return NextStep.CANCEL
        case AttemptReason.DISRUPTED | AttemptReason.LOST:
            return NextStep.REQUEUE
        case (
            AttemptReason.ERROR
            | AttemptReason.OOM_KILLED
            | AttemptReason.TIMED_OUT
            | AttemptReason.NEVER_STARTED
        ):
            return NextStep.RETRY
    assert_never(reason)


def max_requeues(retry: Retry) -> int:
    if retry.max_requeues is not None:
        return retry.max_requeues
    return 0 if retry.max_attempts == 1 else _DEFAULT_MAX_REQUEUES


def delay_after(failures: int, retry: Retry, *, seed: str) -> timedelta:
    """The wait after so many failures. The draw is hashed from `seed`, so replicas agree on it."""
    if retry.backoff == Backoff.FIXED:
        return retry.delay
    ceiling = max(_DEFAULT_MAX_DELAY, retry.delay) if retry.max_delay is None else retry.max_delay
    seconds = min(int(retry.delay.total_seconds()) << (failures - 1), int(ceiling.total_seconds()))
    half = seconds * 500
    return timedelta(milliseconds=half + int(digest(seed, 16), 16) % (half + 1))


def requeue_delay(requeues: int, retry: Retry, *, seed: str) -> timedelta:
    """The first requeue is at once. Later ones back off, at most as the default policy does."""
    if requeues == 1:
        return timedelta(0)
    return min(delay_after(requeues - 1, policy, seed=seed) for policy in (retry, Retry()))

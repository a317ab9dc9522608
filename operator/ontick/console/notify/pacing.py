"""How long to stay quiet after a message, so that trouble gives a few messages with counts."""

from datetime import timedelta

FORGET_AFTER = timedelta(hours=12)
"""A problem that a task has not had for this long is news again."""
LONGEST_QUIET = timedelta(hours=4)
REFUSAL_SHOWN_FOR = timedelta(days=1)

_FIRST_QUIET = timedelta(minutes=5)
_LOAD_HALF_LIFE = timedelta(minutes=5)
_PAUSE_FOR_EACH_TASK = timedelta(seconds=2)
_LONGEST_PAUSE = timedelta(minutes=5)
_LONGEST_RETRY = timedelta(minutes=1)


def quiet_after(repeats: int) -> timedelta:
    """For one problem, after that many messages in a row: 5m, 20m, 80m, then 4h."""
    return min(_FIRST_QUIET * int(4 ** min(repeats - 1, 8)), LONGEST_QUIET)


def load_after(load: float, elapsed: timedelta, tasks: int) -> float:
    """How many tasks a URL has been told of lately, where older messages count for less."""
    return float(load * 0.5 ** max(elapsed / _LOAD_HALF_LIFE, 0)) + tasks


def pause_at(load: float) -> timedelta:
    """For one URL. The busier it is, the longer the news gathers into one message."""
    return min(_PAUSE_FOR_EACH_TASK * load, _LONGEST_PAUSE)


def retry_after(failures: int) -> timedelta:
    return min(timedelta(seconds=2 ** min(failures, 8)), _LONGEST_RETRY)

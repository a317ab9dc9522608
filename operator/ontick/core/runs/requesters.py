"""Who asked for something, and why."""

from ontick.api import limits
from ontick.api.names import REASON_PREFIX, REQUESTED_BY_PREFIX
from ontick.api.status import Requested
from ontick.api.task import Metadata
from ontick.core.text import head


def requester_of(metadata: Metadata, token: str) -> Requested:
    name = metadata.annotations.get(REQUESTED_BY_PREFIX + token, "")
    note = metadata.annotations.get(REASON_PREFIX + token, "")
    return Requested(
        requested_by=head(name, limits.MAX_REQUESTER) or None,
        note=head(note, limits.MAX_NOTE) or None,
    )


def copy_requester(source: Requested, target: Requested) -> None:
    target.requested_by, target.note = source.requested_by, source.note


def who_and_why(requested: Requested | None) -> str:
    """Such as `by alice: database upgrade`. Empty if neither is known."""
    if requested is None:
        return ""
    who = f"by {requested.requested_by}" if requested.requested_by else None
    return ": ".join(filter(None, (who, requested.note)))

"""What a staged Job was made from."""

from datetime import datetime

from ontick.api.names import digest
from ontick.core.draft import Draft


def staging_fingerprint(draft: Draft, slot: datetime) -> str:
    succeeded = draft.status.last_successful_slot
    times = [instant.timestamp() for instant in (slot, succeeded) if instant]
    return digest(f"{draft.metadata.generation} {times}", 16)

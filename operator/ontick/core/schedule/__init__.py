"""Slots: the instants that a trigger names."""

from ontick.core.schedule.slots import Schedule, Span
from ontick.core.schedule.sources import TriggerError, source_of
from ontick.core.schedule.trigger import jitter_offset, one_line, schedule_of

__all__ = [
    "Schedule",
    "Span",
    "TriggerError",
    "jitter_offset",
    "one_line",
    "schedule_of",
    "source_of",
]

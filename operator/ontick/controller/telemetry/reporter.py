"""Turns what a recorded decision reports into logs, Events and metrics."""

import logging
from collections.abc import Sequence

from ontick.api.reasons import EventReason
from ontick.api.task import Metadata
from ontick.controller.telemetry.events import EventRecorder
from ontick.controller.telemetry.metrics import Metrics
from ontick.core.reports import AttemptEnded, Notice, Report, RunEnded, SlotClaimed, SlotsSkipped
from ontick.core.text import sentence
from ontick.kube.clock import ServerClock

log = logging.getLogger(__name__)


class Reporter:
    def __init__(self, events: EventRecorder, metrics: Metrics, clock: ServerClock) -> None:
        self._events, self._metrics, self._clock = events, metrics, clock

    def report(self, task: Metadata, reports: Sequence[Report]) -> None:
        metrics, name = self._metrics, f"{task.namespace}/{task.name}"
        for report in reports:
            match report:
                case Notice(reason, message, run, attempt):
                    extra = {"task": name, "run": run, "attempt": attempt, "reason": reason}
                    level = logging.WARNING if reason.warning else logging.INFO
                    log.log(level, "%s", sentence(message), extra=_given(extra))
                    self._events.record(task, report)
                    if reason == EventReason.LEASE_EXPIRED:
                        metrics.leases_expired.inc()
                case SlotClaimed(due):
                    metrics.start_lateness.observe((self._clock.now() - due).total_seconds())
                case SlotsSkipped(why, count, _) if why.deliberate:
                    metrics.skipped.labels(why).inc(count)
                case SlotsSkipped(why, count, lateness):
                    metrics.missed.labels(why).inc(count)
                    metrics.missed_lateness.observe(max(lateness.total_seconds(), 0))
                case AttemptEnded(outcome):
                    metrics.attempts.labels(outcome).inc()
                case RunEnded(run, attempt, result, duration):
                    extra = {"task": name, "run": run, "attempt": attempt}
                    log.info("Run %d ended: %s", run, result, extra=_given(extra))
                    metrics.runs.labels(result).inc()
                    if duration is not None:
                        metrics.run_duration.labels(result).observe(duration.total_seconds())


def _given(fields: dict[str, str | int | None]) -> dict[str, str | int]:
    return {name: value for name, value in fields.items() if value is not None}

"""The console's own series. They name no namespace or task, because /metrics needs no sign-in."""

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

_PREFIX = "ontick_console"


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.watch_silence = self._gauge(
            "watch_silence_seconds", "Time since the watch of tasks heard from the API server."
        )
        self.recording_lag = self._gauge(
            "recording_lag_seconds", "The age of the oldest change that is not yet in the database."
        )
        self.runs = self._counter("runs_recorded", "Ends of runs that this replica recorded.")
        self.unrecorded = self._counter(
            "unrecorded", "Runs and slots that only the counts of their task showed."
        )
        self.logs = self._counter("logs", "Tries to fetch the log of an attempt.", "result")
        self.notifications = self._counter("notifications", "Tries to send a message.", "result")
        self.refused = self._counter(
            "notifications_refused", "Messages that a receiver refused, and that were dropped."
        )
        self.routes_broken = self._gauge(
            "routes_broken", "1 while the routes file cannot be used, so the last good one is."
        )
        self.database_errors = self._counter(
            "database_errors", "Background work that failed because of the database."
        )
        self.database_bytes = self._gauge("database_bytes", "What the history takes.")
        self.database_limit = self._gauge("database_limit_bytes", "What the history may take.")
        self.dropped = self._counter("dropped", "Logs and runs dropped for space.", "what")
        for what in ("logs", "runs"):
            self.dropped.labels(what)
        for result in ("stored", "gone", "failed"):
            self.logs.labels(result)
        for result in ("sent", "failed"):
            self.notifications.labels(result)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"{_PREFIX}_{name}", meaning, registry=self.registry)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"{_PREFIX}_{name}_total", meaning, labels, registry=self.registry)

"""Prometheus metrics: counters fed by reports, and gauges read from the controller when scraped."""

from collections import Counter as Tally
from collections.abc import Callable, Iterator
from itertools import islice

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ontick.api.names import Launcher
from ontick.api.reasons import (
    AttemptReason,
    Phase,
    ProblemType,
    RunState,
    SkipReason,
    WaitingReason,
)
from ontick.controller.cache.tasks import CachedTask
from ontick.controller.controller import Controller
from ontick.controller.keys import Lane, TaskKey
from ontick.controller.settings import Settings
from ontick.controller.telemetry.task_series import task_series
from ontick.kube.client import Exchange
from ontick.kube.clock import ServerClock

_MILLISECONDS_UP = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
_LINES_IN_A_PART = 2000
_SECONDS_UP = (1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"ontick_{name}_total", text, labels, registry=registry)

        def histogram(name: str, text: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            name = f"ontick_{name}_seconds"
            return Histogram(name, text, labels, buckets=buckets, registry=registry)

        self.start_lateness = histogram(
            "start_lateness",
            "From a slot being due until its Job was created or its gate removed.",
            _MILLISECONDS_UP,
        )
        self.run_duration = histogram(
            "run_duration", "From a run's first attempt until its end.", _SECONDS_UP, "result"
        )
        self.missed_lateness = histogram(
            "missed_slot_lateness", "How late the newest slot of each miss was.", _SECONDS_UP
        )
        self.attempts = counter("attempts", "Attempts that ended.", "reason")
        self.runs = counter("runs", "Runs that ended.", "result")
        self.skipped = counter("slots_skipped", "Slots skipped on purpose.", "reason")
        self.missed = counter("slots_missed", "Slots that could not be run.", "reason")
        self.leases_expired = counter("leases_expired", "Leases of attempts that ran out.")
        self._requests = counter("api_requests", "Requests to the API server.", "method", "code")

        # A series that appears at 1 shows no increase, so each starts at 0.
        for reason in AttemptReason:
            self.attempts.labels(reason)
        for result in (RunState.SUCCEEDED, RunState.FAILED, RunState.CANCELLED):
            self.runs.labels(result)
            self.run_duration.labels(result)
        for why in SkipReason:
            (self.skipped if why.deliberate else self.missed).labels(why)

    def count_request(self, exchange: Exchange) -> None:
        self._requests.labels(exchange.method, exchange.code or "none").inc()


class Gauges(Collector):
    """May run in another thread, so it only takes copies and lengths."""

    def __init__(
        self,
        controller: Controller,
        clock: ServerClock,
        settings: Settings,
        leading: Callable[[], bool],
    ) -> None:
        self._controller, self._clock, self._settings = controller, clock, settings
        self._leading = leading

    def collect(self) -> Iterator[Metric]:
        controller, leading = self._controller, self._leading()
        yield _gauge("leader", "1 on the replica that leads.", int(leading))
        yield _gauge(
            "clock_offset_seconds", "The API server's clock less ours.", self._clock.offset
        )
        yield _gauge("heap_entries", "Wake-ups in the heap.", len(controller.timers))
        depths = {lane.name.lower(): controller.dispatcher.queue.depth(lane) for lane in Lane}
        depths["waiting"] = controller.capacity.waiting
        yield _gauges("queue_depth", "Tasks that wait for a worker, or for room.", "queue", depths)
        yield CounterMetricFamily(
            "ontick_reconcile_errors", "Passes that failed and are repeated.", controller.errors
        )

        yield from self._fleet(self._tasks(leading), leading)

    def of_each_task(self) -> Iterator[bytes]:
        """The series of each task, as parts of a text to follow the registry's."""
        if self._settings.task_metrics:
            tasks, labels = self._tasks(self._leading()), self._settings.metric_labels
            lines = task_series(tasks, labels, self._clock.timestamp())
            while part := "".join(islice(lines, _LINES_IN_A_PART)):
                yield part.encode()

    def _tasks(self, leading: bool) -> dict[TaskKey, CachedTask]:
        """Only the leader speaks for the tasks, so that a sum over replicas is right."""
        return self._controller.store.tasks.entries.copy() if leading else {}

    def _fleet(self, tasks: dict[TaskKey, CachedTask], leading: bool) -> Iterator[Metric]:
        running = Tally(claim.place.pool for task in tasks.values() for claim in task.claims)
        pools = dict(self._settings.limits.pools)
        yield _gauge("running_attempts", "Attempts that have not ended.", running.total())
        in_pools = {pool: running[pool] for pool in pools}
        yield _gauges("pool_running", "Attempts running in each pool.", "pool", in_pools)
        yield _gauges("pool_limit", "The limit of each pool.", "pool", pools)
        if leading:
            phases = Tally(task.phase for task in tasks.values())
            yield _gauges("tasks", "Tasks in each phase.", "phase", {p: phases[p] for p in Phase})
            figures = [task.figures for task in tasks.values()]
            found = Tally(kind for each in figures for kind in each.problems)
            problems = {p.value: found[p] for p in ProblemType if p != ProblemType.OVERDUE}
            yield _gauges("tasks_with_problem", "Tasks with each problem.", "type", problems)
            behind = [WaitingReason.JOB_CONTROLLER]
            if self._settings.launcher == Launcher.JOB_CONTROLLER:
                behind.append(WaitingReason.LAUNCH_WINDOW)
            for name, text, values in (
                (
                    "tasks_waiting_for_job_controller",
                    "Tasks that the Job controller holds back.",
                    [f.waiting_reason in behind for f in figures],
                ),
                ("dead_letters", "Dead letters of all tasks.", [f.dead_letters for f in figures]),
                (
                    "tasks_awaiting_replay",
                    "Tasks with a dead letter that no problem draws attention to.",
                    [f.awaits_replay for f in figures],
                ),
                ("tasks_failing", "Tasks that are Failing.", [f.failing for f in figures]),
                (
                    "tasks_missing_expectations",
                    "Tasks that do not meet their spec.expect.",
                    [bool(f.expectation_missed) for f in figures],
                ),
                (
                    "tasks_slots_missed",
                    "Missed slots that the statuses of all tasks count.",
                    [f.missed for f in figures],
                ),
            ):
                yield _gauge(name, text, sum(values))


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"ontick_{name}", text, value)


def _gauges(name: str, text: str, label: str, values: dict[str, int]) -> Metric:
    gauge = GaugeMetricFamily(f"ontick_{name}", text, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge

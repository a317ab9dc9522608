"""The outcome of a chaos run."""

import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from devtools.chaos.crowds import Outcomes
from devtools.chaos.delays import TARGET_SECONDS, Effect, p99
from devtools.chaos.faults import Record
from devtools.chaos.followers import slots_of
from devtools.chaos.history import History
from devtools.chaos.invariants import Finding, Kind
from devtools.chaos.plan import Plan

_SIGTERM_TARGET = 1
_KILL_MARGIN = 2
_EXAMPLES = 5


@dataclass(frozen=True)
class Totals:
    slots: int
    run: int
    skipped: int
    missed: int
    requests: int
    jobs: int

    @classmethod
    def of(cls, history: History) -> "Totals":
        tasks = history.tasks.values()
        last = [(task, task.tallies[-1]) for task in tasks if task.tallies]
        return cls(
            slots=sum(task.slots_until(tally.cursor) for task, tally in last)
            + sum(len(slots_of(history, task)) for task in tasks),
            run=sum(not run.request for task in tasks for run in task.runs.values()),
            skipped=sum(tally.skipped for _, tally in last),
            missed=sum(tally.missed for _, tally in last),
            requests=sum(len(task.requests) for task in tasks),
            jobs=len(history.jobs),
        )


@dataclass(frozen=True, kw_only=True)
class Report:
    plan: Plan
    record: Record
    totals: Totals
    findings: Sequence[Finding]
    neighbours: Mapping[str, int]
    """How often each neighbour did what it is there for."""
    delays: Mapping[Effect, Sequence[float]]
    """In the quiet namespace, outside the outages."""
    breakdown: str | None
    """What ended the run early, or went wrong inside a replica."""
    crowds: Outcomes | None = None

    def failures(self) -> list[str]:
        plan, record = self.plan, self.record
        failures = [f"{n} {kind}" for kind, n in self._sizes().items() if not kind.is_documented]
        failures += self.crowds.failures() if self.crowds else []
        if self.breakdown:
            failures.append(self.breakdown)
        if self.totals.slots < plan.slots:
            failures.append(f"fewer than {plan.slots:,} slots")
        if record.injected.total() < plan.faults:
            failures.append(f"fewer than {plan.faults} faults")
        for signal, times, target in self._takeovers():
            if plan.timed and max(times, default=0) > target:
                failures.append(f"a takeover after {signal} took more than {target}s")
        failures += [f"no {what}" for what, count in self.neighbours.items() if not count]
        for effect, seconds in self.delays.items() if plan.timed else ():
            if not seconds:
                failures.append(f"no {effect} in the quiet namespace to judge")
            elif p99(seconds) > TARGET_SECONDS:
                failures.append(f"{effect} in the quiet namespace took more than {TARGET_SECONDS}s")
        return failures

    def lines(self) -> Iterator[str]:
        record, totals, sizes = self.record, self.totals, self._sizes()
        yield _row("faults injected", record.injected.total())
        for name, count in sorted(record.injected.items()):
            hit = record.requests_hit[name]
            yield _row(f"  {name}", count, f"{hit:,} requests hit" if hit else "")
        yield "neighbours"
        for what, count in self.neighbours.items():
            yield _row(f"  {what}", count)
        yield _row("slots", totals.slots)
        yield _row("  run", totals.run)
        yield _row("  counted as skipped", totals.skipped)
        yield _row("  counted as missed", totals.missed)
        yield _row("requests", totals.requests)
        yield _row("Jobs", totals.jobs)
        for kind in Kind:
            yield _row(kind, sizes[kind], "a documented window" if kind.is_documented else "")
            yield from [f"  {found.what}" for found in self.findings if found.kind == kind][
                :_EXAMPLES
            ]
        for signal, times, target in self._takeovers():
            if times:
                spread = f"median {statistics.median(times):.2f}s, longest {max(times):.2f}s"
                yield _row(f"takeovers after {signal}", len(times), f"{spread}, target {target}s")
        for signal, crowd in self.crowds.by_signal() if self.crowds else ():
            counts = (
                f"{crowd.cut_off} had no pod yet, {crowd.failed} failed, {crowd.doubled} doubled"
            )
            yield _row(f"runs of a crowd under {signal}", crowd.size, counts)
        yield "in the quiet namespace, outside the faults and the recovery from them"
        for effect, seconds in self.delays.items():
            yield _row(f"  {effect}", len(seconds), _spread(seconds) if seconds else "")
        failures = self.failures()
        yield f"FAILED: {'; '.join(failures)}" if failures else "PASSED"

    def _sizes(self) -> Counter[Kind]:
        sizes = Counter[Kind]()
        for finding in self.findings:
            sizes[finding.kind] += finding.size
        return sizes

    def _takeovers(self) -> list[tuple[str, list[float], int]]:
        return [
            ("SIGTERM", self.record.after_sigterm, _SIGTERM_TARGET),
            ("kill -9", self.record.after_kill, self.plan.lease_seconds + _KILL_MARGIN),
        ]


def _spread(seconds: Sequence[float]) -> str:
    median = statistics.median(seconds)
    return f"median {median:.2f}s, p99 {p99(seconds):.2f}s, target {TARGET_SECONDS}s"


def _row(label: str, count: int, remark: str = "") -> str:
    return f"{label:<36}{count:>7,}  {remark}".rstrip()

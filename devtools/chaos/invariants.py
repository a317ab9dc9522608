"""The guarantees, each as a check of a history that is complete."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

from devtools.chaos import followers
from devtools.chaos.delays import Outage
from devtools.chaos.history import AttemptKey, History, Pod, Task


class Kind(StrEnum):
    LOST = "lost"
    DOUBLED = "doubled"
    OVERLAP = "overlapping runs"
    FORBIDDEN_CLAIM = "claims after a suspend or cancel"
    REQUEST = "requests not carried out once"
    UNFINISHED = "runs that never ended"
    POOL = "pools over their limit"
    MUTEX = "two holders of a mutex"
    EARLY = "pods released early"
    GATED = "pods left gated"
    WINDOW = "late writes of a frozen leader"
    UNSEEN = "Jobs deleted unseen in an outage"

    @property
    def is_documented(self) -> bool:
        """Whether the guarantees list it as an exception, so that it is no violation."""
        return self in (Kind.WINDOW, Kind.UNSEEN)


class Finding(NamedTuple):
    kind: Kind
    what: str
    size: int = 1


@dataclass(frozen=True, kw_only=True)
class Circumstances:
    until: float
    """Every slot up to this time must have been dealt with."""
    pools: Mapping[str, int]
    frozen: Collection[str]
    """The identities of the leaders that were frozen."""
    outages: Sequence[Outage]


def judge(history: History, circumstances: Circumstances) -> list[Finding]:
    late_jobs = _late_jobs(history, circumstances.frozen)
    late_claims = _late_claims(history, circumstances.frozen)
    unseen = _unseen_jobs(history, circumstances.outages)
    late_pods = _late_pods(history, circumstances.frozen)
    excused = late_jobs | late_pods | unseen
    pods = [pod for pod in history.pods.values() if pod.job_uid not in excused]
    findings = [
        *(Finding(Kind.WINDOW, f"a Job for {history.jobs[uid].attempt}") for uid in late_jobs),
        *(Finding(Kind.WINDOW, f"a pod for {history.jobs[uid].attempt}") for uid in late_pods),
        *(Finding(Kind.WINDOW, f"the claim of {attempt}") for attempt in late_claims),
        *(Finding(Kind.UNSEEN, f"the Job of {history.jobs[uid].attempt}") for uid in unseen),
        *_one_job_for_each_attempt(history, excused),
        *_one_pod_for_each_direct_job(history),
        *_work_is_done_once(history, pods),
        *_no_overlap(history, pods),
        *_no_forbidden_claim(history),
        *_limits_hold(history, pods, circumstances.pools, late_claims),
        *_no_pod_is_early(history, pods),
        *_every_pod_ends(history),
        *_pods_get_their_values(history),
    ]
    for name, task in history.tasks.items():
        if task.follows:
            findings += _every_advance_counts_once(name, task, history)
        else:
            findings += _every_slot_counts_once(name, task, circumstances.until)
        findings += _requests_are_carried_out_once(name, task)
        findings += [Finding(Kind.UNFINISHED, f"run {run} of {name}") for run in task.active]
    return findings


def _late_jobs(history: History, frozen: Collection[str]) -> set[str]:
    """Jobs that a frozen leader sent before it stopped, and that arrived in another's term."""
    starts = [term.version for term in history.terms]
    return {
        uid
        for uid, job in history.jobs.items()
        if job.creator in frozen
        and history.terms[bisect_right(starts, job.version) - 1].holder != job.creator
    }


def _late_pods(history: History, frozen: Collection[str]) -> set[str]:
    """The direct Jobs of a frozen leader whose pod arrived after their attempt had ended."""
    return {
        pod.job_uid
        for pod in history.pods.values()
        if (job := history.jobs.get(pod.job_uid))
        and job.direct
        and job.creator in frozen
        and (attempt := history.attempts.get(pod.attempt))
        and attempt.span.end < pod.version
    }


def _late_claims(history: History, frozen: Collection[str]) -> set[AttemptKey]:
    """Claims that were decided in a frozen leader's term, and written in the next."""
    return {
        key
        for before, term in zip(history.terms, history.terms[1:], strict=False)
        if before.holder in frozen
        for key, attempt in history.attempts.items()
        if before.acquired < attempt.decided < term.acquired
        and attempt.claimed_after >= term.version
    }


def _unseen_jobs(history: History, outages: Sequence[Outage]) -> set[str]:
    """Jobs that a janitor deleted during an outage, and whose result no status has."""
    return {
        uid
        for uid, job in history.jobs.items()
        if job.has_ttl
        and job.deleted is not None
        and any(start <= job.deleted <= end for start, end in outages)
        and (attempt := history.attempts.get(job.attempt))
        and (attempt.job_uid != uid or attempt.reason == "JobDeleted")
    }


def _every_slot_counts_once(name: str, task: Task, until: float) -> Iterator[Finding]:
    """The books must balance in every status, so that two errors cannot cancel out."""
    runs = Counter(run.slot for run in task.runs.values() if not run.request)
    for slot, count in runs.items():
        if count > 1:
            yield Finding(Kind.DOUBLED, f"{name} has {count} runs for {_time(slot)}", count - 1)
        if slot not in task.slots(task.cursor):
            yield Finding(Kind.DOUBLED, f"{name} ran for {_time(slot)}, which was no open slot")

    slots, before = sorted(runs), 0
    for tally in task.tallies:
        accounted = bisect_right(slots, tally.cursor) + tally.skipped + tally.missed
        short = task.slots_until(tally.cursor) - accounted
        if short != before:
            kind = Kind.LOST if short > before else Kind.DOUBLED
            what = f"the runs and counts of {name} do not add up at {_time(tally.cursor)}"
            yield Finding(kind, what, abs(short - before))
        before = short
    if backlog := task.backlog(until):
        yield Finding(Kind.LOST, f"{name} dealt with no slot after {_time(task.cursor)}", backlog)


def _every_advance_counts_once(name: str, task: Task, history: History) -> Iterator[Finding]:
    if wrong := followers.wrong_runs(history, task):
        yield Finding(Kind.DOUBLED, f"{name} ran without a new success of {task.follows}", wrong)
    if short := followers.unaccounted(history, task) + wrong:
        what = f"the runs and counts of {name} do not add up to the successes of {task.follows}"
        yield Finding(Kind.LOST if short > 0 else Kind.DOUBLED, what, abs(short))


def _one_job_for_each_attempt(history: History, excused: Collection[str]) -> Iterator[Finding]:
    jobs = Counter(job.attempt for uid, job in history.jobs.items() if uid not in excused)
    for attempt, count in jobs.items():
        if count > 1:
            yield Finding(Kind.DOUBLED, f"{attempt} had {count} Jobs", count - 1)


def _one_pod_for_each_direct_job(history: History) -> Iterator[Finding]:
    pods = Counter(pod.job_uid for pod in history.pods.values())
    for uid, job in history.jobs.items():
        if job.direct and pods[uid] > 1:
            yield Finding(Kind.DOUBLED, f"{job.attempt} had {pods[uid]} pods", pods[uid] - 1)


def _work_is_done_once(history: History, pods: Collection[Pod]) -> Iterator[Finding]:
    """What the pods did, whatever the status says."""
    attempts = defaultdict[str, set[AttemptKey]](set)
    for pod in pods:
        if pod.succeeded and not _was_lost(history, pod):
            attempts[pod.key].add(pod.attempt)
        if pod.succeeded and _reason(history, pod) == "JobDeleted":
            yield Finding(Kind.LOST, f"the success of {pod.attempt}, whose Job was deleted")
    for key, successes in attempts.items():
        if len(successes) > 1:
            what = f"{len(successes)} attempts succeeded for {key}"
            yield Finding(Kind.DOUBLED, what, len(successes) - 1)

    done = {pod.attempt[:2] for pod in history.pods.values() if pod.succeeded}
    for name, task in history.tasks.items():
        for number, run in task.runs.items():
            if run.state == "Succeeded" and (name, number) not in done:
                yield Finding(Kind.LOST, f"run {number} of {name} succeeded, but no pod of it did")


def _no_overlap(history: History, pods: Collection[Pod]) -> Iterator[Finding]:
    last: dict[str, Pod] = {}
    for pod in sorted((pod for pod in pods if pod.span.started), key=lambda pod: pod.span.start):
        name = pod.attempt.task
        if not history.tasks[name].exclusive:
            continue
        other = last.get(name)
        if other and other.attempt != pod.attempt and pod.span.start < other.span.end:
            yield Finding(Kind.OVERLAP, f"{pod.attempt} started during {other.attempt}")
        if not _was_lost(history, pod) and (not other or pod.span.end > other.span.end):
            last[name] = pod


def _no_forbidden_claim(history: History) -> Iterator[Finding]:
    for key, attempt in history.attempts.items():
        if attempt.despite:
            yield Finding(Kind.FORBIDDEN_CLAIM, f"{key} was claimed despite {attempt.despite}")


def _requests_are_carried_out_once(name: str, task: Task) -> Iterator[Finding]:
    runs = Counter(run.request for run in task.runs.values())
    for token, answer in task.requests.items():
        starts_a_run = answer == "Accepted" and task.values[token].startswith("run")
        if answer is None or runs[token] != int(starts_a_run):
            what = f"request {token} of {name} is {answer or 'unanswered'}, with {runs[token]} runs"
            yield Finding(Kind.REQUEST, what)
    accepted = (task.values[token] for token, said in task.requests.items() if said == "Accepted")
    if len(task.skipped_on_request) > Counter(accepted)["skip"]:
        yield Finding(Kind.REQUEST, f"{name} skipped more slots than it was asked to")


def _pods_get_their_values(history: History) -> Iterator[Finding]:
    for pod in history.pods.values():
        task = history.tasks[pod.attempt.task]
        run = task.runs.get(pod.attempt.run)
        asked = task.values.get(run.request or "", "") if run else ""
        if pod.part != asked.partition("PART=")[2]:
            yield Finding(Kind.REQUEST, f"the pod of {pod.attempt} had PART={pod.part}")


def _limits_hold(
    history: History,
    pods: Collection[Pod],
    pools: Mapping[str, int],
    late: Collection[AttemptKey],
) -> Iterator[Finding]:
    """An attempt holds its place from its claim until both it and its pods have ended."""
    ends = {key: attempt.span.end for key, attempt in history.attempts.items() if key not in late}
    for pod in pods:
        if pod.attempt in ends and not _was_lost(history, pod):
            ends[pod.attempt] = max(ends[pod.attempt], pod.span.end)
    members = defaultdict[tuple[Kind, str, int], list[AttemptKey]](list)
    for key in ends:
        task = history.tasks[key.task]
        if task.pool:
            members[Kind.POOL, f"pool {task.pool}", pools[task.pool]].append(key)
        if task.mutex:
            members[Kind.MUTEX, f"mutex {task.namespace}/{task.mutex}", 1].append(key)
    for (kind, name, limit), keys in members.items():
        running: list[float] = []
        for start, key in sorted((history.attempts[key].span.start, key) for key in keys):
            running = [end for end in (*running, ends[key]) if end > start]
            if len(running) > limit:
                yield Finding(kind, f"{key} made {len(running)} in {name}, which takes {limit}")


def _no_pod_is_early(history: History, pods: Collection[Pod]) -> Iterator[Finding]:
    for pod in pods:
        claim = history.attempts.get(pod.attempt)
        if pod.released < pod.slot:
            early = pod.slot - pod.released
            yield Finding(Kind.EARLY, f"the pod of {pod.attempt} was free {early:.2f}s too soon")
        elif pod.span.started and (not claim or pod.span.start <= claim.claimed_after):
            yield Finding(Kind.EARLY, f"the pod of {pod.attempt} was free before its claim")


def _every_pod_ends(history: History) -> Iterator[Finding]:
    for pod in history.pods.values():
        claim = history.attempts.get(pod.attempt)
        timed_out = claim is not None and claim.reason == "NeverStarted"
        if not pod.span.started and (timed_out or not pod.span.ended):
            yield Finding(Kind.GATED, f"the pod of {pod.attempt}")
        elif not pod.span.ended:
            yield Finding(Kind.UNFINISHED, f"the pod of {pod.attempt}")


def _was_lost(history: History, pod: Pod) -> bool:
    return _reason(history, pod) == "Lost"


def _reason(history: History, pod: Pod) -> str | None:
    return history.attempts[pod.attempt].reason if pod.attempt in history.attempts else None


def _time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%H:%M:%S}"

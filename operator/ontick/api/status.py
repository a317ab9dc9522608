"""What the operator records. The status is the ledger: all else can be rebuilt from it."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from ontick.api import limits
from ontick.api.advances import Advances, UpstreamStatus
from ontick.api.handover import Following, Handover
from ontick.api.inheritance import Inherited
from ontick.api.model import OpenModel
from ontick.api.names import ABOUT_ANNOTATIONS, Launcher
from ontick.api.reasons import (
    AttemptReason,
    ConditionType,
    LossReason,
    Phase,
    ProblemType,
    RefusalReason,
    RequestState,
    RunOrigin,
    RunReason,
    RunState,
    SkipReason,
    WaitingReason,
)
from ontick.api.scalars import Instant

UNSEEN = -1

Name = Annotated[str, Field(max_length=63)]
Message = Annotated[str, Field(max_length=limits.MAX_MESSAGE)]
TriggerText = Annotated[str, Field(max_length=256_000)]
Values = Annotated[
    dict[str, Annotated[str, Field(max_length=limits.MAX_PARAMETER_VALUE)]],
    Field(max_length=limits.MAX_PARAMETERS),
]


class Requested(OpenModel):
    requested_by: str | None = Field(
        default=None, max_length=limits.MAX_REQUESTER, description="Who asked for it."
    )
    note: str | None = Field(
        default=None, max_length=limits.MAX_NOTE, description="Why they asked for it."
    )


class Attempt(OpenModel):
    number: int = Field(description="Counts from 1 within the run, and on through a replay.")
    job: Name = Field(description="The name of the attempt's Job.")
    job_uid: Name | None = Field(
        default=None, alias="jobUID", description="The Job's UID, once it has been seen."
    )
    image: str | None = Field(
        default=None,
        max_length=limits.MAX_IMAGE,
        description="The image of the Job's main container, or else of its first.",
    )
    pool: Name | None = Field(default=None, description="The pool that the attempt counts in.")
    mutex: Name | None = Field(
        default=None, description="The mutex that the attempt holds from its start to its end."
    )
    reason: AttemptReason | None = Field(
        default=None, description="How the attempt ended, or is ending while endTime is unset."
    )
    exit_code: int | None = Field(default=None, description="The container's exit code.")
    message: Message | None = Field(
        default=None, description="The container's termination message, or what else ended it."
    )
    start_time: Instant | None = Field(
        default=None, description="When the attempt was claimed. Unset while it is staged."
    )
    running_since: Instant | None = Field(
        default=None, description="When its container first started. Set only after a restart."
    )
    stop_time: Instant | None = Field(
        default=None, description="When the operator decided to stop its pods."
    )
    end_time: Instant | None = Field(default=None, description="When the attempt ended.")


class Run(Requested):
    id: int = Field(description="Counts 1, 2, 3 and is never reused.")
    scheduled_time: Instant = Field(
        description="The slot, without jitter. For a run request, when it was accepted; for "
        "run-at, the time that was asked for."
    )
    state: RunState = Field(description="The run's state.")
    origin: RunOrigin = Field(default=RunOrigin.SCHEDULE, description="What started the run.")
    request: Name | None = Field(
        default=None,
        description="The token of the run request that it answers, or the name of a Job that was "
        "made by hand.",
    )
    parameters: Values | None = Field(
        default=None, description="The values that it was given in place of the defaults."
    )
    reason: RunReason | None = Field(default=None, description="Why it failed or was cancelled.")
    cancelled_by: str | None = Field(
        default=None, max_length=limits.MAX_REQUESTER, description="Who cancelled it, if known."
    )
    failures: int | None = Field(
        default=None, description="Attempts counted against retry.maxAttempts."
    )
    requeues: int | None = Field(
        default=None, description="Attempts counted against retry.maxRequeues."
    )
    start_time: Instant | None = Field(
        default=None, description="When its first attempt, or that of its replay, was claimed."
    )
    end_time: Instant | None = Field(default=None, description="When the run ended.")
    next_attempt_time: Instant | None = Field(
        default=None, description="When its next attempt is due."
    )
    attempts: list[Attempt] = Field(
        default_factory=list,
        max_length=limits.MAX_ATTEMPTS_LISTED_PER_RUN,
        description="Its most recent attempts, oldest first.",
    )

    @property
    def partial(self) -> bool:
        """Whether it has values other than the defaults, and so does only part of the work."""
        return bool(self.parameters)

    @property
    def result(self) -> str | None:
        """The termination message of the attempt that succeeded."""
        succeeded = self.state == RunState.SUCCEEDED and self.attempts
        return self.attempts[-1].message if succeeded else None

    @property
    def open_attempt(self) -> Attempt | None:
        """The attempt that has not ended, if there is one."""
        return self.attempts[-1] if self.attempts and not self.attempts[-1].end_time else None


class Skipped(OpenModel):
    scheduled_time: Instant = Field(description="The newest slot that got no run.")
    reason: SkipReason = Field(description="Why it got none.")
    count: int = Field(description="How many slots in a row got none for that reason.")
    message: Message | None = Field(
        default=None, description="The reason in words, with how late the slot was."
    )
    dismissed: bool | None = Field(
        default=None, description="True once a dismiss request has accepted the loss."
    )


class Pause(Requested):
    name: str | None = Field(
        default=None,
        max_length=limits.MAX_REQUESTER,
        description="The name that the request gave it, or else who asked.",
    )
    until: Instant = Field(description="When it ends.")


class LostRuns(OpenModel):
    reason: LossReason = Field(
        description="Missed: the slots got no run. Dropped: their runs failed, and deadLetterLimit "
        "dropped them. RequestDropped: the same, for a run request or a run with other values."
    )
    first: Instant = Field(description="The first slot.")
    last: Instant = Field(description="The last slot.")
    count: int = Field(description="How many slots there are, from the first to the last.")
    time: Instant = Field(description="When the newest of them failed or was missed.")


class Freeze(OpenModel):
    policy: str = Field(max_length=253, description="The SchedulePolicy that plans it.")
    from_: Instant = Field(alias="from", description="When it begins.")
    until: Instant = Field(description="When it ends.")
    reason: str | None = Field(default=None, max_length=limits.MAX_NOTE, description="Why.")
    started: bool | None = Field(default=None, description="True once it has held this task.")

    def covers(self, time: datetime) -> bool:
        return self.from_ <= time < self.until


class PendingSkip(Requested):
    since: Instant = Field(description="When the request was accepted.")


class Counts(OpenModel):
    succeeded: int = Field(default=0, description="Runs that succeeded.")
    failed: int = Field(default=0, description="Times that a run went to the dead letters.")
    cancelled: int = Field(default=0, description="Runs that were cancelled or replaced.")
    skipped: int = Field(default=0, description="Slots skipped by Skip, a suspension or a request.")
    missed: int = Field(default=0, description="Slots that got no run for any other reason.")
    dropped_dead_letters: int | None = Field(
        default=None, description="Dead letters dropped to keep within deadLetterLimit."
    )


class Answer(Requested):
    token: Name = Field(description="The annotation's name after request.ontick.dev/.")
    value: str = Field(max_length=limits.MAX_REQUEST_VALUE, description="What was asked.")
    state: RequestState = Field(description="Whether it was accepted or refused.")
    reason: RefusalReason | None = Field(default=None, description="Why it was refused.")
    ignored_value: str | None = Field(
        default=None,
        max_length=limits.MAX_REQUEST_VALUE,
        description="The value that the annotation has now, if it changed after the answer. It is "
        "ignored, because each token is answered only once.",
    )
    message: Message = Field(description="What happens next, or why it was refused.")
    run: int | None = Field(default=None, description="The id of the run that it concerns.")


class Backfill(Requested):
    token: Name = Field(description="The token of the request.")
    next: Instant = Field(description="Slots from this time on are still to run.")
    to: Instant = Field(description="The end of the range, inclusive.")
    parameters: Values | None = Field(
        default=None, description="The values that its runs get in place of the defaults."
    )
    trigger: TriggerText | None = Field(
        default=None, description="The trigger that it was accepted under, if that differs now."
    )


class TimeRange(OpenModel):
    start: Instant = Field(description="Its first instant.")
    end: Instant = Field(description="The first instant after it.")


class Condition(OpenModel):
    type: ConditionType = Field(description="What the condition is about.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether it holds.")
    reason: Name = Field(description="The cause, as one word for programs.")
    message: Message = Field(description="The cause, for people.")
    last_transition_time: Instant = Field(description="When its status last changed.")
    observed_generation: int = Field(description="The generation that it describes.")


class Problem(OpenModel):
    type: ProblemType = Field(description="What is wrong. Overdue is never in a status.")
    reason: Name = Field(description="The cause, as one word for programs.")
    since: Instant = Field(description="When it began. This stays the same until it ends.")
    run: int | None = Field(default=None, description="The id of the run that it concerns.")
    message: Message = Field(description="The cause, for people. It holds no text from a log.")


class TaskStatus(OpenModel):
    observed_generation: int = Field(
        default=UNSEEN,
        description="The generation that the operator last saw; -1 until it has seen the task.",
    )
    phase: Phase | None = Field(default=None, description="What the task is doing, in one word.")
    message: Message | None = Field(
        default=None, description="What the task waits for, or what is wrong."
    )
    problems: list[Problem] | None = Field(
        default=None,
        max_length=len(ProblemType),
        description="What is wrong with the task, the most urgent first. At most one of each "
        "type. Absent when all is well.",
    )
    waiting_reason: WaitingReason | None = Field(
        default=None,
        description="What the task waits for, as one word for programs. Unset while it runs "
        "normally or waits only for its next slot.",
    )
    waiting_run: int | None = Field(
        default=None, description="The id of the run that waitingReason is about, if there is one."
    )
    mutex_waiting_since: Instant | None = Field(
        default=None, description="When the task joined the line for its mutex, while it is in it."
    )
    waiting_requests: int | None = Field(
        default=None, description="How many requests wait for an answer, as the status is full."
    )
    schedule: Message | None = Field(default=None, description="The trigger, on one line.")
    inherited: list[Inherited] | None = Field(
        default=None,
        max_length=limits.MAX_INHERITED,
        description="Each value that the task works by and that is not in its own spec.",
    )
    next_run_time: Instant | None = Field(
        default=None,
        description="When the next slot is due, jitter included. In the past while it waits.",
    )
    pauses: list[Pause] | None = Field(
        default=None,
        max_length=limits.MAX_PAUSES,
        description="The pauses that requests asked for. No scheduled run starts while any holds.",
    )
    suspended_until: Instant | None = Field(default=None, description="When the last pause ends.")
    suspension: Requested | None = Field(
        default=None, description="Who asked for the pause that ends last, and why."
    )
    spec_suspension: Requested | None = Field(
        default=None,
        description="Present while spec.suspend or spec.cancel is set: who did that, if known.",
    )
    freezes: list[Freeze] | None = Field(
        default=None,
        max_length=limits.MAX_FREEZES,
        description="The freezes that hold or are to come, the next first. One that has ended "
        "stays while a slot that it held has yet to start.",
    )
    skip: PendingSkip | None = Field(
        default=None, description="Present while a request to skip the next slot is pending."
    )
    last_run_time: Instant | None = Field(default=None, description="When a run last started.")
    last_schedule_time: Instant | None = Field(
        default=None, description="The newest slot that was run, skipped or missed."
    )
    last_successful_time: Instant | None = Field(
        default=None, description="When a run last succeeded that had the default parameters."
    )
    last_successful_slot: Instant | None = Field(
        default=None, description="The newest slot whose run succeeded."
    )
    last_result: RunState | None = Field(
        default=None, description="The result of the last run that ended."
    )
    last_run_seconds: float | None = Field(
        default=None, description="How long the last ended run took, retries included."
    )
    consecutive_failures: int | None = Field(
        default=None,
        description="How many runs have failed since one succeeded or the last dead letter was "
        "dismissed. Runs with other parameters do not count.",
    )
    last_skipped: Skipped | None = Field(
        default=None, description="The last slot that was skipped or missed."
    )
    counts: Counts = Field(default_factory=Counts, description="Totals since creation.")
    active: list[Run] = Field(
        default_factory=list,
        max_length=limits.MAX_CONCURRENT + limits.MAX_WAITING_RUNS + limits.MAX_DELAYED_RUNS + 1,
        description="Runs that have not ended, staged and delayed ones included.",
    )
    history: list[Run] = Field(
        default_factory=list,
        max_length=limits.MAX_KEPT_RUNS,
        description="Succeeded and cancelled runs, newest first.",
    )
    dead_letters: list[Run] = Field(
        default_factory=list,
        max_length=limits.MAX_KEPT_RUNS,
        description="Failed runs, newest first.",
    )
    dead_letter_count: int | None = Field(
        default=None, description="How many dead letters there are."
    )
    finished_time: Instant | None = Field(
        default=None,
        description="With ttlAfterFinished: since when the task has nothing left to do.",
    )
    lost_runs: list[LostRuns] | None = Field(
        default=None,
        max_length=limits.MAX_LOST_RANGES,
        description="The newest ranges of slots that were missed, or whose dead letters were "
        "dropped, oldest first. A backfill takes its slots out.",
    )
    requests: list[Answer] = Field(
        default_factory=list,
        max_length=limits.MAX_REQUESTS,
        description="The answer to each request annotation, for as long as it exists.",
    )
    backfills: list[Backfill] = Field(
        default_factory=list,
        max_length=limits.MAX_BACKFILLS,
        description="Accepted backfills that have slots left.",
    )
    conditions: list[Condition] = Field(
        default_factory=list,
        max_length=len(ConditionType),
        description="Ready (valid and being scheduled), Stalled (only while the spec cannot work), "
        "LastRunSucceeded and MeetsExpectations (only with spec.expect).",
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )

    next_update_time: Instant | None = Field(
        default=None,
        description="The operator changes this status by then. Set while the task has work under "
        "way or waiting. If it passes, no operator is at work.",
    )
    cron_job_annotations: dict[str, Message] | None = Field(
        default=None,
        max_length=len(ABOUT_ANNOTATIONS),
        description="The owner, runbook and description of the CronJob that the task follows.",
    )
    last_run_id: int | None = Field(
        default=None, alias="lastRunID", description="The highest run id given out."
    )
    last_scheduled_run_end_time: Instant | None = Field(
        default=None, description="When a scheduled run last ended; afterEachRun counts from it."
    )
    advances: Advances | None = Field(
        default=None,
        description="How lastSuccessfulSlot has moved, for tasks that follow this one.",
    )
    upstream: UpstreamStatus | None = Field(
        default=None, description="With afterTask: how far this task has followed the other."
    )
    scheduled_since: Instant | None = Field(
        default=None,
        description="When the operator saw the schedule change or resume. No earlier slot runs.",
    )
    not_owed: list[TimeRange] | None = Field(
        default=None,
        max_length=limits.MAX_UNOWED_RANGES,
        description="Past ranges of time in which an edit of the schedule added slots. Those slots "
        "do not run. Set only while older slots still wait to run.",
    )
    success_clock_start: Instant | None = Field(
        default=None,
        description="What expect.successWithin counts from, if a suspension makes that differ "
        "from lastSuccessfulTime.",
    )
    success_clock_stopped_at: Instant | None = Field(
        default=None, description="When a suspension stopped the clock of expect.successWithin."
    )
    observed_trigger: TriggerText | None = Field(
        default=None,
        description="The trigger that the operator last saw, by which it notices a change.",
    )
    observed_suspend: bool | None = Field(
        default=None, description="True while the operator knows of a suspension."
    )
    suspension_ended_at: Instant | None = Field(
        default=None,
        description="When a suspension ended whose slots cannot be counted yet, as during a stall.",
    )
    checked_generation: int | None = Field(
        default=None, description="The generation whose Job last had its dry run."
    )
    launcher: Launcher | None = Field(
        default=None,
        description="Under --launcher direct: who creates this task's pods, as the dry run found.",
    )
    interim_ttl: int | None = Field(
        default=None,
        alias="interimTTL",
        description="The ttlSecondsAfterFinished of a Job until its outcome is recorded. Set only "
        "if a policy requires one.",
    )
    following: Following | None = Field(
        default=None, description="With cronJobRef: how far the task has followed the CronJob."
    )
    cron_job: Handover | None = Field(
        default=None, description="In mode Exclusive: the hand-over of slots from the CronJob."
    )
    inherited_requests: bool | None = Field(
        default=None,
        description="True while requests that the task was created with remain to be refused.",
    )
    staged_for: Name | None = Field(
        default=None, description="A fingerprint of the slot and spec last staged."
    )

    def runs(self) -> Iterator[Run]:
        """Every run that is listed: active ones, dead letters, then the history."""
        yield from self.active
        yield from self.dead_letters
        yield from self.history

    @property
    def cron_job_left_off(self) -> datetime | None:
        """The last slot that was the followed CronJob's, or else its creation."""
        taken_over = self.cron_job.taken_over_after if self.cron_job else None
        return taken_over or (self.following.counts_from if self.following else None)

    def all_pauses(self) -> list[Pause]:
        """`pauses`, or the one pause that version 0.2 stored as `suspendedUntil`."""
        if self.pauses or not self.suspended_until:
            return self.pauses or []
        by, until = self.suspension or Requested(), self.suspended_until
        return [
            Pause(name=by.requested_by, until=until, requested_by=by.requested_by, note=by.note)
        ]

    def problem(self, kind: ProblemType) -> Problem | None:
        return next((found for found in self.problems or () if found.type == kind), None)

    def condition(self, kind: ConditionType) -> Condition | None:
        return next((found for found in self.conditions if found.type == kind), None)

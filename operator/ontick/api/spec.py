"""What a user declares."""

from datetime import timedelta
from enum import StrEnum
from functools import cache
from typing import Annotated, Any

from pydantic import Field
from pydantic.alias_generators import to_snake

from ontick.api.inheritance import Inheriting, inheritable
from ontick.api.limits import MAX_CONCURRENT, MAX_KEPT_RUNS, MAX_PARAMETER_VALUE, MAX_PARAMETERS
from ontick.api.model import Json, Model, Rule, RuledModel
from ontick.api.scalars import Duration, PositiveDuration, TimeText


class TriggerKind(StrEnum):
    """Each value is the name of a field of the trigger."""

    CRON = "cron"
    EVERY = "every"
    AFTER_EACH_RUN = "afterEachRun"
    AT = "at"
    ONCE_AFTER = "onceAfter"
    AFTER_TASK = "afterTask"

    def value_in(self, trigger: "Trigger") -> Any:
        return getattr(trigger, _KIND_ATTRIBUTES[self])


_KIND_ATTRIBUTES = {kind: kind.name.lower() for kind in TriggerKind}
TRIGGER_KINDS = tuple(map(str, TriggerKind))
_NOT_CRON = TRIGGER_KINDS[1:]
IMAGE_COMPANIONS = (
    "command",
    "args",
    "env",
    "envFrom",
    "resources",
    "securityContext",
    "terminationMessagePolicy",
    "serviceAccountName",
    "imagePullSecrets",
)
NAME_PATTERN = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
_DOTTED_NAME_PATTERN = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"
_WORKLOADS = ("image", "jobTemplate", "cronJobRef")
_ONE_KIND = (
    f"set exactly one of {', '.join(TRIGGER_KINDS[:-1])} and {TRIGGER_KINDS[-1]}, "
    "or leave out trigger for a task that runs only on request"
)


def _given(model: Model, fields: tuple[str, ...]) -> int:
    """How many of the camelCase `fields` are set."""
    return sum(getattr(model, name) is not None for name in _attributes(fields))


@cache
def _attributes(fields: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(to_snake, fields))


class Backoff(StrEnum):
    EXPONENTIAL = "Exponential"
    FIXED = "Fixed"


class OnFailure(StrEnum):
    CONTINUE = "Continue"
    HOLD = "Hold"


class OnExpiry(StrEnum):
    REQUEUE = "Requeue"
    WAIT = "Wait"


class ConcurrencyPolicy(StrEnum):
    FORBID = "Forbid"
    SKIP = "Skip"
    REPLACE = "Replace"
    ALLOW = "Allow"


class CatchUp(StrEnum):
    LATEST = "Latest"
    ALL = "All"


class OnExcept(StrEnum):
    SKIP = "Skip"
    PREVIOUS_WEEKDAY = "PreviousWeekday"
    NEXT_WEEKDAY = "NextWeekday"


class TerminationMessagePolicy(StrEnum):
    FILE = "File"
    FALLBACK_TO_LOGS_ON_ERROR = "FallbackToLogsOnError"


class FollowMode(StrEnum):
    """Who runs the slots of a followed CronJob."""

    WATCH = "Watch"
    SHARE = "Share"
    EXCLUSIVE = "Exclusive"


class KeepFailedJobs(StrEnum):
    ALL = "All"
    LAST = "Last"


class Trigger(Inheriting, RuledModel):
    cron: str | None = Field(
        default=None,
        min_length=1,
        max_length=2048,
        description="A cron expression as in a CronJob, such as 30 2 * * *. For several, write one "
        "on each line. It also accepts 7 for Sunday, L, LW and #.",
    )
    every: PositiveDuration | None = Field(
        default=None,
        description="Run at a fixed rate, such as 15m. The slots count from notBefore. Without "
        "that, they count from creation plus initialDelay if that is set, or else from the Unix "
        "epoch.",
    )
    after_each_run: PositiveDuration | None = Field(
        default=None,
        description="Run this long after the last scheduled run ended, whatever its result.",
    )
    at: TimeText | None = Field(
        default=None,
        description="Run once, at this time. It may be up to 10 seconds before the task's "
        "creation. Set a new time to run a finished task again.",
    )
    once_after: Duration | None = Field(
        default=None, description="Run once, this long after the task's creation."
    )
    after_task: str | None = Field(
        default=None,
        max_length=253,
        pattern=_DOTTED_NAME_PATTERN,
        description="Run after this other task in the same namespace succeeds. Each time its "
        "lastSuccessfulSlot moves forward, this task runs for that same slot.",
    )
    initial_delay: Duration | None = Field(
        default=None,
        description="With every or afterEachRun: the first slot is this long after creation.",
    )
    time_zone: str = Field(
        default="UTC",
        max_length=64,
        description="The IANA time zone, such as Europe/Berlin. It applies to cron, except and "
        "times without an offset.",
    )
    not_before: TimeText | None = Field(default=None, description="No slot before this time.")
    not_after: TimeText | None = Field(
        default=None, description="No slot after this time. A date means the end of that day."
    )
    except_: list[Annotated[str, Field(max_length=100)]] | None = Field(
        default=None,
        alias="except",
        max_length=366,
        description="Times when the task does not run. Each entry is a day (2027-12-25), a range "
        "of days (2027-12-30/2028-01-02), a range of times whose end is not included "
        "(2027-06-05T01:00/2027-06-05T03:00), or a cron expression.",
    )
    on_except: OnExcept | None = Field(
        default=None,
        description="What happens to a cron slot that falls in except. Skip, the default, drops "
        "it. PreviousWeekday and NextWeekday move it to the same time on the nearest day, Monday "
        "to Friday, that is not in except.",
    )
    week_interval: int | None = Field(
        default=None,
        ge=1,
        le=520,
        description="Run only in every nth week: 2 means every second week. Weeks run from Monday "
        "to Sunday, and count from the week of notBefore.",
    )
    jitter: Duration = inheritable(
        default=timedelta(0),
        description="Delay each start by less than this, to spread the load. The delay comes from "
        "the task's namespace and name, so it is the same for every run.",
    )

    @property
    def kind(self) -> TriggerKind | None:
        for kind, attribute in _KIND_ATTRIBUTES.items():
            if getattr(self, attribute) is not None:
                return kind
        return None

    @property
    def has_kind(self) -> bool:
        """False if it only adds to the schedule of the CronJob that the task follows."""
        return self.kind is not None

    rules = (
        Rule(
            f"[{', '.join(f'has(self.{kind})' for kind in TRIGGER_KINDS)}]"
            ".filter(x, x).size() <= 1",
            lambda trigger: _given(trigger, TRIGGER_KINDS) <= 1,
            _ONE_KIND,
        ),
        Rule(
            "!has(self.initialDelay) || has(self.every) || has(self.afterEachRun)",
            lambda t: t.initial_delay is None or t.every or t.after_each_run,
            "initialDelay goes with every or afterEachRun; use notBefore to delay other triggers",
        ),
        Rule(
            "!has(self.weekInterval) || has(self.notBefore)",
            lambda trigger: trigger.week_interval is None or trigger.not_before,
            "weekInterval needs notBefore; set that to a day in the first week that has slots",
        ),
        Rule(
            f"!has(self.onExcept) || !({' || '.join(f'has(self.{kind})' for kind in _NOT_CRON)})",
            lambda trigger: trigger.on_except is None or not _given(trigger, _NOT_CRON),
            "onExcept moves the slots of a cron schedule; remove it, or use cron",
        ),
    )


class Retry(Inheriting):
    max_attempts: int = inheritable(
        default=3,
        ge=1,
        le=1000,
        description="How many attempts of a run may fail before the run fails. 1 means no retry.",
    )
    backoff: Backoff = inheritable(
        default=Backoff.EXPONENTIAL,
        description="Exponential doubles delay after each further failure, up to maxDelay, and "
        "waits between half and all of that. Fixed waits exactly delay.",
    )
    delay: Duration = inheritable(
        default=timedelta(seconds=10), description="The wait after the first failure."
    )
    max_delay: Duration | None = Field(
        default=None,
        description="The longest Exponential wait. By default 10m, or delay if that is longer.",
    )
    max_age: PositiveDuration | None = Field(
        default=None,
        description="Start no new attempt once this much time has passed since the run's first.",
    )
    fatal_exit_codes: list[Annotated[int, Field(ge=1, le=255)]] | None = Field(
        default=None,
        max_length=255,
        description="Exit codes that are not retried. The run fails at once and is a dead letter.",
    )
    max_requeues: int | None = Field(
        default=None,
        ge=0,
        le=1000,
        description="How many times an attempt that was Disrupted or Lost is started again. These "
        "do not count against maxAttempts. By default 5, or 0 when maxAttempts is 1.",
    )


class Lease(Inheriting):
    duration: PositiveDuration = inheritable(
        default=timedelta(minutes=5),
        description="How long an attempt's lease lasts. While the node reports, the lease is "
        "renewed each time half of it has passed.",
    )
    on_expiry: OnExpiry = inheritable(
        default=OnExpiry.REQUEUE,
        description="Requeue starts another attempt, although the old container may still run on "
        "the unreachable node. Wait starts none until the pod is known to have ended.",
    )


class Expect(Model):
    success_within: PositiveDuration | None = Field(
        default=None,
        description="The longest time without a successful run, counted from the task's creation "
        "if none has succeeded. Time while the task is suspended, or inside except, does not "
        "count.",
    )
    finish_within: PositiveDuration | None = Field(
        default=None,
        description="The longest that a run should take, retries included. A run that takes "
        "longer is reported, and not stopped.",
    )
    failures_in_a_row: int | None = Field(
        default=None,
        ge=1,
        le=1000,
        description="How many runs in a row must fail before the task has the problem Failing. "
        "By default 1.",
    )


class EnvVar(Model):
    name: str = Field(min_length=1, description="The variable's name.")
    value: str | None = Field(default=None, description="Its value. Quote numbers and booleans.")
    value_from: Json | None = Field(
        default=None, description="Where its value comes from, as in a container."
    )


ParameterValue = Annotated[str, Field(max_length=MAX_PARAMETER_VALUE)]


class Parameter(RuledModel):
    name: str = Field(
        max_length=63,
        pattern="^[A-Za-z_][A-Za-z0-9_]*$",
        description="The name of the variable that every container gets.",
    )
    default: ParameterValue | None = Field(
        default=None,
        description="The value for scheduled runs, and for requests that give none. Without it, "
        "a container keeps what its env or envFrom gives it.",
    )
    choices: list[ParameterValue] | None = Field(
        default=None, min_length=1, max_length=64, description="The values that a request may give."
    )
    pattern: str | None = Field(
        default=None,
        min_length=1,
        max_length=128,
        description="A regular expression, in RE2 syntax, that all of a value must match.",
    )
    description: str | None = Field(
        default=None, max_length=256, description="What it is for. The CLI shows this."
    )

    rules = (
        Rule(
            "!self.name.startsWith('ONTICK_')",
            lambda parameter: not parameter.name.startswith("ONTICK_"),
            "names that begin with ONTICK_ are reserved; choose another name",
        ),
        Rule(
            "has(self.choices) || has(self.pattern)",
            lambda parameter: parameter.choices or parameter.pattern,
            "set choices or pattern, because anyone who may annotate the task can set the value",
        ),
        Rule(
            "!has(self.choices) || !has(self.default) || self.default == '' || "
            "self.default in self.choices",
            lambda p: not p.choices or p.default in (None, "", *p.choices),
            "default must be one of the choices, or be empty",
        ),
    )


class SecretName(Model):
    name: str = Field(description="The name of a Secret in the task's namespace.")


class CronJobRef(Model):
    name: str = Field(
        max_length=52,
        pattern=_DOTTED_NAME_PATTERN,
        description="The name of a CronJob in the task's namespace.",
    )
    mode: FollowMode | None = Field(
        default=None,
        description="Who runs the slots. With Watch the CronJob does, and the task only records "
        "its runs. With Share the task runs each slot that it has reserved, and the CronJob any "
        "other. With Exclusive the task does, while the CronJob is suspended. With a mode, the "
        "task inherits the CronJob's policy. With none, it is Exclusive and inherits no policy.",
    )


def _not_in(mode: FollowMode) -> str:
    return (
        f"!has(self.cronJobRef) || !has(self.cronJobRef.mode) || self.cronJobRef.mode != '{mode}'"
    )


def _companion(description: str) -> Any:
    return Field(default=None, description=f"With image: {description}")


class TaskSpec(Inheriting, RuledModel):
    trigger: Trigger | None = Field(
        default=None,
        description="When to run. Leave it out for a task that runs only on request. With "
        "cronJobRef, a trigger without cron, every or another kind adds to the CronJob's schedule.",
    )

    image: str | None = Field(
        default=None,
        min_length=1,
        description="The container image. Set this, jobTemplate or cronJobRef.",
    )
    command: list[str] | None = _companion("the container's entry point.")
    args: list[str] | None = _companion("the container's arguments.")
    env: list[EnvVar] | None = _companion("the container's environment variables.")
    env_from: list[Json] | None = _companion("ConfigMaps and Secrets to take variables from.")
    resources: Json | None = _companion("the container's requests and limits.")
    security_context: Json | None = _companion("the container's security context.")
    termination_message_policy: TerminationMessagePolicy | None = _companion(
        "FallbackToLogsOnError copies the end of a failed container's log into the status and "
        "into Events, where people can read it who may not read logs."
    )
    service_account_name: str | None = _companion("the pod's service account.")
    image_pull_secrets: list[SecretName] | None = _companion("Secrets for pulling the image.")
    job_template: Json | None = Field(
        default=None,
        description="A whole Job template, exactly as in a CronJob. Set this, image or cronJobRef.",
    )
    cron_job_ref: CronJobRef | None = Field(
        default=None,
        description="Follow a CronJob: use its jobTemplate and its schedule, and list its Jobs as "
        "runs. Set this, image or jobTemplate.",
    )
    main_container: str | None = Field(
        default=None,
        max_length=63,
        pattern=NAME_PATTERN,
        description="The attempt ends when this container exits, and the rest of the pod is "
        "stopped. For injected sidecars. With image, the container is called task.",
    )

    parameters: list[Parameter] | None = Field(
        default=None,
        max_length=MAX_PARAMETERS,
        description="Variables that a run or backfill request may set, as in `run CUSTOMER=acme`.",
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]},
    )

    retry: Retry = inheritable(
        default_factory=Retry, description="How a failed attempt is retried."
    )
    on_failure: OnFailure = Field(
        default=OnFailure.CONTINUE,
        description="What happens after a run has failed. Continue keeps to the schedule. Hold "
        "starts no scheduled run until each dead letter is replayed or dismissed.",
    )
    attempt_timeout: PositiveDuration | None = Field(
        default=None,
        description="Stop an attempt that runs longer than this, counted from its container's "
        "start.",
    )
    pending_timeout: PositiveDuration = inheritable(
        default=timedelta(minutes=10),
        description="Fail an attempt whose container has not started this long after its launch. "
        "The time of init containers counts.",
    )
    expect: Expect | None = Field(
        default=None,
        description="How often the task must succeed, and how fast. The condition "
        "MeetsExpectations shows whether it does.",
    )
    lease: Lease = inheritable(
        default_factory=Lease, description="What to do when an attempt's node stops reporting."
    )

    concurrency_policy: ConcurrencyPolicy = inheritable(
        default=ConcurrencyPolicy.FORBID,
        description="What happens when a slot is due while a run is active. Forbid waits for that "
        "run. Skip skips the slot. Replace stops that run. Allow starts another beside it.",
    )
    max_concurrent: int = inheritable(
        default=10,
        ge=1,
        le=MAX_CONCURRENT,
        description="With Allow: the most runs at once. Further slots wait as under Forbid.",
    )
    catch_up: CatchUp = inheritable(
        default=CatchUp.LATEST,
        description="What happens when several slots are due. Latest runs the newest and counts "
        "the others as missed. All runs each one, oldest first, including those of a suspension.",
    )
    max_lateness: PositiveDuration | None = Field(
        default=None, description="A slot that cannot start within this is recorded as missed."
    )
    priority: int = Field(
        default=0,
        ge=-100,
        le=100,
        description="When runs wait for room, those with a higher priority start first.",
    )
    pool: str | None = Field(
        default=None,
        max_length=63,
        pattern=NAME_PATTERN,
        description="A named limit on running attempts, set on the operator with --pool.",
    )
    mutex: str | None = Field(
        default=None,
        max_length=63,
        pattern=NAME_PATTERN,
        description="Tasks in one namespace that have the same mutex take turns, one attempt at a "
        "time. The task that has waited longest goes next.",
    )
    prepare_ahead: Duration | None = Field(
        default=None,
        description="Create the pod this early, held by a scheduling gate until it is due. "
        "By default the operator's --prepare-ahead; 0s turns it off.",
    )

    suspend: bool = Field(
        default=False, description="Start no scheduled run. Runs that have started continue."
    )
    cancel: bool = Field(
        default=False, description="Like suspend, but also stop what is running and retry nothing."
    )
    history_limit: int = inheritable(
        default=3,
        ge=0,
        le=MAX_KEPT_RUNS,
        description="How many succeeded and cancelled runs to keep, with their Jobs.",
    )
    dead_letter_limit: int = inheritable(
        default=5,
        ge=0,
        le=MAX_KEPT_RUNS,
        description="How many failed runs (dead letters) to keep, to inspect and replay.",
    )
    failed_jobs_history_limit: int | None = Field(
        default=None,
        ge=0,
        le=MAX_KEPT_RUNS,
        description="How many of the newest dead letters keep their Jobs, and so their logs. "
        "By default all do. The others can still be replayed. If it is above deadLetterLimit, "
        "that many dead letters are kept.",
    )
    keep_failed_jobs: KeepFailedJobs | None = Field(
        default=None,
        description="All, the default, keeps the Job of each listed attempt. Last deletes a "
        "failed Job, with its logs, once its run has a later attempt, succeeds or is cancelled.",
    )
    ttl_after_finished: Duration | None = Field(
        default=None,
        description="Delete the task, with its Jobs, this long after it has no slot, run, dead "
        "letter or problem left.",
    )

    @property
    def follow_mode(self) -> FollowMode | None:
        """None if it follows no CronJob."""
        return (self.cron_job_ref.mode or FollowMode.EXCLUSIVE) if self.cron_job_ref else None

    @property
    def only_watches(self) -> bool:
        """Whether a CronJob runs all its slots, so that no rule about slots applies."""
        return self.follow_mode == FollowMode.WATCH

    @property
    def shares_slots(self) -> bool:
        return self.follow_mode == FollowMode.SHARE

    @property
    def cron_job_stays_active(self) -> bool:
        """Whether it follows a CronJob that runs each slot which the task does not take."""
        return self.cron_job_ref is not None and self.follow_mode != FollowMode.EXCLUSIVE

    @property
    def keeps_job_retries(self) -> bool:
        """Whether its Jobs retry as the CronJob's own do. Ask the spec as it was written."""
        return self.cron_job_stays_active and "retry" not in self.model_fields_set

    @property
    def follows_schedule(self) -> bool:
        """Whether its slots are those of the CronJob that it follows."""
        return self.cron_job_ref is not None and not (self.trigger and self.trigger.has_kind)

    rules = (
        Rule(
            f"[{', '.join(f'has(self.{field})' for field in _WORKLOADS)}].exists_one(x, x)",
            lambda spec: _given(spec, _WORKLOADS) == 1,
            "set exactly one of image and jobTemplate, or cronJobRef in place of both",
        ),
        Rule(
            "!has(self.trigger) || has(self.cronJobRef) || "
            + " || ".join(f"has(self.trigger.{kind})" for kind in TRIGGER_KINDS),
            lambda spec: spec.trigger is None or spec.cron_job_ref or spec.trigger.has_kind,
            f"in trigger, {_ONE_KIND}",
        ),
        Rule(
            "!has(self.cronJobRef) || "
            f"!({' || '.join(f'has(self.{field})' for field in IMAGE_COMPANIONS)})",
            lambda spec: spec.cron_job_ref is None or not _given(spec, IMAGE_COMPANIONS),
            f"{', '.join(IMAGE_COMPANIONS)} go with image; with cronJobRef, set them in the "
            "CronJob",
        ),
        Rule(
            "!has(self.cronJobRef) || !has(self.cronJobRef.mode) || "
            "self.cronJobRef.mode == 'Exclusive' || !has(self.trigger) || "
            f"!({' || '.join(f'has(self.trigger.{kind})' for kind in TRIGGER_KINDS)})",
            lambda spec: spec.follow_mode in (None, FollowMode.EXCLUSIVE) or spec.follows_schedule,
            "a trigger with a schedule of its own needs cronJobRef.mode: Exclusive",
        ),
        Rule(
            f"{_not_in(FollowMode.SHARE)} || ((!has(self.catchUp) || self.catchUp != 'All') && "
            "(!has(self.trigger) || !has(self.trigger.onExcept) || "
            "self.trigger.onExcept == 'Skip'))",
            lambda spec: (
                not spec.shares_slots
                or (
                    spec.catch_up != CatchUp.ALL
                    and (spec.trigger and spec.trigger.on_except) in (None, OnExcept.SKIP)
                )
            ),
            "catchUp: All, and an onExcept that moves slots, need cronJobRef.mode: Exclusive",
        ),
        Rule(
            f"{_not_in(FollowMode.WATCH)} || !(self.suspend || self.cancel)",
            lambda spec: not (spec.only_watches and (spec.suspend or spec.cancel)),
            "in mode Watch the CronJob runs the slots, so suspend and cancel would not stop them; "
            "suspend the CronJob, or use mode Share",
        ),
        Rule(
            "!has(self.jobTemplate) || "
            f"!({' || '.join(f'has(self.{field})' for field in IMAGE_COMPANIONS)})",
            lambda spec: spec.job_template is None or not _given(spec, IMAGE_COMPANIONS),
            f"{', '.join(IMAGE_COMPANIONS)} go with image; with jobTemplate, set them inside it",
        ),
        Rule(
            "self.onFailure != 'Hold' || !has(self.deadLetterLimit) || self.deadLetterLimit > 0",
            lambda spec: spec.on_failure != OnFailure.HOLD or spec.dead_letter_limit > 0,
            "onFailure: Hold needs a deadLetterLimit of 1 or more",
        ),
        Rule(
            "!has(self.ttlAfterFinished) || !has(self.trigger) || !has(self.trigger.onceAfter)",
            lambda spec: (
                spec.ttl_after_finished is None
                or not (spec.trigger and spec.trigger.once_after is not None)
            ),
            "with ttlAfterFinished, onceAfter would run again each time that GitOps puts the task "
            "back; use trigger.at",
        ),
    )

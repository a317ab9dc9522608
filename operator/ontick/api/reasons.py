"""Every state and reason that appears in a status, an Event or a metric."""

from enum import StrEnum


class Phase(StrEnum):
    SCHEDULED = "Scheduled"
    DUE = "Due"
    RUNNING = "Running"
    RETRYING = "Retrying"
    HELD = "Held"
    SUSPENDED = "Suspended"
    IDLE = "Idle"
    COMPLETED = "Completed"
    FAILED = "Failed"
    MISSED = "Missed"
    CANCELLED = "Cancelled"
    STALLED = "Stalled"


class RunState(StrEnum):
    STAGED = "Staged"
    DELAYED = "Delayed"
    DUE = "Due"
    RUNNING = "Running"
    RETRYING = "Retrying"
    STOPPING = "Stopping"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    CANCELLED = "Cancelled"


class RunOrigin(StrEnum):
    SCHEDULE = "Schedule"
    REQUEST = "Request"
    BACKFILL = "Backfill"
    REPLAY = "Replay"
    CRON_JOB = "CronJob"
    MANUAL = "Manual"
    """Such as by `kubectl create job --from`."""

    @property
    def observed(self) -> bool:
        """Whether somebody else made the run's Job, so that the task only records it."""
        return self in (RunOrigin.CRON_JOB, RunOrigin.MANUAL)


class RunReason(StrEnum):
    """Why a run ended without success."""

    ATTEMPTS_EXHAUSTED = "AttemptsExhausted"
    REQUEUES_EXHAUSTED = "RequeuesExhausted"
    MAX_AGE_EXCEEDED = "MaxAgeExceeded"
    FATAL = "Fatal"
    JOB_FAILED = "JobFailed"
    HANDED_BACK = "HandedBack"
    CANCELLED = "Cancelled"
    REPLACED = "Replaced"
    JOB_DELETED = "JobDeleted"


class AttemptReason(StrEnum):
    COMPLETED = "Completed"
    ERROR = "Error"
    OOM_KILLED = "OOMKilled"
    TIMED_OUT = "TimedOut"
    NEVER_STARTED = "NeverStarted"
    DISRUPTED = "Disrupted"
    LOST = "Lost"
    CANCELLED = "Cancelled"
    REPLACED = "Replaced"
    JOB_DELETED = "JobDeleted"


class SkipReason(StrEnum):
    """Why a slot got no run."""

    RUN_ACTIVE = "RunActive"
    SUSPENDED = "Suspended"
    FROZEN = "Frozen"
    REQUESTED = "Requested"
    SUPERSEDED = "Superseded"
    TOO_LATE = "TooLate"
    SCHEDULE_CHANGED = "ScheduleChanged"
    ALREADY_PAST = "AlreadyPast"
    CRON_JOB_MISSING = "CronJobMissing"
    NOT_STARTED = "NotStarted"
    NOT_SEEN = "NotSeen"
    STATUS_LOST = "StatusLost"
    # Only with afterTask.
    EXCLUDED = "Excluded"
    OUT_OF_ORDER = "OutOfOrder"
    BACKLOG_FULL = "BacklogFull"

    @property
    def deliberate(self) -> bool:
        """Whether somebody asked for it, so that the slot counts as skipped and not as missed."""
        return self in (
            SkipReason.RUN_ACTIVE,
            SkipReason.SUSPENDED,
            SkipReason.FROZEN,
            SkipReason.EXCLUDED,
            SkipReason.REQUESTED,
        )


class StallReason(StrEnum):
    INVALID_SPEC = "InvalidSpec"
    INVALID_TRIGGER = "InvalidTrigger"
    INVALID_TEMPLATE = "InvalidTemplate"
    INVALID_PARAMETER = "InvalidParameter"
    TEMPLATE_REFUSED = "TemplateRefused"
    ADMISSION_DENIED = "AdmissionDenied"
    LABELS_REMOVED = "LabelsRemoved"
    UNKNOWN_POOL = "UnknownPool"
    NOT_ALLOWED = "NotAllowed"
    UNKNOWN_TASK = "UnknownTask"
    SCHEDULE_IN_FUTURE = "ScheduleInFuture"
    CRON_JOB_ACTIVE = "CronJobActive"
    CRON_JOB_SUSPENDED = "CronJobSuspended"
    CANNOT_SHARE = "CannotShare"
    ZONE_MISMATCH = "ZoneMismatch"
    CRON_JOB_MISSING = "CronJobMissing"
    CRON_JOB_CLAIMED = "CronJobClaimed"
    CRON_JOB_FORBIDDEN = "CronJobForbidden"
    INVALID_STATUS = "InvalidStatus"
    INTERNAL_ERROR = "InternalError"


class WaitingReason(StrEnum):
    """What keeps a task's work from going on."""

    # The task as a whole.
    STALLED = "Stalled"
    SUSPENDED = "Suspended"
    FROZEN = "Frozen"
    CANCELLED = "Cancelled"
    HELD = "Held"
    AFTER_TASK = "AfterTask"
    DELETING = "Deleting"
    TAKING_OVER = "TakingOver"
    # The next attempt.
    CRON_JOB = "CronJob"
    RETRY_DELAY = "RetryDelay"
    RUN_ACTIVE = "RunActive"
    MUTEX_HELD = "MutexHeld"
    LIMIT_REACHED = "LimitReached"
    LAUNCH_WINDOW = "LaunchWindow"
    QUEUED = "Queued"
    # An open attempt.
    JOB_REFUSED = "JobRefused"
    JOB_SUSPENDED = "JobSuspended"
    JOB_CONTROLLER = "JobController"
    NO_POD = "NoPod"
    POD_NOT_SCHEDULED = "PodNotScheduled"
    CONTAINER_NOT_STARTED = "ContainerNotStarted"
    SIDECAR_RUNNING = "SidecarRunning"
    POD_STOPPING = "PodStopping"
    NODE_SILENT = "NodeSilent"


class RequestState(StrEnum):
    ACCEPTED = "Accepted"
    REFUSED = "Refused"


class LossReason(StrEnum):
    """Why work that has not succeeded is no dead letter."""

    MISSED = "Missed"
    DROPPED = "Dropped"
    REQUEST_DROPPED = "RequestDropped"


class RefusalReason(StrEnum):
    """Why a request was refused."""

    INVALID_REQUEST = "InvalidRequest"
    INHERITED = "Inherited"
    TASK_CANCELLED = "TaskCancelled"
    UNKNOWN_RUN = "UnknownRun"
    WRONG_RUN_STATE = "WrongRunState"
    INVALID_TRIGGER = "InvalidTrigger"
    INVALID_RANGE = "InvalidRange"
    NO_SLOTS = "NoSlots"
    INVALID_PARAMETER = "InvalidParameter"
    INVALID_TIME = "InvalidTime"
    NOT_SUSPENDED = "NotSuspended"
    NOTHING_TO_DISMISS = "NothingToDismiss"
    TOO_MANY_PAUSES = "TooManyPauses"
    TOO_MANY_RUNS = "TooManyRuns"
    ONLY_WATCHES = "OnlyWatches"


class ConditionType(StrEnum):
    READY = "Ready"
    STALLED = "Stalled"
    LAST_RUN_SUCCEEDED = "LastRunSucceeded"
    MEETS_EXPECTATIONS = "MeetsExpectations"


class ProblemType(StrEnum):
    """What can be wrong with a task, the most urgent first."""

    OVERDUE = "Overdue"
    """No operator is at work. So it is never in a status: readers find it by the clock."""
    STALLED = "Stalled"
    CANNOT_START = "CannotStart"
    FAILING = "Failing"
    MISSING_SLOTS = "MissingSlots"
    BYPASSED = "Bypassed"
    LATE = "Late"
    NO_RECENT_SUCCESS = "NoRecentSuccess"
    RUN_TOO_LONG = "RunTooLong"


class ExpectationReason(StrEnum):
    AS_EXPECTED = "AsExpected"
    NO_RECENT_SUCCESS = "NoRecentSuccess"
    RUN_TOO_LONG = "RunTooLong"


class EventReason(StrEnum):
    STARTED = "Started"
    RETRYING = "Retrying"
    RECOVERED = "Recovered"
    DEAD_LETTER = "DeadLetter"
    DEAD_LETTER_DROPPED = "DeadLetterDropped"
    CANCELLED = "Cancelled"
    SKIPPED = "Skipped"
    MISSED = "Missed"
    SUSPENDED = "Suspended"
    RESUMED = "Resumed"
    LEASE_EXPIRED = "LeaseExpired"
    EXPECTATION_MISSED = "ExpectationMissed"
    STRAY_JOB = "StrayJob"
    KEPT_JOB_DELETED = "KeptJobDeleted"
    STATUS_REBUILT = "StatusRebuilt"
    REQUEST_ACCEPTED = "RequestAccepted"
    REQUEST_REFUSED = "RequestRefused"
    STALLED = "Stalled"
    TEMPLATE_OVERRIDDEN = "TemplateOverridden"
    TOOK_OVER = "TookOver"
    BYPASSED = "Bypassed"

    @property
    def warning(self) -> bool:
        return self not in (
            EventReason.STARTED,
            EventReason.RECOVERED,
            EventReason.CANCELLED,
            EventReason.SKIPPED,
            EventReason.SUSPENDED,
            EventReason.RESUMED,
            EventReason.REQUEST_ACCEPTED,
            EventReason.TOOK_OVER,
        )

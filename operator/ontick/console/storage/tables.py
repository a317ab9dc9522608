"""The tables. They are stored data: a change here needs a new file in migrations/versions."""

import zlib
from datetime import UTC, datetime, timedelta
from enum import StrEnum

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)

# SQLite numbers rows by itself only in a column whose type is spelt INTEGER.
RowId = BigInteger().with_variant(Integer, "sqlite")


class Instant(TypeDecorator[datetime]):
    """A time in UTC, stored as milliseconds since 1970. That keeps the indexes small."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - _EPOCH) // _MILLISECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else _EPOCH + value * _MILLISECOND


class CompressedText(TypeDecorator[str]):
    """Text stored as zlib-compressed UTF-8. Unlike PostgreSQL's text, it may hold a NUL.

    Bytes are taken to be in that form already.
    """

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: str | bytes | None, dialect: Dialect) -> bytes | None:
        return zlib.compress(value.encode()) if isinstance(value, str) else value

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        return None if value is None else zlib.decompress(value).decode()


UNKNOWN = "Unknown"
"""The state of a run that left the status, or whose task was deleted, before its end was seen."""


class GapKind(StrEnum):
    SKIPPED = "Skipped"
    MISSED = "Missed"
    UNRECORDED = "Unrecorded"
    """Runs or slots that the task counted, but no longer listed when the console looked."""


class LogState(StrEnum):
    OPEN = "Open"
    """The attempt has not ended. Its log is only in its pod."""
    WANTED = "Wanted"
    """It has ended, and its log is about to be fetched."""
    STORED = "Stored"
    TRUNCATED = "Truncated"
    """The end is stored. The log was longer than --log-bytes."""
    ROTATED = "Rotated"
    """The end is stored. The node had removed the start of the log."""
    DROPPED = "Dropped"
    """It was deleted, or never stored, because the database was full."""
    GONE = "Gone"
    """No container started, or the pod was gone before its log could be read."""
    NOT_KEPT = "NotKept"
    """--log-bytes was 0."""


class ActivityKind(StrEnum):
    REQUEST = "Request"
    PAUSE_BEGAN = "PauseBegan"
    PAUSE_ENDED = "PauseEnded"
    CREATED = "Created"
    SPEC_CHANGED = "SpecChanged"
    CRON_JOB_CHANGED = "CronJobChanged"
    DELETED = "Deleted"
    """Or it no longer matches --selector."""


class LossKind(StrEnum):
    LOGS = "Logs"
    """The oldest logs were dropped for space."""
    RUNS = "Runs"
    """The oldest runs were dropped for space."""
    EVERYTHING = "Everything"
    """The tables were gone, and were made again."""


metadata = MetaData()

# What the recorder last saw of each task. Pages read the tasks from memory instead.
tasks = Table(
    "tasks",
    metadata,
    Column("uid", Text, primary_key=True),
    Column("namespace", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("seen", JSON, nullable=False),
    Column("gone", Instant),  # When it was found to be deleted, or to have left the scope.
    # These two say which tenant of the namespace the task's runs belong to, where that is known.
    Column("created", Instant),
    Column("namespace_uid", Text),
    Column("known", JSON),  # What Activity already covers.
    Index("tasks_by_creation", "namespace", "created"),
    Index("tasks_by_tenant", "namespace", "namespace_uid"),
)

LONG_RUN = text("duration > 3600")

# One row for each run, except staged ones, and one more for how it stood before each replay.
# Newest first means ORDER BY time DESC, id DESC, and each filter has an index in that order.
runs = Table(
    "runs",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("namespace", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("task_uid", Text, nullable=False),
    Column("run_id", BigInteger, nullable=False),  # Starts at 1 again if the task is made again.
    Column("time", Instant, nullable=False),  # Its start; else its end; else when it was recorded.
    Column("state", Text, nullable=False),  # A RunState, or UNKNOWN.
    Column("duration", Double),  # Seconds from its start to its end.
    Column("lateness", Double),  # Seconds from due, jitter included, to the start of a slot's run.
    Column("body", JSON, nullable=False),  # The run as the status last had it, with this state.
    # After a lost status or a restore of etcd, a task gives out an id again. The run that has it
    # now has 0 here. Those that had it before have 1, 2 and so on, and keep that number.
    Column("former", Integer, nullable=False, server_default="0"),
    # 0 for the run as it stands, which has the attempts. 1 is the run before its first replay.
    Column("replayed", Integer, nullable=False, server_default="0"),
    Column("waited", Double),  # The seconds of `duration` between attempts.
    Index(
        "runs_identity",
        *("namespace", "task", "run_id", "task_uid", "former", "replayed"),
        unique=True,
    ),
    # The runs that may still have been running long after their `time`.
    Index("runs_long", "time", "duration", "id", sqlite_where=LONG_RUN, postgresql_where=LONG_RUN),
    Index("runs_by_time", "time", "id"),
    Index("runs_by_state", "state", "time", "id"),
    Index("runs_by_namespace", "namespace", "time", "id"),
    Index("runs_by_namespace_and_state", "namespace", "state", "time", "id"),
    Index("runs_by_task_name", "task", "time", "id", "state"),
    # A task's strip of results, success rate and plot come from this index alone.
    Index(
        "runs_by_task",
        *("namespace", "task", "time", "id"),
        *("task_uid", "state", "duration", "waited", "lateness"),
    ),
)

# Every attempt that was seen, including those that the run's body no longer lists.
attempts = Table(
    "attempts",
    metadata,
    Column("run", RowId, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("body", JSON, nullable=False),  # The attempt as the status last had it.
    Column("log_state", Text, nullable=False),
    Column("log_due", Instant),  # While the log is wanted: when to try to fetch it.
    Column("container", Text),  # The container that the log is from; before that, the main one.
    Column("log", CompressedText),
    Column("log_time", Instant, nullable=False, server_default="0"),  # When the log ended.
    Index("attempts_by_log_due", "log_due"),
    Index(
        "attempts_with_log",
        "log_time",
        "run",
        sqlite_where=text("log IS NOT NULL"),
        postgresql_where=text("log IS NOT NULL"),
    ),
)

# What an attempt's pod showed. In `attempts`, SQLite would have to read past the log to reach it.
placements = Table(
    "placements",
    metadata,
    Column("run", RowId, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("node", Text),
    Column("digest", Text),  # Of the attempt's image.
)

# Periods with no recorded runs. A range of slots that grows keeps its row.
gaps = Table(
    "gaps",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("namespace", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("task_uid", Text, nullable=False),
    Column("kind", Text, nullable=False),  # A GapKind.
    Column("time", Instant, nullable=False),  # The newest slot; if unrecorded, when it was noticed.
    Column("since", Instant),  # If unrecorded: when the task was last seen, or was created.
    Column("reason", Text),  # The SkipReason, unless unrecorded.
    Column("message", Text),
    Column("count", BigInteger, nullable=False),  # Slots; if unrecorded, the sum of `counts`.
    Column("counts", JSON),  # If unrecorded: as in status.counts, such as {"succeeded": 4}.
    Index("gaps_by_time", "time"),
    Index("gaps_by_task", "namespace", "task", "time"),
    Index("gaps_by_kind", "kind", "time"),
)

# What people and tools did to each task. A row never changes. Its indexes are as those of runs.
activities = Table(
    "activities",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("namespace", Text, nullable=False),
    Column("task", Text, nullable=False),
    Column("task_uid", Text, nullable=False),
    Column("time", Instant, nullable=False),
    Column("kind", Text, nullable=False),  # An ActivityKind.
    Column("run_id", BigInteger),  # The run that a request concerns.
    Column("body", JSON, nullable=False),  # As the API shows it.
    Index("activities_by_time", "time", "id"),
    Index("activities_by_kind", "kind", "time", "id"),
    Index("activities_by_namespace", "namespace", "time", "id"),
    Index("activities_by_namespace_and_kind", "namespace", "kind", "time", "id"),
    Index("activities_by_task_name", "task", "time", "id", "kind"),
    Index("activities_by_task", "namespace", "task", "time", "id", "kind"),
    Index("activities_by_run", "task_uid", "run_id"),
)

# For each URL, task and type of problem: how it stands, and what the URL has been told.
outbox = Table(
    "outbox",
    metadata,
    Column("destination", Text, primary_key=True),  # A digest. No URL is ever stored.
    Column("namespace", Text, primary_key=True),
    Column("task", Text, primary_key=True),
    Column("problem", Text, primary_key=True),
    Column("state", JSON, nullable=False),  # An Incident. The other columns follow from it.
    Column("due", Instant),  # When its next message is to be sent, if it has one.
    Column("over_since", Instant),  # Unset while the problem is open.
    Index("outbox_by_due", "due", "destination"),
    Index("outbox_by_task", "namespace", "task"),
)

# When each URL may next be sent to.
destinations = Table(
    "destinations",
    metadata,
    Column("destination", Text, primary_key=True),
    Column("not_before", Instant, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("load", Double, nullable=False),  # Tasks announced lately, as of `sent`.
    Column("sent", Instant, nullable=False),
    Column("holder", Text),  # Who is sending now.
    Column("failure", Text),  # Why the last try failed, if it did.
    Column("refused", Integer, nullable=False, server_default="0"),  # Messages, lately.
    Column("refused_at", Instant),
    Column("refusal", Text),
)

# When a console first watched each scope. What happened before that is not announced.
scopes = Table(
    "scopes",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("since", Instant, nullable=False),
)

# What the history lacks although --retention would have kept it.
losses = Table(
    "losses",
    metadata,
    Column("kind", Text, primary_key=True),  # A LossKind.
    Column("until", Instant, nullable=False),  # What is newer than this is still there.
)

# Secrets that all replicas share.
keys = Table(
    "keys",
    metadata,
    Column("purpose", Text, primary_key=True),
    Column("secret", Text, nullable=False),
)

"""The first tables."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Integer, LargeBinary, Text

revision = "0001"
down_revision = None

_ROW_ID = BigInteger().with_variant(Integer, "sqlite")


def upgrade() -> None:
    _create_history()
    _create_outbox()


def _create_history() -> None:
    op.create_table(
        "tasks",
        Column("uid", Text, primary_key=True),
        Column("namespace", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("version", BigInteger, nullable=False),
        Column("seen", JSON, nullable=False),
        Column("gone", BigInteger),
    )

    op.create_table(
        "runs",
        Column("id", _ROW_ID, primary_key=True),
        Column("namespace", Text, nullable=False),
        Column("task", Text, nullable=False),
        Column("task_uid", Text, nullable=False),
        Column("run_id", BigInteger, nullable=False),
        Column("time", BigInteger, nullable=False),
        Column("state", Text, nullable=False),
        Column("duration", Double),
        Column("lateness", Double),
        Column("body", JSON, nullable=False),
    )
    identity = ["namespace", "task", "run_id", "task_uid"]
    op.create_index("runs_identity", "runs", identity, unique=True)
    op.create_index("runs_by_time", "runs", ["time", "id"])
    op.create_index("runs_by_state", "runs", ["state", "time", "id"])
    op.create_index("runs_by_namespace", "runs", ["namespace", "time", "id"])
    op.create_index("runs_by_namespace_and_state", "runs", ["namespace", "state", "time", "id"])
    op.create_index("runs_by_task_name", "runs", ["task", "time", "id", "state"])
    by_task = ["namespace", "task", "time", "id", "state", "duration", "lateness"]
    op.create_index("runs_by_task", "runs", by_task)

    op.create_table(
        "attempts",
        Column("run", _ROW_ID, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("body", JSON, nullable=False),
        Column("log_state", Text, nullable=False),
        Column("log_due", BigInteger),
        Column("container", Text),
        Column("log", LargeBinary),
    )
    op.create_index("attempts_by_log_due", "attempts", ["log_due"])

    op.create_table(
        "gaps",
        Column("id", _ROW_ID, primary_key=True),
        Column("namespace", Text, nullable=False),
        Column("task", Text, nullable=False),
        Column("task_uid", Text, nullable=False),
        Column("kind", Text, nullable=False),
        Column("time", BigInteger, nullable=False),
        Column("since", BigInteger),
        Column("reason", Text),
        Column("message", Text),
        Column("count", BigInteger, nullable=False),
        Column("counts", JSON),
    )
    op.create_index("gaps_by_time", "gaps", ["time"])
    op.create_index("gaps_by_task", "gaps", ["namespace", "task", "time"])


def _create_outbox() -> None:
    op.create_table(
        "outbox",
        Column("destination", Text, primary_key=True),
        Column("namespace", Text, primary_key=True),
        Column("task", Text, primary_key=True),
        Column("event", Text, primary_key=True),
        Column("unsent", BigInteger, nullable=False),
        Column("time", BigInteger, nullable=False),
        Column("detail", JSON, nullable=False),
        Column("quiet_until", BigInteger, nullable=False),
        Column("repeats", Integer, nullable=False),
    )
    op.create_index("outbox_unsent", "outbox", ["destination", "unsent"])

    op.create_table(
        "destinations",
        Column("destination", Text, primary_key=True),
        Column("not_before", BigInteger, nullable=False),
        Column("failures", Integer, nullable=False),
        Column("load", Double, nullable=False),
        Column("sent", BigInteger, nullable=False),
    )

    op.create_table(
        "scopes",
        Column("scope", Text, primary_key=True),
        Column("since", BigInteger, nullable=False),
    )

"""The tables of 0.3.0."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Integer, Text, text

revision = "0002"
down_revision = "0001"

_ROW_ID = BigInteger().with_variant(Integer, "sqlite")


def upgrade() -> None:
    """No row is written again, so this needs little time and space in a large database."""
    op.add_column("tasks", Column("created", BigInteger))
    op.add_column("tasks", Column("namespace_uid", Text))
    op.add_column("tasks", Column("known", JSON))
    op.create_index("tasks_by_creation", "tasks", ["namespace", "created"])
    op.create_index("tasks_by_tenant", "tasks", ["namespace", "namespace_uid"])

    op.add_column("runs", Column("former", Integer, nullable=False, server_default="0"))
    op.add_column("runs", Column("replayed", Integer, nullable=False, server_default="0"))
    op.add_column("runs", Column("waited", Double))
    op.drop_index("runs_identity", "runs")
    identity = ["namespace", "task", "run_id", "task_uid", "former", "replayed"]
    op.create_index("runs_identity", "runs", identity, unique=True)
    op.drop_index("runs_by_task", "runs")
    figures = ["task_uid", "state", "duration", "waited", "lateness"]
    op.create_index("runs_by_task", "runs", ["namespace", "task", "time", "id", *figures])
    is_long = text("duration > 3600")
    op.create_index(
        "runs_long",
        "runs",
        ["time", "duration", "id"],
        sqlite_where=is_long,
        postgresql_where=is_long,
    )
    op.create_index("gaps_by_kind", "gaps", ["kind", "time"])

    op.add_column("attempts", Column("log_time", BigInteger, nullable=False, server_default="0"))
    has_log = text("log IS NOT NULL")
    op.create_index(
        "attempts_with_log",
        "attempts",
        ["log_time", "run"],
        sqlite_where=has_log,
        postgresql_where=has_log,
    )

    _create_activities()
    op.create_table(
        "placements",
        Column("run", _ROW_ID, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("node", Text),
        Column("digest", Text),
    )
    op.create_table(
        "losses",
        Column("kind", Text, primary_key=True),
        Column("until", BigInteger, nullable=False),
    )
    op.create_table(
        "keys", Column("purpose", Text, primary_key=True), Column("secret", Text, nullable=False)
    )


def _create_activities() -> None:
    op.create_table(
        "activities",
        Column("id", _ROW_ID, primary_key=True),
        Column("namespace", Text, nullable=False),
        Column("task", Text, nullable=False),
        Column("task_uid", Text, nullable=False),
        Column("time", BigInteger, nullable=False),
        Column("kind", Text, nullable=False),
        Column("run_id", BigInteger),
        Column("body", JSON, nullable=False),
    )
    for name, columns in {
        "time": ["time", "id"],
        "kind": ["kind", "time", "id"],
        "namespace": ["namespace", "time", "id"],
        "namespace_and_kind": ["namespace", "kind", "time", "id"],
        "task_name": ["task", "time", "id", "kind"],
        "task": ["namespace", "task", "time", "id", "kind"],
        "run": ["task_uid", "run_id"],
    }.items():
        op.create_index(f"activities_by_{name}", "activities", columns)

"""The tables of 0.3.0."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text, text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    """No row is written again, so this needs little time and space in a large database."""
    op.add_column("tasks", Column("created", BigInteger))
    op.add_column("tasks", Column("namespace_uid", Text))
    op.create_index("tasks_by_creation", "tasks", ["namespace", "created"])
    op.create_index("tasks_by_tenant", "tasks", ["namespace", "namespace_uid"])

    op.add_column("runs", Column("former", Integer, nullable=False, server_default="0"))
    op.drop_index("runs_identity", "runs")
    identity = ["namespace", "task", "run_id", "task_uid", "former"]
    op.create_index("runs_identity", "runs", identity, unique=True)
    op.drop_index("runs_by_task", "runs")
    figures = ["task_uid", "state", "duration", "lateness"]
    op.create_index("runs_by_task", "runs", ["namespace", "task", "time", "id", *figures])

    op.add_column("attempts", Column("log_time", BigInteger, nullable=False, server_default="0"))
    has_log = text("log IS NOT NULL")
    op.create_index(
        "attempts_with_log",
        "attempts",
        ["log_time", "run"],
        sqlite_where=has_log,
        postgresql_where=has_log,
    )

    op.create_table(
        "losses",
        Column("kind", Text, primary_key=True),
        Column("until", BigInteger, nullable=False),
    )
    op.create_table(
        "keys", Column("purpose", Text, primary_key=True), Column("secret", Text, nullable=False)
    )

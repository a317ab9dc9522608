"""The outbox keeps incidents, where it counted events."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Integer, MetaData, Row, Table, Text, select

revision = "0003"
down_revision = "0002"

_PROBLEMS = {"Failed": "Failing", "Recovered": "Failing", "Missed": "MissingSlots"}


def upgrade() -> None:
    op.add_column("destinations", Column("holder", Text))
    op.add_column("destinations", Column("failure", Text))
    op.add_column("destinations", Column("refused", Integer, nullable=False, server_default="0"))
    op.add_column("destinations", Column("refused_at", BigInteger))
    op.add_column("destinations", Column("refusal", Text))

    connection = op.get_bind()
    old = Table("outbox", MetaData(), autoload_with=connection)
    rows = _incidents(connection.execute(select(old).order_by(old.c.event)))
    op.drop_table("outbox")
    new = op.create_table(
        "outbox",
        Column("destination", Text, primary_key=True),
        Column("namespace", Text, primary_key=True),
        Column("task", Text, primary_key=True),
        Column("problem", Text, primary_key=True),
        Column("state", JSON, nullable=False),
        Column("due", BigInteger),
        Column("over_since", BigInteger),
    )
    op.create_index("outbox_by_due", "outbox", ["due", "destination"])
    op.create_index("outbox_by_task", "outbox", ["namespace", "task"])
    op.bulk_insert(new, rows)


def _incidents(events: Iterable[Row[Any]]) -> list[dict[str, Any]]:
    """What has not been sent yet, with each Failed before its Recovered.

    None of it is open. The recorder finds out what is, from what it last saw of each task.
    """
    rows: dict[tuple[str, ...], dict[str, Any]] = {}
    for event in events:
        if not event.unsent:
            continue
        problem = _PROBLEMS.get(event.event, event.event)
        if event.event == "ExpectationMissed":
            problem = event.detail["reason"]
        key = {"destination": event.destination, "namespace": event.namespace, "task": event.task}
        key["problem"], detail = problem, _detail(event)
        state = {"wishes": {"end": False}, "detail": detail}
        due = max(event.time, event.quiet_until)
        row = rows.setdefault(tuple(key.values()), key | {"state": state, "due": due})
        row["over_since"] = due
        if event.event == "Recovered":
            row["state"] |= {"wishes": {}, "end": detail, "announced": row["state"] is state}
            row["state"]["detail"]["listed"], row["due"] = True, due
        else:
            row["state"]["unsent"] = event.unsent
    return list(rows.values())


def _detail(event: Row[Any]) -> dict[str, Any]:
    old = event.detail
    reason, message = old.get("reason") or event.event, old.get("message") or "Slots were missed"
    run = f"Run {old['run']}" if "run" in old else "A run"
    if event.event == "Recovered":
        reason, message = "Succeeded", f"{run} succeeded"
    elif event.event == "Failed":
        code = f", with exit code {old['exit_code']}" if "exit_code" in old else ""
        reason, message = old.get("attempt_reason") or reason, f"{run} failed ({reason}){code}"
    return {
        "time": datetime.fromtimestamp(event.time / 1000, UTC).isoformat(),
        "reason": reason,
        "message": message,
        "listed": False,
        "run": old.get("run"),
        "output": old.get("output"),
    }

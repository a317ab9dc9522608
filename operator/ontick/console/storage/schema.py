"""Bringing a database to this version's tables, with Alembic."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from ontick import __version__
from ontick.console.errors import ConsoleError

VERSION_TABLE = "ontick_schema"


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    folder = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", folder.replace("%", "%%"))
    return config


def schema_of(connection: Connection) -> str | None:
    """The last migration that was applied, or None if there are no tables."""
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    return context.get_current_revision()


def check_schema(connection: Connection) -> None:
    scripts = ScriptDirectory.from_config(alembic_config(connection))
    known = {script.revision for script in scripts.walk_revisions()}
    if (found := schema_of(connection)) and found not in known:
        raise ConsoleError(
            f"the database is from a newer ontick: its schema is {found}, and ontick {__version__} "
            f"knows up to {max(known)}; nothing was changed; upgrade, or give another database"
        )


def upgrade_schema(connection: Connection, to: str = "head") -> None:
    """Runs in the caller's transaction, so an upgrade that is interrupted leaves no trace."""
    check_schema(connection)
    command.upgrade(alembic_config(connection), to)

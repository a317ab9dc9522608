"""Alembic runs this file, with the connection that `upgrade_schema` hands it."""

from alembic import context

from ontick.console.storage.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()

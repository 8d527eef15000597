"""Runs migrations on the connection, and in the transaction, that the service provides."""

from alembic import context
from sqlmodel import SQLModel

from switchyard.store.schema_migration import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=SQLModel.metadata,
    version_table=VERSION_TABLE,
)
context.run_migrations()

"""Migrates a database to this release's schema."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from switchyard.store import locks, tables
from switchyard.store.database import Database
from switchyard.store.privileges import revoke_default_privileges

# Not Alembic's default name, which another program in the same database may use.
VERSION_TABLE = "switchyard_version"


class UnusableDatabaseError(Exception):
    pass


async def migrate_database(database: Database) -> None:
    async with database.open_session() as session:
        await (await session.connection()).run_sync(_upgrade_schema)


def create_alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("switchyard.migrations")).replace("%", "%%"))
    return config


def _upgrade_schema(connection: Connection) -> None:
    # Serializes concurrent replicas: all but the first find the schema up to date.
    connection.execute(select(func.pg_advisory_xact_lock(locks.MIGRATION, 0)))
    config = create_alembic_config(connection)
    known_revisions = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    if (current := context.get_current_revision()) not in {*known_revisions, None}:
        raise UnusableDatabaseError(
            f"the database comes from a newer release of Switchyard (schema {current}); upgrade this one"
        )
    command.upgrade(config, "head")
    revoke_default_privileges(connection, [VERSION_TABLE, *tables.Workflow.metadata.tables])

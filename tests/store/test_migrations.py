"""The migrated schema matches the table definitions in the code."""

import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlmodel import SQLModel

import switchyard.store.tables  # noqa: F401
from switchyard.store.database import Database
from switchyard.store.schema_migration import VERSION_TABLE, migrate_database
from tests.support.nodes import value
from tests.support.postgres import query

# Alembic compares neither index predicates and methods nor primary keys, so the PostgreSQL catalogs
# of the two schemas are compared as well.
SCHEMA_QUERIES = {
    "indexes": "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename <> $1",
    "columns": """SELECT table_name, column_name, udt_name, is_nullable, column_default, is_identity
                  FROM information_schema.columns WHERE table_schema = 'public' AND table_name <> $1""",
    "constraints": """SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint
                      WHERE connamespace = 'public'::regnamespace AND contype <> 'n'
                        AND conrelid::regclass::text <> $1""",
    "sequences": "SELECT sequencename FROM pg_sequences WHERE schemaname = 'public' AND sequencename <> $1",
}


def run_with_connection(url, operation):
    async def run():
        async with Database(url) as database, database.open_session() as session:
            return await (await session.connection()).run_sync(operation)

    return asyncio.run(run())


@pytest.fixture(scope="module")
def declared_schema_url(postgres):
    url = postgres.create_database()
    run_with_connection(url, SQLModel.metadata.create_all)
    return url


def test_alembic_detects_no_schema_difference(service):
    def compare_schema(connection):
        options = {"version_table": VERSION_TABLE, "compare_server_default": True}
        return compare_metadata(MigrationContext.configure(connection, opts=options), SQLModel.metadata)

    assert run_with_connection(service.database_url, compare_schema) == []


@pytest.mark.parametrize("query_name", SCHEMA_QUERIES)
def test_migrated_catalog_matches_declared_tables(service, declared_schema_url, query_name):
    migrated, expected = (
        set(map(tuple, query(url, SCHEMA_QUERIES[query_name], VERSION_TABLE)))
        for url in (service.database_url, declared_schema_url)
    )

    assert migrated
    assert migrated == expected


def test_concurrent_migrations_are_serialized(postgres):
    url = postgres.create_database()

    async def run_migrations():
        async with Database(url) as database:
            await migrate_database(database)

    async def migrate_concurrently():
        await asyncio.gather(*(run_migrations() for _ in range(4)))

    asyncio.run(migrate_concurrently())

    assert len(query(url, f"SELECT FROM {VERSION_TABLE}")) == 1


def test_two_replicas_start_concurrently_on_empty_database(create_service):
    first = create_service().launch()
    second = create_service(database_url=first.database_url).launch()

    workflow = first.wait_until_ready().api.publish(value("answer", 42))

    assert second.wait_until_ready().api.run_workflow(workflow)["output"] == 42

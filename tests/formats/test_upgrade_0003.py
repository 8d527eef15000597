"""Migration 0003 changes names only."""

import asyncio

import pytest

from switchyard.store.database import Database
from switchyard.store.schema_migration import migrate_database
from tests.formats.test_dumps import DUMPS, load_dump
from tests.support.postgres import query


@pytest.fixture
def url(postgres):
    url = postgres.create_database()
    asyncio.run(load_dump(url, DUMPS[1]))
    return url


def upgrade_database(url):
    async def run():
        async with Database(url) as database:
            await migrate_database(database)

    asyncio.run(run())


def get_relation_files(url):
    rows = query(url, "SELECT oid, relfilenode FROM pg_class WHERE relnamespace = 'public'::regnamespace")
    return dict(map(tuple, rows))


def test_no_relation_is_rewritten(url):
    files = get_relation_files(url)

    upgrade_database(url)

    assert files.items() <= get_relation_files(url).items()


def test_explicit_grants_on_renamed_relations_are_kept(url):
    # As the first start of the previous release on this database would have done.
    query(url, "UPDATE checked_relations SET oid = name::regclass::oid")
    for kind, relation in (("TABLE", "calls"), ("SEQUENCE", "calls_position_seq")):
        query(url, f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON {kind}S TO PUBLIC")
        query(url, f"GRANT SELECT ON {kind} {relation} TO PUBLIC")

    upgrade_database(url)

    [privileges] = query(
        url,
        """SELECT has_table_privilege('public', 'effect_outbox', 'SELECT'),
                  has_sequence_privilege('public', 'effect_outbox_position_seq', 'SELECT')""",
    )
    assert tuple(privileges) == (True, True)
    assert query(url, "SELECT name FROM checked_relations WHERE to_regclass(name) IS NULL") == []

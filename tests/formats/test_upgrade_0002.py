"""The data that migration 0002 derives from a database of schema 0001."""

import asyncio
from uuid import UUID

import pytest

from switchyard.store import outbox, tasks
from switchyard.store.database import Database
from switchyard.store.execution_inserts import UNKNOWN_KEY_ID
from switchyard.store.schema_migration import migrate_database
from tests.formats.test_dumps import DUMPS, load_dump
from tests.support.postgres import query


@pytest.fixture
def url(postgres):
    url = postgres.create_database()
    asyncio.run(load_dump(url, DUMPS[0]))
    return url


def upgrade_and_count_claims(url):
    async def run():
        async with Database(url) as database:
            await migrate_database(database)
            claimed_calls = await database.run(outbox.claim_entries, {}, 100, 100)
            claimed_tasks = await database.run(
                tasks.claim_tasks, tasks.compute_queue_tag("work"), None, 100, 60
            )
            return len(claimed_calls), len(claimed_tasks)

    return asyncio.run(run())


@pytest.mark.parametrize(
    "statement", ["UPDATE executions SET held = true", "UPDATE workflows SET paused = true"]
)
def test_existing_pause_blocks_calls_and_tasks(url, statement):
    query(url, statement)

    assert upgrade_and_count_claims(url) == (0, 0)


def test_calls_and_tasks_that_are_not_paused_stay_claimable(url):
    assert min(upgrade_and_count_claims(url)) > 0


def test_idempotency_keys_get_their_owners(url):
    owner = UUID(int=7)
    query(url, "UPDATE executions SET key_id = $1", owner)
    query(url, "INSERT INTO idempotency_keys (key, digest, version, ended_as) VALUES ('a', '', 1, 'failed')")

    upgrade_and_count_claims(url)

    owners = query(url, "SELECT DISTINCT final_status, key_id FROM idempotency_keys")
    assert set(map(tuple, owners)) == {(None, owner), ("failed", UNKNOWN_KEY_ID)}


def test_children_get_the_origin_of_their_parent(url):
    origin = UUID(int=7)
    query(url, "UPDATE executions SET origin = $1 WHERE parent_id IS NULL", origin)

    upgrade_and_count_claims(url)

    origins = query(url, "SELECT DISTINCT parent_id IS NOT NULL, parent_retry_root_id FROM executions")
    assert set(map(tuple, origins)) == {(False, None), (True, origin)}

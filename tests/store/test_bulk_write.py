"""Typed rows, and the statement that writes them."""

import asyncio
from itertools import count
from uuid import UUID

import pytest

from switchyard.store import inbox, waits
from switchyard.store.bulk_write import WRITE_ORDER, BulkWrite, build_statement
from switchyard.store.database import Database
from switchyard.store.rows import ArrayLiteral, UnixTime, Write, transpose_rows
from switchyard.store.schema_migration import migrate_database
from tests.support.postgres import query


class NewSample(Write):
    id: UUID
    numbers: ArrayLiteral | None
    expires_at: UnixTime
    size: int | None = None

    SQL = "inserted AS (INSERT INTO samples ({columns}) SELECT {values} FROM {new})"


def run_with_database(url, operation):
    async def run():
        async with Database(url) as database:
            return await operation(database)

    return asyncio.run(run())


@pytest.fixture(scope="module")
def url(postgres):
    url = postgres.create_database()
    run_with_database(url, migrate_database)
    return url


def test_columns_follow_from_fields():
    assert NewSample.build_ctes(count(3)) == (
        "inserted AS (INSERT INTO samples (id, numbers, expires_at, size) "
        "SELECT id, numbers::int8[], to_timestamp(expires_at), size "
        "FROM unnest($3::uuid[], $4::text[], $5::float8[], $6::int8[]) "
        "WITH ORDINALITY AS new(id, numbers, expires_at, size, ordinal))"
    )


def test_only_an_all_null_column_is_sent_empty():
    ids = UUID(int=1), UUID(int=2)

    columns = transpose_rows([NewSample(ids[0], None, 1.5), NewSample(ids[1], "{7}", 2.5)])

    assert columns == [ids, (None, "{7}"), (1.5, 2.5), ()]


def test_write_order_lists_every_write_once():
    write_types = set(Write.__subclasses__()) - {NewSample}

    assert sorted(WRITE_ORDER, key=str) == sorted(write_types, key=str)


def test_all_writes_form_one_valid_statement(url):
    empty_columns = [() for write_type in WRITE_ORDER for _ in write_type.__struct_fields__]

    assert len(query(url, build_statement(WRITE_ORDER), *empty_columns)) == 1


@pytest.mark.parametrize("step", [1, -1])
def test_writes_run_in_fixed_order_however_rows_are_added(url, step):
    id, writes = UUID(int=2 + step), BulkWrite()
    query(url, "INSERT INTO waits (execution_id, key, seq) VALUES ($1, 'key', 0)", id)
    rows = [
        waits.WaitResolution(id, "key", b"resolution"),
        waits.WaitDeletion(id, "key"),
        inbox.NewMessage(id, b"message"),
    ]
    for row in rows[::step]:
        writes.add(row)

    run_with_database(url, lambda database: database.run(writes.flush))

    messages = query(url, "SELECT body FROM inbox WHERE execution_id = $1 ORDER BY position", id)
    assert [body for (body,) in messages] == [b"resolution", b"message"]

"""Shared helpers for the embedded PostgreSQL tests."""

import asyncio
import os
from contextlib import contextmanager, suppress

import asyncpg
import pytest

from switchyard.server.embedded_postgres import lock_data_dir, run_embedded_postgres
from switchyard.values.command_error import CommandError
from tests.support import waiting

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")

# Belongs to no account, so it is neither the current user nor PostgreSQL's.
UNRELATED_UID = 54321


@contextmanager
def run_database(data_dir):
    with lock_data_dir(data_dir), run_embedded_postgres(data_dir) as url:
        yield url


def get_startup_error(data_dir):
    """Assert that startup fails with a one-line message, and return it."""
    with pytest.raises(CommandError) as raised, run_database(data_dir):
        pass
    assert "\n" not in str(raised.value)
    return str(raised.value)


def fetch_value(url, statement):
    async def fetch():
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetchval(statement)
        finally:
            await connection.close()

    return asyncio.run(fetch())


def insert_marker_row(url):
    fetch_value(url, "CREATE TABLE notes AS SELECT 'żółć' AS note")


def has_marker_row(url):
    return fetch_value(url, "SELECT note FROM notes") == "żółć"


def wait_until(predicate):
    """Wait until `predicate` is true, ignoring database connection errors."""

    def is_satisfied():
        with suppress(OSError, ValueError, asyncpg.PostgresError, asyncpg.InterfaceError):
            return predicate()

    waiting.wait_until(is_satisfied)


def get_pid_file(data_dir):
    return data_dir / "postgres" / "postmaster.pid"


def read_postmaster_pid(data_dir):
    return int(get_pid_file(data_dir).read_bytes().partition(b"\n")[0])

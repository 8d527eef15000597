"""A temporary PostgreSQL with its default durability, and the databases in it."""

import asyncio
import itertools
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import asyncpg

from switchyard.server.embedded_postgres import run_embedded_postgres


@contextmanager
def create_temporary_directory():
    """Unlike `tmp_path`, this is short, and PostgreSQL's user can enter it when we run as root."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        directory = Path(name).resolve()
        directory.chmod(0o755)
        yield directory


@contextmanager
def run_temporary_postgres():
    with create_temporary_directory() as directory, run_embedded_postgres(directory) as url:
        yield Postgres(url, directory / "postgres.log")


def query(url, statement, *arguments):
    """Return the rows of `statement`, run on a new connection."""

    async def fetch():
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetch(statement, *arguments)
        finally:
            await connection.close()

    with ThreadPoolExecutor(1) as thread:  # The caller's thread may have an event loop already.
        return thread.submit(asyncio.run, fetch()).result()


class Postgres:
    def __init__(self, url, log):
        self.url, self.log = url, log
        self._names = {}
        self._numbers = itertools.count(1)

    def create_database(self):
        """Return the URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        query(self.url, f"CREATE DATABASE {name}")
        url = self.url.replace("/postgres?", f"/{name}?")
        self._names[url] = name
        return url

    @contextmanager
    def simulate_outage(self, url):
        """Terminate the connections to the database at `url`, and reject new ones inside the block."""
        name = self._names[url]
        query(self.url, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        try:
            query(self.url, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1", name)
            yield
        finally:
            query(self.url, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")

"""Startup steps. Each reports a failure as a one-line `CommandError`."""

import os
import resource
import socket
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress

import asyncpg
from sqlalchemy.exc import DBAPIError

from switchyard.data_directory import ADMIN_KEY_FILE, register_server
from switchyard.server.embedded_postgres import lock_data_dir, run_embedded_postgres
from switchyard.server.embedded_postgres.errors import wrap_os_errors
from switchyard.server.embedded_postgres.files import create_directories
from switchyard.services.auth.key_management import generate_key
from switchyard.services.context import AppContext
from switchyard.settings import Settings
from switchyard.store.database import Database, UnavailableError, ping_database
from switchyard.store.schema_migration import UnusableDatabaseError, migrate_database
from switchyard.values.command_error import CommandError
from switchyard.values.hostnames import encode_host


def raise_open_file_limit() -> None:
    """Raise RLIMIT_NOFILE: the usual 1,024 is below the number of possible concurrent connections."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, min(hard_limit, 2**16)), hard_limit))


@contextmanager
def export_traces(context: AppContext) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(context.tracing.export_spans())
        except ImportError:
            raise CommandError(
                "An OTEL_EXPORTER_OTLP endpoint is set, so install Switchyard with its [tracing] extra."
            ) from None
        yield


def create_listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((encode_host(host), port), family=family, backlog=2048)
    except (OSError, TypeError, ValueError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise CommandError(
            f"Cannot listen on {host}:{port}: {reason}. Choose another with --host or --port."
        ) from None


def get_listener_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def load_or_create_admin_key(settings: Settings) -> str:
    if settings.admin_key:
        return settings.admin_key.get_secret_value()
    path = settings.data_dir / ADMIN_KEY_FILE
    with wrap_os_errors(
        f"Cannot store an admin key in {settings.data_dir} (set SWITCHYARD_ADMIN_KEY or SWITCHYARD_DATA_DIR)"
    ):
        if not path.exists():
            create_directories(path.parent)
            # Hard-link a complete file, so that a crash or a concurrent server cannot leave a partial key.
            with (
                tempfile.NamedTemporaryFile("w", dir=path.parent) as temporary_file,
                suppress(FileExistsError),
            ):
                print(generate_key(), file=temporary_file, flush=True)
                os.fsync(temporary_file.fileno())
                path.hardlink_to(temporary_file.name)
        key = path.read_text().strip()
    if not key:
        raise CommandError(f"{path} is empty. Delete it to generate a new admin key.")
    return key


@contextmanager
def register_for_discovery(settings: Settings, address: str, admin_key: str) -> Iterator[None]:
    """Let local clients discover the server. Best effort: the data directory may not be writable."""
    with suppress(OSError):
        create_directories(settings.data_dir)
    with register_server(settings.data_dir, address, admin_key):
        yield


@contextmanager
def provide_database_url(settings: Settings) -> Iterator[str]:
    """Yield the configured database URL, or start the embedded PostgreSQL and yield its URL."""
    if settings.database_url:
        yield settings.database_url.get_secret_value()
    else:
        with lock_data_dir(settings.data_dir), run_embedded_postgres(settings.data_dir) as url:
            yield url


@asynccontextmanager
async def open_migrated_database(settings: Settings, url: str) -> AsyncIterator[Database]:
    async with Database(url, behind_pooler=settings.pooler is not None) as database:
        try:
            await database.run(ping_database)
            await migrate_database(database)
        except UnusableDatabaseError as error:
            raise CommandError(f"Cannot start: {error}.") from None
        except (UnavailableError, asyncpg.PostgresError, DBAPIError, ValueError) as error:
            raise _create_database_error(error) from None
        try:
            yield database
        except UnavailableError as error:  # Only during startup; a running service retries.
            raise _create_database_error(error) from None


def _create_database_error(error: Exception) -> CommandError:
    reason = str(getattr(error, "orig", error)).partition("\n")[0]
    return CommandError(f"Cannot use the database in SWITCHYARD_DATABASE_URL: {reason}")

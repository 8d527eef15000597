"""Ensures that only one server uses a data directory."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from switchyard.server.embedded_postgres.errors import wrap_os_errors
from switchyard.server.embedded_postgres.files import create_directories, open_private_file, try_lock
from switchyard.values.command_error import CommandError


@contextmanager
def lock_data_dir(path: Path) -> Iterator[None]:
    """Create the directory `path` if necessary, and lock it against other servers."""
    with ExitStack() as stack:
        with wrap_os_errors(f"Cannot use {path} as SWITCHYARD_DATA_DIR"):
            create_directories(path)
            lock = stack.enter_context(open_private_file(path / "switchyard.lock"))
            if not try_lock(lock):
                raise CommandError(
                    f"Another Switchyard server is already using {path}. "
                    "Stop it, or set SWITCHYARD_DATA_DIR to another directory."
                )
        yield

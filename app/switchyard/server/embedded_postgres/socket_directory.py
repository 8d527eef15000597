"""The private directory of PostgreSQL's Unix socket. Any user with access to it can connect.

It is `socket` in the data directory, or a symlink from there into /tmp if that is not a valid socket path.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from switchyard.server.embedded_postgres.account import Account
from switchyard.values.command_error import CommandError

# TCP is disabled, so the port only names the socket. It is the default, so clients need not specify it.
PORT = 5432
SOCKET_NAME = f".s.PGSQL.{PORT}"

# A socket path is limited to 107 bytes on Linux and 103 on macOS. PostgreSQL clients split hosts at a comma
# even if it is escaped, so allow only characters that never need escaping.
_VALID_SOCKET_PATH = re.compile(r"[A-Za-z0-9_./-]{1,103}")

# Not TMPDIR, which may be too long, or inaccessible to PostgreSQL's user.
_FALLBACK_ROOT = Path("/tmp")


@contextmanager
def create_socket_directory(data_dir: Path, account: Account) -> Iterator[Path]:
    """Yield a newly created directory, so that no other user can have tampered with it."""
    entry = data_dir / "socket"
    _remove_socket_directory(entry, account)
    if _VALID_SOCKET_PATH.fullmatch(str(entry / SOCKET_NAME)):
        directory = entry
        directory.mkdir(0o700)
    else:
        directory = Path(tempfile.mkdtemp(prefix="switchyard-socket-", dir=_FALLBACK_ROOT))
        entry.symlink_to(directory)
    account.take_ownership(directory)
    try:
        yield directory
    finally:
        _remove_socket_directory(entry, account)


def _remove_socket_directory(entry: Path, account: Account) -> None:
    if not os.path.lexists(entry):
        return
    if entry.lstat().st_uid not in (account.uid, os.geteuid()):
        raise CommandError(f"{entry} belongs to another user. Remove it: PostgreSQL's socket goes there.")
    if entry.is_symlink():
        # Only if empty: a copied data directory links to the original's socket, which may be in use.
        with suppress(OSError):
            entry.readlink().rmdir()
        entry.unlink()
    else:
        shutil.rmtree(entry)

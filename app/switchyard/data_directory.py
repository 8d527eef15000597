"""Local server discovery through files in `DATA_DIR`.

A server writes its address to a file and keeps it locked. An unlocked file is stale (left by a crash) and is
ignored, since another program may now be using its port.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Final, NamedTuple

import platformdirs

ADMIN_KEY_FILE: Final = "admin.key"
_ADDRESS_FILE_PREFIX, _ADDRESS_FILE_SUFFIX = "server-", ".address"


class LocalServer(NamedTuple):
    url: str
    # Servers with different databases and keys may share a data directory.
    admin_key_digest: str

    def has_admin_key(self, key: str) -> bool:
        return _hash_key(key) == self.admin_key_digest


def get_default_data_dir() -> Path:
    # PostgreSQL does not run as root, and its user cannot access root's home directory.
    is_root = os.name == "posix" and os.geteuid() == 0
    return Path("/var/lib/switchyard") if is_root else platformdirs.user_data_path("switchyard")


@contextmanager
def register_server(data_dir: Path, url: str, admin_key: str) -> Iterator[None]:
    """Write and lock an address file for `url`, if `data_dir` exists and is writable."""
    import fcntl  # Not available on Windows, where the client must still be importable.

    with ExitStack() as stack:
        with suppress(OSError):
            for path, _, is_locked in _read_address_files(data_dir):
                if not is_locked:
                    path.unlink()
        with suppress(OSError):
            file = stack.enter_context(
                tempfile.NamedTemporaryFile(
                    "w", dir=data_dir, prefix=_ADDRESS_FILE_PREFIX, suffix=_ADDRESS_FILE_SUFFIX, delete=False
                )
            )
            stack.callback(Path(file.name).unlink, missing_ok=True)
            fcntl.flock(file, fcntl.LOCK_EX)
            print(url, _hash_key(admin_key), file=file, flush=True)
        yield


def list_running_servers(data_dir: Path) -> list[LocalServer]:
    return [server for _, server, is_locked in _read_address_files(data_dir) if is_locked]


def _read_address_files(data_dir: Path) -> Iterator[tuple[Path, LocalServer, bool]]:
    for path in sorted(data_dir.glob(f"{_ADDRESS_FILE_PREFIX}*{_ADDRESS_FILE_SUFFIX}")):
        import fcntl

        try:
            with path.open() as file:
                url, digest = file.read().split()
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    is_locked = False
                except BlockingIOError:
                    is_locked = True
        except (OSError, ValueError):  # The file belongs to another user, or is still empty.
            continue
        yield path, LocalServer(url, digest), is_locked


def _hash_key(key: str) -> str:
    return hashlib.sha256(os.fsencode(key)).hexdigest()

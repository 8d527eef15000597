"""Creates directories and lock files with fixed permissions, regardless of the umask."""

import fcntl
import os
from pathlib import Path
from typing import BinaryIO


def create_directories(path: Path) -> None:
    """Create `path` and its missing parents. Existing directories keep their permissions."""
    # Root runs PostgreSQL as another user, who needs to traverse the directories but not to list them.
    mode = 0o711 if os.geteuid() == 0 else 0o700
    for directory in (*reversed(path.parents), path):
        if not directory.is_dir():
            directory.mkdir(mode, exist_ok=True)
            directory.chmod(mode)


def open_private_file(path: Path) -> BinaryIO:
    """Open `path` with mode 0600, for appending or locking."""
    return os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o600), "a+b")


def try_lock(file: BinaryIO) -> bool:
    """Try to lock `file` without blocking. The lock is held until every process has closed the descriptor."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def rename_durably(source: Path, target: Path) -> None:
    """Rename `source` to `target`, and fsync the directory so that the rename survives a power failure."""
    source.rename(target)
    directory_fd = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(directory_fd)
    finally:
        os.close(directory_fd)

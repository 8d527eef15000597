"""Fetches conda-forge's PostgreSQL into a cache directory, if PostgreSQL is not installed."""

import asyncio
import fcntl
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from switchyard.server.embedded_postgres.files import create_directories, open_private_file, rename_durably
from switchyard.values.command_error import CommandError


def get_cache_directory() -> Path:
    # PostgreSQL's user cannot access root's home directory.
    get_cache_path = platformdirs.site_cache_path if os.geteuid() == 0 else platformdirs.user_cache_path
    return get_cache_path("switchyard")


@contextmanager
def lock_cache() -> Iterator[Path]:
    """Lock the cache directory against concurrent downloads, and yield it."""
    cache = get_cache_directory()
    create_directories(cache)
    if cache.stat().st_uid != os.geteuid():
        raise CommandError(f"{cache} belongs to another user, so programs in it are not safe to run.")
    with open_private_file(cache / "fetch.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield cache


def fetch_postgres(major: int, prefix: Path) -> None:
    """Install version `major` at `prefix` atomically. The caller must hold the cache lock."""
    print(f"Fetching PostgreSQL {major} from conda-forge into {prefix} (first start only).", file=sys.stderr)
    work_directory = prefix.with_name("fetching")
    shutil.rmtree(work_directory, ignore_errors=True)
    work_directory.mkdir(0o700)
    try:
        staging_directory = _install_to_staging(major, work_directory, prefix)
        _make_readable(staging_directory)
        shutil.rmtree(prefix, ignore_errors=True)
        rename_durably(staging_directory, prefix)
    finally:
        shutil.rmtree(work_directory, ignore_errors=True)


def _install_to_staging(major: int, work_directory: Path, prefix: Path) -> Path:
    staging_directory = work_directory / "prefix"
    try:
        asyncio.run(
            _install_packages(
                f"postgresql {major}.*", staging_directory, prefix, download_directory=work_directory
            )
        )
    except Exception as error:  # Rattler's errors have no base class of their own.
        reason = " ".join(str(error).split()).rstrip(".")
        raise CommandError(
            f"Cannot fetch PostgreSQL {major} from conda-forge: {reason}. "
            f"Install PostgreSQL {major}, or set SWITCHYARD_DATABASE_URL."
        ) from error
    return staging_directory


async def _install_packages(
    spec: str, staging_directory: Path, prefix: Path, download_directory: Path
) -> None:
    import rattler  # Lazy import: a large native library that only a download needs.

    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=download_directory / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        staging_directory,
        alternative_target_prefix=prefix,  # Conda writes the final path into the programs.
        cache_dir=download_directory / "packages",
        show_progress=False,
    )


def _make_readable(root: Path) -> None:
    """Make `root` world-readable regardless of the umask, since PostgreSQL may run as another user."""
    for path in (root, *root.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755 if path.stat().st_mode & 0o100 else 0o644)

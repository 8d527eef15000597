"""Selects the PostgreSQL binaries: the system's, or else conda-forge's."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from switchyard.server.embedded_postgres import conda_forge
from switchyard.server.embedded_postgres.account import Account
from switchyard.values.command_error import CommandError

MIN_MAJOR_VERSION = 14
DEFAULT_MAJOR_VERSION = 18
DEBIAN_ROOT = Path("/usr/lib/postgresql")

_PROGRAMS = ("postgres", "initdb", "pg_ctl")


def find_binaries(account: Account, major: int | None) -> Path:
    """Return the `bin` directory for a cluster of version `major`, or for a new cluster if it is None."""
    for directory in _find_system_directories(account):
        detected_major = _detect_major_version(directory, account)
        if detected_major and detected_major >= MIN_MAJOR_VERSION and major in (None, detected_major):
            return directory
    return _fetch_binaries(account, major or DEFAULT_MAJOR_VERSION)


def _find_system_directories(account: Account) -> Iterator[Path]:
    for entry in os.get_exec_path():
        if program := shutil.which("postgres", path=entry):
            # Often a symlink; the other binaries are next to its target.
            yield Path(program).resolve().parent
    if pg_config := shutil.which("pg_config"):
        with suppress(OSError):
            if bindir := account.run_command(pg_config, "--bindir").stdout.strip():
                yield Path(bindir)
    yield from sorted(DEBIAN_ROOT.glob("[1-9][0-9]/bin"), reverse=True)


def _fetch_binaries(account: Account, major: int) -> Path:
    with conda_forge.lock_cache() as cache:
        prefix = cache / f"postgresql-{major}"
        if not account.can_enter(cache):
            raise CommandError(f"PostgreSQL runs as user {account.name}, who cannot access {cache}.")
        if _detect_major_version(prefix / "bin", account) != major:
            conda_forge.fetch_postgres(major, prefix)
            if _detect_major_version(prefix / "bin", account) != major:
                raise CommandError(
                    f"The PostgreSQL fetched to {prefix} does not run on this system. "
                    f"Install PostgreSQL {major}, or set SWITCHYARD_DATABASE_URL."
                )
    return prefix / "bin"


def _detect_major_version(directory: Path, account: Account) -> int | None:
    """Return the major version, or None unless `directory` has server binaries that `account` can run."""
    with suppress(OSError):
        if all((directory / program).is_file() for program in _PROGRAMS):
            version_output = account.run_command(directory / "postgres", "--version").stdout
            if version := re.search(r"\(PostgreSQL\) (\d+)", version_output):
                return int(version[1])
    return None

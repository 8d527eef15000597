"""The database cluster in the data directory, with its OS user and binaries."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from switchyard.server.embedded_postgres.account import Account
from switchyard.server.embedded_postgres.binaries import MIN_MAJOR_VERSION, find_binaries
from switchyard.server.embedded_postgres.errors import extract_error_message
from switchyard.server.embedded_postgres.files import open_private_file, rename_durably, try_lock
from switchyard.values.command_error import CommandError

SUPERUSER = "postgres"

# Allows for the shutdown checkpoint of a PostgreSQL whose service was killed.
_LOCK_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Cluster:
    directory: Path
    account: Account
    binaries: Path

    @classmethod
    def from_data_dir(cls, data_dir: Path) -> Self:
        directory = data_dir / "postgres"
        account = Account.for_cluster(directory)
        if not account.can_enter(data_dir):
            raise CommandError(
                f"PostgreSQL runs as user {account.name}, who cannot access {data_dir}. "
                "Set SWITCHYARD_DATA_DIR to a directory that this user can access, such as /var/lib/switchyard."
            )
        if directory.exists() and directory.stat().st_uid != account.uid:
            raise CommandError(f"{directory} must belong to user {account.name}, who runs PostgreSQL.")
        return cls(directory, account, find_binaries(account, _read_major_version(directory)))

    @property
    def log_path(self) -> Path:
        return self.directory.with_name("postgres.log")

    @contextmanager
    def acquire_lock(self) -> Iterator[int]:
        """Wait until all previously started processes have exited, and yield a lock for the next to inherit.

        PostgreSQL's workers inherit it too, so it is released exactly when the last of them exits.
        A PID check is unreliable: the PID may belong to a zombie, or have been reused.
        """
        with open_private_file(self.directory.with_name("postgres.lock")) as lock:
            deadline = time.monotonic() + _LOCK_TIMEOUT_SECONDS
            while not try_lock(lock):
                if time.monotonic() > deadline:
                    raise CommandError(
                        f"An earlier PostgreSQL still uses {self.directory}. Stop its processes."
                    )
                # It is normally shutting down already, unless its watchdog was killed too.
                self.account.run_command(self.binaries / "pg_ctl", "stop", "--no-wait", "-D", self.directory)
                time.sleep(0.1)
            yield lock.fileno()

    def create_if_missing(self) -> None:
        """Run `initdb` in a staging directory and rename that, so that creation is atomic."""
        if self.directory.exists():
            return
        staging_directory = self.directory.with_name("postgres.new")
        with self.acquire_lock() as lock:
            if os.path.lexists(staging_directory):
                shutil.rmtree(staging_directory)
            staging_directory.mkdir(0o700)
            self.account.take_ownership(staging_directory)
            initdb = self.account.run_command(
                self.binaries / "initdb",
                f"--pgdata={staging_directory}",
                f"--username={SUPERUSER}",
                "--encoding=UTF8",
                "--locale=C",  # A stable collation, so that OS upgrades cannot corrupt an index.
                "--auth-local=trust",  # The socket directory's permissions control access.
                "--auth-host=reject",
                pass_fds=(lock,),
            )
            if initdb.returncode != 0:
                raise CommandError(
                    f"Cannot create a database in {self.directory}: {extract_error_message(initdb.stderr)}."
                )
            rename_durably(staging_directory, self.directory)


def _read_major_version(directory: Path) -> int | None:
    """Return the major version that created the cluster, which is the only one that can read it."""
    if not directory.exists():
        return None
    version = (directory / "PG_VERSION").read_bytes().strip()
    if not version.isdigit() or int(version) < MIN_MAJOR_VERSION:
        raise CommandError(f"{directory} is not a database of PostgreSQL {MIN_MAJOR_VERSION} or newer.")
    return int(version)

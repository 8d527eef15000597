"""The OS user that runs PostgreSQL: the current user, unless that is root, which PostgreSQL rejects."""

import os
import pwd
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from switchyard.values.command_error import CommandError

_UNPRIVILEGED_USERS = ("postgres", "_postgres", "nobody")

# An allow-list, so that PostgreSQL inherits neither secrets nor settings such as PGPORT.
_INHERITED_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


@dataclass(frozen=True)
class Account:
    name: str
    uid: int
    gid: int

    @classmethod
    def for_cluster(cls, cluster_directory: Path) -> Self:
        if os.geteuid() != 0:
            return cls._from_uid(os.geteuid(), os.getegid())
        # An existing cluster keeps its owner, even if a `postgres` user has been added since.
        if cluster_directory.exists() and (stat_result := cluster_directory.stat()).st_uid != 0:
            return cls._from_uid(stat_result.st_uid, stat_result.st_gid)
        for name in _UNPRIVILEGED_USERS:
            with suppress(KeyError):
                user = pwd.getpwnam(name)
                return cls(name, user.pw_uid, user.pw_gid)
        raise CommandError(
            "PostgreSQL does not run as root, and there is no user postgres or nobody. "
            "Add one, or start Switchyard as a non-root user."
        )

    @classmethod
    def _from_uid(cls, uid: int, fallback_gid: int) -> Self:
        try:
            user = pwd.getpwuid(uid)
        except KeyError:
            return cls(str(uid), uid, fallback_gid)
        return cls(user.pw_name, uid, user.pw_gid)

    @property
    def process_options(self) -> dict[str, Any]:
        """The `subprocess` arguments that start a program as this user."""
        inherited = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
        options = {"cwd": "/", "env": inherited | {"LC_ALL": "C", "TZ": "UTC"}, "umask": 0o077}
        if self.uid == os.geteuid():
            return options
        return options | {"user": self.uid, "group": self.gid, "extra_groups": []}

    def run_command(
        self, *command: str | Path, pass_fds: tuple[int, ...] = ()
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            pass_fds=pass_fds,
            **self.process_options,
        )

    def can_enter(self, directory: Path) -> bool:
        # An actual `cd` respects ACLs, which checking the mode bits would not.
        return self.run_command("/bin/sh", "-c", 'cd "$0"', directory).returncode == 0

    def take_ownership(self, directory: Path) -> None:
        """Make the newly created `directory` private to this user."""
        directory.chmod(0o700)
        if self.uid != os.geteuid():
            os.chown(directory, self.uid, self.gid, follow_symlinks=False)

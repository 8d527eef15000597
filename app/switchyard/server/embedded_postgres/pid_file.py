"""Reads `postmaster.pid`, which contains PostgreSQL's PID, socket address and status."""

import os
import socket
from pathlib import Path

from switchyard.values.command_error import CommandError

# Line indexes, as in PostgreSQL's `pidfile.h` but zero-based.
_PID_LINE, _CLUSTER_LINE, _PORT_LINE, _SOCKET_DIRECTORY_LINE, _STATUS_LINE = 0, 1, 3, 4, 7


def is_ready(cluster_directory: Path, pid: int) -> bool:
    lines = _read_lines(cluster_directory)
    return lines.get(_PID_LINE) == str(pid) and lines.get(_STATUS_LINE) == "ready"


def remove_stale_file(cluster_directory: Path) -> None:
    """Remove the PID file. The caller holds the cluster lock, so no embedded PostgreSQL is running.

    PostgreSQL would fail to start if the file were empty, or if its PID had been reused.
    """
    lines = _read_lines(cluster_directory)
    # A copy of a running cluster has the original's file, which names the original's directory.
    matches_cluster = lines.get(_CLUSTER_LINE) == str(cluster_directory) and lines.get(_SOCKET_DIRECTORY_LINE)
    if matches_cluster and _is_listening(f"{lines[_SOCKET_DIRECTORY_LINE]}/.s.PGSQL.{lines[_PORT_LINE]}"):
        raise CommandError(
            f"A PostgreSQL that Switchyard did not start is using {cluster_directory} "
            f"(process {lines[_PID_LINE]}). Stop it."
        )
    (cluster_directory / "postmaster.pid").unlink(missing_ok=True)


def _read_lines(cluster_directory: Path) -> dict[int, str]:
    try:
        text = os.fsdecode((cluster_directory / "postmaster.pid").read_bytes())
    except FileNotFoundError:
        return {}
    return dict(enumerate(line.strip() for line in text.split("\n")))


def _is_listening(address: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(address)
        except OSError:
            return False
    return True

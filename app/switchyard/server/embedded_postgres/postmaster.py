"""Runs PostgreSQL's main process as a child process."""

import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from switchyard.server.embedded_postgres import pid_file
from switchyard.server.embedded_postgres.account import Account
from switchyard.server.embedded_postgres.cluster import Cluster
from switchyard.server.embedded_postgres.errors import extract_error_message
from switchyard.server.embedded_postgres.files import open_private_file
from switchyard.server.embedded_postgres.socket_directory import PORT, SOCKET_NAME
from switchyard.values.command_error import CommandError

Process = subprocess.Popen[bytes]

# (signal, timeout in seconds): fast shutdown, immediate shutdown without a checkpoint, then kill.
_SHUTDOWN_SEQUENCE = ((signal.SIGINT, 60), (signal.SIGQUIT, 10), (signal.SIGKILL, None))


@contextmanager
def run_postmaster(cluster: Cluster, socket_directory: Path, stopping: threading.Event) -> Iterator[Process]:
    """Start PostgreSQL, and yield when it accepts connections or `stopping` is set."""
    with ExitStack() as stack:
        log = stack.enter_context(open_private_file(cluster.log_path))
        with cluster.acquire_lock() as lock:
            pid_file.remove_stale_file(cluster.directory)
            (socket_directory / f"{SOCKET_NAME}.lock").unlink(missing_ok=True)
            log_offset = cluster.log_path.stat().st_size
            process = subprocess.Popen(
                _build_command(cluster, socket_directory),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=(lock,),
                start_new_session=True,  # Isolated from Ctrl-C: the service uses it during shutdown.
                **cluster.account.process_options,
            )
        try:
            stack.enter_context(_run_watchdog(process, cluster.account))
            # No timeout: crash recovery is unbounded, and aborting would only restart it.
            while not pid_file.is_ready(cluster.directory, process.pid) and not stopping.wait(0.01):
                if process.poll() is not None:
                    log.seek(log_offset)
                    cause = extract_error_message(log.read().decode(errors="replace"))
                    raise CommandError(f"PostgreSQL did not start: {cause}. Its log is {cluster.log_path}.")
            yield process
        finally:
            _stop_process(process)


def _build_command(cluster: Cluster, socket_directory: Path) -> list[str | Path]:
    return [
        cluster.binaries / "postgres",
        *("-D", cluster.directory),
        "--listen_addresses=",
        f"--port={PORT}",
        f"--unix_socket_directories={socket_directory}",
        "--unix_socket_permissions=0700",
        "--log_checkpoints=off",  # The log is not rotated, so it should grow only on errors.
    ]


@contextmanager
def _run_watchdog(process: Process, account: Account) -> Iterator[None]:
    """Stop `process` when its parent exits for any reason: a shell waits for EOF on the parent's pipe.

    Linux's parent-death signal would do the same, but needs Python code between fork and exec,
    which is not safe once there are threads.
    """
    with subprocess.Popen(
        ["/bin/sh", "-c", f"read _; kill -INT {process.pid}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        **account.process_options,
    ) as shell:
        try:
            yield
        finally:
            shell.kill()


def _stop_process(process: Process) -> None:
    for stop_signal, timeout_seconds in _SHUTDOWN_SEQUENCE:
        process.send_signal(stop_signal)
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout_seconds)
            return

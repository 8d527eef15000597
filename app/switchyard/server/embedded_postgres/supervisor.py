"""Restarts PostgreSQL when it exits."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import structlog

from switchyard.server.embedded_postgres.cluster import Cluster
from switchyard.server.embedded_postgres.postmaster import run_postmaster
from switchyard.values.command_error import CommandError

_POLL_INTERVAL_SECONDS = 0.2
# Limits log growth while a persistent failure, such as a full disk, prevents a restart.
_RETRY_DELAY_SECONDS = 2

log = structlog.get_logger()


@contextmanager
def supervise_postgres(cluster: Cluster, socket_directory: Path) -> Iterator[None]:
    """Run PostgreSQL. Raise if the first start fails; after that, restart it indefinitely."""
    stopping = threading.Event()
    with ExitStack() as current_run:
        process = current_run.enter_context(run_postmaster(cluster, socket_directory, stopping))

        def restart_on_exit() -> None:
            nonlocal process
            while not stopping.wait(_POLL_INTERVAL_SECONDS):
                if process.poll() is None:
                    continue
                log.warning("embedded PostgreSQL exited; restarting", log=str(cluster.log_path))
                current_run.close()
                try:
                    process = current_run.enter_context(run_postmaster(cluster, socket_directory, stopping))
                except (CommandError, OSError) as error:
                    log.error("embedded PostgreSQL failed to restart", reason=str(error))
                    stopping.wait(_RETRY_DELAY_SECONDS)

        monitor_thread = threading.Thread(target=restart_on_exit, name="postgres-supervisor", daemon=True)
        monitor_thread.start()
        try:
            yield
        finally:
            stopping.set()
            monitor_thread.join()

"""Starts and stops the embedded PostgreSQL."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from switchyard.server.embedded_postgres.cluster import SUPERUSER, Cluster
from switchyard.server.embedded_postgres.errors import wrap_os_errors
from switchyard.server.embedded_postgres.socket_directory import PORT, create_socket_directory
from switchyard.server.embedded_postgres.supervisor import supervise_postgres


@contextmanager
def run_embedded_postgres(data_dir: Path) -> Iterator[str]:
    """Run PostgreSQL in `data_dir`, and yield its URL once it accepts connections.

    Call it inside `lock_data_dir`, and outside any event loop: a first start may run one to fetch binaries.
    """
    with ExitStack() as stack:
        with wrap_os_errors("Cannot start the embedded PostgreSQL"):
            data_dir = data_dir.resolve()
            cluster = Cluster.from_data_dir(data_dir)
            cluster.create_if_missing()
            with cluster.acquire_lock():  # A previous PostgreSQL must stop using the socket directory first.
                socket_directory = stack.enter_context(create_socket_directory(data_dir, cluster.account))
            stack.enter_context(supervise_postgres(cluster, socket_directory))
        # An explicit port, so that PGPORT cannot override it.
        yield f"postgresql://{SUPERUSER}@/postgres?host={socket_directory}&port={PORT}"

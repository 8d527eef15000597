"""A real PgBouncer in transaction mode, in front of the tests' PostgreSQL."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

from switchyard.server.embedded_postgres.account import Account
from tests.support.postgres import create_temporary_directory
from tests.support.service import find_free_port
from tests.support.waiting import wait_until

# Debian puts it where only root's PATH looks.
PGBOUNCER = shutil.which("pgbouncer", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))

# Round robin, so that consecutive transactions get different server connections.
_CONFIG = """
[databases]
pooled = host={host} port={port} dbname={name} user=postgres

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {listen_port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {connections}
server_login_retry = 1
server_round_robin = 1
"""


@contextmanager
def run_pgbouncer(database_url, pool_size):
    """Yield the URL of the same database through PgBouncer."""
    url, port = urlsplit(database_url), find_free_port()
    server = {name: value for name, [value] in parse_qs(url.query).items()}
    with create_temporary_directory() as directory, (directory / "log").open("wb") as log:
        config = directory / "pgbouncer.ini"
        config.write_text(
            _CONFIG.format(name=url.path[1:], listen_port=port, connections=pool_size, **server)
        )
        config.chmod(0o644)
        # Like PostgreSQL it refuses to run as root, and only PostgreSQL's user may use the socket.
        as_postgres = Account.for_cluster(directory / "none").process_options
        with subprocess.Popen([PGBOUNCER, config], stdout=log, stderr=log, **as_postgres) as process:

            def is_listening():
                assert process.poll() is None, (directory / "log").read_text()
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", port)) == 0

            try:
                wait_until(is_listening, "PgBouncer to start")
                yield f"postgresql://postgres@127.0.0.1:{port}/pooled"
            finally:
                process.kill()

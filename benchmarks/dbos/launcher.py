"""Starts `server.py` with a separate interpreter, since DBOS is not a dependency of Switchyard."""

import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.support.service import find_free_port
from tests.support.waiting import wait_until


@contextmanager
def run_dbos(python, database_url, remote_url):
    """Run one worker per core, its fastest configuration. Yield the URLs and the processes."""
    subprocess.run(
        [Path(python).with_name("dbos"), "migrate", "-s", database_url], check=True, capture_output=True
    )
    port = find_free_port()
    url = f"http://127.0.0.1:{port}"
    options = f"--port {port} --workers {os.cpu_count()} --log-level warning --timeout-keep-alive 75"
    server = subprocess.Popen(
        [python, "-m", "uvicorn", "server:app", "--app-dir", Path(__file__).parent, *options.split()],
        env=os.environ | {"DATABASE_URL": database_url, "REMOTE_URL": remote_url},
    )

    def is_ready():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/v1/executions", trust_env=False).is_success

    try:
        wait_until(is_ready, "DBOS to start")
        yield [url], [psutil.Process(server.pid)]
    finally:
        server.terminate()
        server.wait()

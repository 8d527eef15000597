"""`switchyard serve`, as a separate process."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.api import ApiClient
from tests.support.postgres import create_temporary_directory, query
from tests.support.waiting import TIMEOUT_SECONDS, wait_until

ADMIN_KEY = "key-for-tests"
SWITCHYARD = Path(sys.executable).with_name("switchyard")


def find_free_port():
    """Return a port in TIME_WAIT: the kernel gives it to no parallel test, but SO_REUSEADDR can bind it."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


class Service:
    """One server. It keeps its port, directory and database across restarts.

    `settings` are the SWITCHYARD_* variables without that prefix, in either case; None leaves one unset.
    `arguments` follow `serve`, and `environment` holds any other variables.
    """

    # The test suite sets `ForkedProcess`. Benchmarks run the installed program, whose memory they measure.
    process_class = subprocess.Popen

    def __init__(self, directory, *arguments, environment=None, **settings):
        self.directory = directory
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.arguments = arguments
        self.environment = environment or {}
        self.settings = {"admin_key": ADMIN_KEY, "data_dir": directory / "data"}
        self.process = None
        self._update_settings(settings)
        self.api = ApiClient(self.url, self.settings["admin_key"])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.close()
        if self.process:
            self.stop()

    @property
    def database_url(self):
        return self.settings["database_url"]

    @property
    def log(self):
        """Both output streams of the latest start."""
        return (self.directory / "log").read_text()

    def launch(self, **settings):
        """Start the process, without waiting for it."""
        self._update_settings(settings)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SWITCHYARD_")}
        overrides = {
            f"SWITCHYARD_{name.upper()}": str(value)
            for name, value in self.settings.items()
            if value is not None
        }
        with (self.directory / "log").open("wb") as log, Path(os.devnull).open("rb") as no_input:
            self.process = self.process_class(
                [SWITCHYARD, "serve", "--port", str(self.port), *self.arguments],
                env=inherited | overrides | self.environment,
                stdin=no_input,
                stdout=log,
                stderr=log,
            )
        return self

    def wait_until_ready(self):
        wait_until(self._is_ready, "the service to start")
        return self

    def start(self, **settings):
        return self.launch(**settings).wait_until_ready()

    def stop(self):
        """Send SIGTERM, and return the exit code."""
        self.process.terminate()
        try:
            return self.process.wait(TIMEOUT_SECONDS)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def query(self, statement, *arguments):
        return query(self.database_url, statement, *arguments)

    def _update_settings(self, settings):
        self.settings |= {name.lower(): value for name, value in settings.items()}

    def _is_ready(self):
        assert self.process.poll() is None, f"the service exited:\n{self.log}"
        try:
            return self.api.get(f"{self.url}/readyz").is_success
        except httpx.TransportError:
            return False


@contextmanager
def run_service(database_url, **settings):
    """Run a server in a temporary directory."""
    with (
        create_temporary_directory() as directory,
        Service(directory, database_url=database_url, **settings) as service,
    ):
        yield service.start()

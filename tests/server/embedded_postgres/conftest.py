import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.server.embedded_postgres.support import get_pid_file, wait_until
from tests.support.postgres import create_temporary_directory


@pytest.fixture
def scratch_directory():
    with create_temporary_directory() as directory:
        yield directory


@pytest.fixture
def data_dir(scratch_directory):
    return scratch_directory / "data"


@pytest.fixture
def strict_umask():
    previous_umask = os.umask(0o077)
    yield
    os.umask(previous_umask)


@pytest.fixture
def start_service(scratch_directory):
    """Return a function that starts the stub service in a new process group, returning it and its URL."""
    started = []

    def start(data_dir, *arguments, **variables):
        service = subprocess.Popen(
            [sys.executable, "-m", "tests.server.embedded_postgres.service", data_dir, *map(str, arguments)],
            cwd=Path(__file__).parents[3],
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        started.append((service, data_dir))
        url = service.stdout.readline().strip()
        assert url, "the service did not start"
        return service, url

    yield start
    for service, directory in started:
        with service:
            service.send_signal(signal.SIGINT)
        wait_until(lambda directory=directory: not get_pid_file(directory).exists())

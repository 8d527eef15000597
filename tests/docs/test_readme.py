"""The README's quick start works as written."""

import os
import shutil
import subprocess

import pytest

from tests.docs.pages import README, ROOT, list_code_blocks
from tests.docs.sessions import run_bash
from tests.support.postgres import create_temporary_directory
from tests.support.service import find_free_port
from tests.support.waiting import TIMEOUT_SECONDS, wait_until

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="the README uses curl")

START, CALL_BACK, CANCEL = list_code_blocks(README, "sh")[:3]
ACTIVATE = CALL_BACK.splitlines()[0]


class Terminals:
    """The first terminal runs the service, and the second runs commands."""

    def __init__(self, directory):
        self.log = directory / "log"
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("SWITCHYARD_")
        }
        self.environment |= {"PORT": str(find_free_port()), "SWITCHYARD_DATA_DIR": str(directory / "data")}
        with self.log.open("wb") as log:
            self.server_process = subprocess.Popen(
                START.split(), cwd=ROOT, env=self.environment, stdout=log, stderr=log
            )

    def is_ready(self):
        assert self.server_process.poll() is None, self.log.read_text()
        return "curl" in self.log.read_text()

    def run_commands(self, lines):
        return run_bash(f"set -e\n{lines}", ROOT, self.environment)


@pytest.fixture(scope="module")
def terminals():
    with create_temporary_directory() as directory:
        terminals = Terminals(directory)
        try:
            wait_until(terminals.is_ready, "the startup banner")
            yield terminals
        finally:
            terminals.server_process.terminate()
            terminals.server_process.wait(TIMEOUT_SECONDS)


def test_the_lines_that_the_service_prints_run_a_workflow(terminals):
    suggested = terminals.log.read_text().partition("another terminal:")[2]

    assert '"output":{"greeting":"Hello, world!"}' in terminals.run_commands(suggested)


def test_a_callback_resumes_a_wait(terminals):
    before, _, after = terminals.run_commands(CALL_BACK).partition('{"accepted":true}')

    assert "paid is waiting" in before
    assert "payment completed" in after


def test_a_cancel_runs_the_undos(terminals):
    output = terminals.run_commands(f"{ACTIVATE}\n{CANCEL}")

    assert "fulfilment v1  cancelled" in output
    assert output.index('"refunded": "card-A-7"') < output.index('"released": "stock-A-7"')

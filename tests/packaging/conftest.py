import os
import sys

import pytest

from tests.packaging.commands import run_command


@pytest.fixture
def install(tmp_path):
    """Install into a new environment, on PACKAGING_PYTHON if that is set, and return its `bin` directory."""

    def install(requirement):
        run_command(os.environ.get("PACKAGING_PYTHON", sys.executable), "-m", "venv", tmp_path / "venv")
        run_command(tmp_path / "venv/bin/pip", "install", "--quiet", "--no-compile", requirement)
        return tmp_path / "venv/bin"

    return install

"""A public generator can make a working client from `openapi/`."""

import json
import os
from pathlib import Path

import pytest

from scripts.generate_files import ROOT
from tests.cli.terminal import get_clean_environment
from tests.packaging.commands import run_command
from tests.support.api import generate_name
from tests.support.service import ADMIN_KEY

pytestmark = pytest.mark.packaging

DOCUMENT = ROOT / "openapi/openapi.json"


def test_a_generated_client_runs_a_workflow_to_its_end(install, service, tmp_path):
    # A separate environment, since it needs other versions of typer and httpx.
    bin_directory = install("openapi-python-client==0.29.1")
    environment = get_clean_environment() | {
        "PATH": f"{bin_directory}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(tmp_path),
    }
    generate = ("generate", "--path", DOCUMENT, "--meta", "none", "--output-path", tmp_path / "generated")

    run_command(bin_directory / "openapi-python-client", *generate, env=environment, cwd=tmp_path)

    paths = json.loads(DOCUMENT.read_text())["paths"].values()
    generated_operations = {path.stem for path in tmp_path.glob("generated/api/*/[!_]*.py")}
    assert generated_operations == {operation["operationId"] for path in paths for operation in path.values()}
    script = Path(__file__).with_name("use_generated_client.py")
    stdout = run_command(
        bin_directory / "python", script, service.url, ADMIN_KEY, generate_name(), env=environment
    )
    assert json.loads(stdout) == {"status": "completed", "output": 42, "nodes": ["paid", "total"]}

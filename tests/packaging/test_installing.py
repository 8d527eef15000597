"""The package contains everything that the service needs, and runs without the checkout."""

import re
import shutil
import sys
import zipfile

import httpx
import pytest

from scripts.generate_files import ROOT
from switchyard.data_directory import list_running_servers
from tests.cli.terminal import Terminal
from tests.packaging.commands import run_command
from tests.support.nodes import chain, node
from tests.support.postgres import create_temporary_directory
from tests.support.waiting import wait_until

pytestmark = pytest.mark.packaging

WORKFLOW = {
    "nodes": chain(
        node("ask", "approval", {"title": "Go on?", "assignees": ["finance"]}),
        node("sum", "script", {"code": "sum(range(5))"}),
    )
}


@pytest.fixture
def source(tmp_path):
    """A copy of the files that git does not ignore. Building in the checkout could include stale files."""
    names = run_command("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "source" / name)
    return tmp_path / "source"


def assert_installation_serves(bin_directory):
    with (
        create_temporary_directory() as directory,
        Terminal(directory, bin_directory / "switchyard", data_dir=directory / "data") as cli,
    ):
        server = cli.start("serve", "--port", "0")
        wait_until(lambda: list_running_servers(directory / "data") or server.process.poll() is not None)
        assert server.process.poll() is None, server.stderr
        [(url, _)] = list_running_servers(directory / "data")

        run_process = cli.start("run", cli.write_file("sum.json", WORKFLOW))
        run_process.wait_for_stderr("switchyard approve")
        [approval] = cli("approvals", "--json").json
        with httpx.Client(base_url=url, trust_env=False, follow_redirects=True) as web:
            assert "Go on?" in web.get(approval["links"]["finance"]).text
            assert web.get("/docs").is_success
            assets = re.findall(r'"(/console/[^"]+\.(?:css|js)[^"]*)"', web.get("/console").text)
            assert assets
            assert all(web.get(asset, follow_redirects=False).is_success for asset in assets)
        cli("approve", approval["id"])

        assert run_process.wait_for_exit().json == 10
        cli("test", ROOT / "examples")


def test_a_wheel_has_every_file_and_serves(source, install, tmp_path):
    expected = {
        f"{package}/{path.relative_to(source / directory)}"
        for directory, package in (("app/switchyard", "switchyard"), ("migrations", "switchyard/migrations"))
        for path in (source / directory).rglob("*")
        if path.is_file()
    }

    run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path / "dist", source)

    [wheel] = (tmp_path / "dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {name for name in names if ".dist-info/" not in name} == expected
    assert any(name.endswith("/LICENSE") for name in names)
    shutil.rmtree(source)
    assert_installation_serves(install(wheel))


def test_an_install_from_a_git_url_serves(source, install):
    run_command("git", "init", cwd=source)
    run_command("git", "add", "--all", cwd=source)
    run_command(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "All", cwd=source
    )

    bin_directory = install(f"git+{source.as_uri()}")

    shutil.rmtree(source)
    assert_installation_serves(bin_directory)

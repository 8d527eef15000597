"""Runs the shell sessions in the introductory docs."""

from tests.cli.walkthrough import DocsRunner
from tests.support.postgres import create_temporary_directory
from tests.support.service import ADMIN_KEY


def test_tutorial_runs_in_empty_directory():
    with (
        create_temporary_directory() as directory,
        DocsRunner(directory, data_dir=directory / "data") as runner,
    ):
        assert runner.run_page("tutorial.md") > 10


def test_testing_page_runs_offline(tmp_path):
    with DocsRunner(tmp_path, data_dir=tmp_path / "no-data") as runner:
        assert runner.run_page("testing.md")


def test_client_page_runs(tmp_path, service):
    with DocsRunner(tmp_path, url=service.url, key=ADMIN_KEY) as runner:
        assert runner.run_page("client.md")

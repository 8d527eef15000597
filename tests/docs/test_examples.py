"""The manual's definitions are valid, their cases pass, and its shell sessions give the documented output."""

import shutil
import subprocess

import pytest

from tests.docs.pages import DOCS, README, get_page_name, save_files
from tests.docs.sessions import parse_steps, run_page_session
from tests.support.postgres import create_temporary_directory
from tests.support.service import SWITCHYARD, Service

CONSTRUCTS = sorted((DOCS / "workflows").glob("*.md"))
OTHERS = [
    DOCS / f"{name}.md"
    for name in ("definitions", "executions", "api", "api-keys", "retrying-cancelling-pausing")
]
PAGES = [README, *OTHERS, *CONSTRUCTS]


@pytest.fixture(scope="module")
def page_directories(tmp_path_factory):
    directories = {page: tmp_path_factory.mktemp(page.stem) for page in PAGES}
    for page, directory in directories.items():
        save_files(page, directory)
    return directories


@pytest.fixture(scope="module")
def server(postgres):
    with (
        create_temporary_directory() as directory,
        Service(directory, database_url=postgres.create_database(), secret_website="open-sesame") as service,
    ):
        yield service.start()


def run_cli(*arguments):
    result = subprocess.run([SWITCHYARD, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_the_definitions_have_no_problems_or_warnings(tmp_path):
    for page in PAGES:
        save_files(page, tmp_path)

    assert "warning" not in run_cli("validate", tmp_path)


def test_the_cases_pass(page_directories):
    run_cli("test", *(directory for directory in page_directories.values() if (directory / "tests").exists()))


@pytest.mark.skipif(not shutil.which("curl"), reason="the pages use curl")
@pytest.mark.parametrize("page", list(filter(parse_steps, PAGES)), ids=get_page_name)
def test_shell_session_matches_page(page, page_directories, server):
    run_page_session(page, page_directories[page], server)


def test_each_construct_has_an_example_that_runs(page_directories):
    assert [
        page.name
        for page in CONSTRUCTS
        if not (parse_steps(page) or (page_directories[page] / "tests").exists())
    ] == []

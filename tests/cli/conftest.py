import pytest

from tests.cli.terminal import Terminal
from tests.support.service import ADMIN_KEY


@pytest.fixture
def offline_cli(tmp_path):
    """A terminal in an empty directory, with no server."""
    with Terminal(tmp_path, data_dir=tmp_path / "no-data") as terminal:
        yield terminal


@pytest.fixture
def cli(offline_cli, service):
    """The same terminal, configured for the shared server."""
    offline_cli.configure(url=service.url, key=ADMIN_KEY)
    return offline_cli

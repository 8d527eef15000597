import pytest

from tests.examples.integrations import SECRETS
from tests.examples.mock_servers import MockRemoteServices, MockSmtpServer
from tests.support.postgres import create_temporary_directory
from tests.support.service import Service


@pytest.fixture(scope="package")
def smtp_server():
    with MockSmtpServer() as server:
        yield server


@pytest.fixture
def remote_services():
    with MockRemoteServices() as server:
        yield server


@pytest.fixture(scope="package")
def integration_service(postgres, smtp_server):
    """A service with the secrets and the mail server that the integrations need."""
    settings = {f"secret_{name}": value for name, value in SECRETS.items()}
    settings |= {"smtp_url": smtp_server.url, "smtp_from": "flows@example.com"}
    with (
        create_temporary_directory() as directory,
        Service(directory, database_url=postgres.create_database(), **settings) as service,
    ):
        yield service.start()
        assert "Traceback" not in service.log

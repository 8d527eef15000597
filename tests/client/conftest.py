import pytest

from switchyard.client import Client
from tests.support.service import ADMIN_KEY


@pytest.fixture
def client(service):
    with Client(service.url, ADMIN_KEY) as client:
        yield client

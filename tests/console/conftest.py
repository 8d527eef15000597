from contextlib import ExitStack

import pytest

from tests.console.support import ConsoleClient
from tests.support.api import assert_status, generate_name
from tests.support.service import ADMIN_KEY


@pytest.fixture
def create_key(api):
    def create(*scopes, **grants):
        return assert_status(
            api.post("/keys", json={"name": generate_name("key"), "scopes": scopes, **grants}), 201
        )

    return create


@pytest.fixture
def create_session(service):
    """Factory for a console client that is signed in with an API key."""
    with ExitStack() as stack:
        yield lambda key: stack.enter_context(ConsoleClient(service.url)).sign_in(key)


@pytest.fixture
def console(create_session):
    return create_session(ADMIN_KEY)

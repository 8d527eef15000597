"""One PostgreSQL for each pytest worker, and real servers on it. Each starts when a test first needs it."""

import gc
import signal
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("tests.support")
pytest_plugins = ["tests.support.effect_fixtures"]

from tests.support.fork_server import ForkedProcess  # noqa: E402
from tests.support.mock_http_server import MockHttpServer  # noqa: E402
from tests.support.postgres import create_temporary_directory, run_temporary_postgres  # noqa: E402
from tests.support.service import Service, run_service  # noqa: E402

# A shell's background job ignores Ctrl-C, and so would every process that the tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)
Service.process_class = ForkedProcess


def pytest_collection_finish():
    gc.freeze()  # Every full collection would otherwise traverse all imported modules.


@pytest.fixture(scope="session")
def postgres():
    with run_temporary_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def service(postgres):
    """Shared, with default settings. A test that stops it or pauses its queue needs `start_service`."""
    with run_service(postgres.create_database()) as shared:
        yield shared
        assert "Traceback" not in shared.log


@pytest.fixture(scope="session")
def api(service):
    return service.api


@pytest.fixture
def create_service(postgres):
    """Creates a `Service` without starting it. It gets an empty database, unless `database_url` is given."""
    with ExitStack() as stack:

        def create(*arguments, **settings):
            if "database_url" not in map(str.lower, settings):
                settings["database_url"] = postgres.create_database()
            service = Service(stack.enter_context(create_temporary_directory()), *arguments, **settings)
            stack.callback(lambda: service.process and print(service.log))  # Shown if the test has failed.
            return stack.enter_context(service)

        yield create


@pytest.fixture
def start_service(create_service):
    """Starts a server for this test alone, as in `start_service(max_nodes=5).api`."""
    return lambda *arguments, **settings: create_service(*arguments, **settings).start()


@pytest.fixture
def start_http_server():
    """Starts a server for workflows to call, as in `start_http_server(503, 200).url`."""
    with ExitStack() as stack:
        yield lambda *responses: stack.enter_context(MockHttpServer(*responses))

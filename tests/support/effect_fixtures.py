"""Fixtures for a service configured with secrets, an SMTP server and a trace collector."""

from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller

from tests.support.effect_helpers import SECRETS
from tests.support.mock_http_server import MockHttpServer
from tests.support.postgres import create_temporary_directory
from tests.support.service import Service, find_free_port


class RecordingSmtpHandler(list):
    """Records messages. Rejects recipients at refused.example and echoes the address, as real servers do."""

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.endswith("@refused.example"):
            return f"550 <{address}>: no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture(scope="module")
def effects_smtp_server():
    controller = Controller(RecordingSmtpHandler(), hostname="127.0.0.1", port=find_free_port())
    controller.start()
    yield controller
    controller.stop()


@pytest.fixture
def received_emails(effects_smtp_server):
    effects_smtp_server.handler.clear()
    return effects_smtp_server.handler


@pytest.fixture(scope="module")
def trace_collector():
    with MockHttpServer() as server:
        yield server


@pytest.fixture(scope="module")
def allowlisted_server():
    """The only private host in `allowed_hosts`, so the only one that a URL built from data may target."""
    with MockHttpServer() as server:
        yield server


@pytest.fixture(scope="module")
def effects_service(postgres, effects_smtp_server, trace_collector, allowlisted_server):
    """A module that uses this overrides `service` and `api` to point at it."""
    settings = {f"secret_{name}": secret for name, secret in SECRETS.items()} | {
        "secret_HOOK_URL": f"{allowlisted_server.url}/hooks/{SECRETS['PLAIN']}-in-a-url",
        "database_url": postgres.create_database(),
        "allowed_hosts": allowlisted_server.url.removeprefix("http://"),
        "smtp_url": f"smtp://127.0.0.1:{effects_smtp_server.port}",
        "smtp_from": "flows@shop.example",
        "max_calls_per_host": 4,
        "max_value_bytes": 100_000,
        "log_level": "debug",
        "log_format": "json",
    }
    tracing_environment = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": trace_collector.url,
        "OTEL_BSP_SCHEDULE_DELAY": "100",
    }
    with (
        create_temporary_directory() as directory,
        Service(directory, environment=tracing_environment, **settings) as dedicated_service,
    ):
        yield dedicated_service.start()
        assert "Traceback" not in dedicated_service.log

import asyncio
from email import message_from_string, policy

import pytest
from aiosmtpd.smtp import SMTP, AuthResult

from switchyard.effects.email.mime import EmailRequest
from switchyard.effects.email.smtp import SmtpClient
from switchyard.values.smtp_urls import validate_smtp_url
from tests.effects.support import classify_error, expect_attempt_error

pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore:Session.login_data is deprecated")]


class MockSmtpServer:
    def __init__(self):
        self.messages, self.logins, self.rejections, self.data_reply = [], [], {}, "250 OK"

    def authenticate(self, server, session, envelope, mechanism, credentials):
        self.logins.append(tuple(credentials))
        return AuthResult(success=credentials.password == b"p@ss/word", handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address not in self.rejections:
            envelope.rcpt_tos.append(address)
        return self.rejections.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        message = message_from_string(envelope.content.decode(), policy=policy.default)
        self.messages.append((envelope.rcpt_tos, message))
        return self.data_reply

    async def handle_QUIT(self, server, session, envelope):
        return "421 Trouble after the mail was accepted"

    def send(self, userinfo="", **fields):
        defaults = {"to": ["finance@example.com"], "cc": [], "sender": None, "subject": "Hi", "text": "Hello"}
        client = SmtpClient(f"{self.scheme}://{userinfo}127.0.0.1:{self.port}", "flows@example.com")
        mail = EmailRequest(**defaults | {"html": None, "idempotency_key": "node-run"} | fields)
        return asyncio.wait_for(client.send(mail), 20)


@pytest.fixture
async def start_smtp_server():
    servers = []

    async def start(tls=None, **options):
        mock_server = MockSmtpServer()
        options |= {"hostname": "mock", "authenticator": mock_server.authenticate, "auth_require_tls": False}
        loop = asyncio.get_running_loop()
        mock_server.server = await loop.create_server(
            lambda: SMTP(mock_server, **options), "127.0.0.1", 0, ssl=tls
        )
        mock_server.scheme, mock_server.port = (
            "smtps" if tls else "smtp",
            mock_server.server.sockets[0].getsockname()[1],
        )
        servers.append(mock_server.server)
        return mock_server

    yield start
    for server in servers:
        server.close()


async def test_non_ascii_headers_and_body_round_trip(start_smtp_server):
    server = await start_smtp_server()
    to = ["Büro <buero@bücher.example>", r'"Sales, \"East\"" <sales@example.com>']
    text = "Grüße\n.\n" + "x" * 2000 + "\n"
    output = await server.send(to=to, cc=["sales@example.com"], subject="注文", text=text, html="<p>é</p>")
    ((recipients, message),) = server.messages
    assert recipients == ["buero@xn--bcher-kva.example", "sales@example.com"]
    assert [address.display_name for address in message["To"].addresses] == ["Büro", 'Sales, "East"']
    assert (message["Subject"], message["Message-ID"]) == ("注文", output["message_id"])
    assert message.get_body(["plain"]).get_content().splitlines() == text.splitlines()
    assert message.get_body(["html"]).get_content().strip() == "<p>é</p>"


async def test_message_id_derives_from_idempotency_key(start_smtp_server):
    server = await start_smtp_server()
    first, repeated, other = [await server.send(idempotency_key=key) for key in "aab"]
    assert first == repeated != other


async def test_non_ascii_local_part_requires_smtputf8(start_smtp_server):
    ascii_server, utf8_server = (
        await start_smtp_server(enable_SMTPUTF8=False),
        await start_smtp_server(enable_SMTPUTF8=True),
    )
    assert "SMTPUTF8" in (await expect_attempt_error(ascii_server.send(to=["büro@example.com"]))).message
    await utf8_server.send(to=["büro@example.com"])
    assert (utf8_server.messages[0][0], utf8_server.messages[0][1]["To"]) == (
        ["büro@example.com"],
        "büro@example.com",
    )


@pytest.mark.parametrize(
    "subject", ["a\r\nBcc: b@example.com", "=?utf-8?q?a=0ABcc:_b?=", "x" * 3000, "é " * 600 + "."]
)
async def test_subject_cannot_inject_headers(start_smtp_server, subject):
    server = await start_smtp_server()
    await server.send(subject=subject)
    assert (server.messages[0][1]["Subject"], server.messages[0][1]["Bcc"]) == (
        subject.replace("\r\n", " "),
        None,
    )


@pytest.mark.parametrize(
    "address",
    [
        "finance",
        "a@",
        "a b@example.com",
        "a@example.com, b@example.com",
        "a@example.com <b@example.com>",
        "A <a@example.com>, B <b@example.com>",
        "all: a@example.com;",
        "a@example.com\r\nBcc: b@example.com",
        "A\n <a@example.com>",
    ],
)
async def test_invalid_address_is_rejected(start_smtp_server, address):
    server = await start_smtp_server()
    for fields in ({"to": [address]}, {"cc": [address]}, {"sender": address}):
        error = await expect_attempt_error(server.send(**fields))
        assert (classify_error(error), error.details) == (
            ("error", "invalid_config", False),
            {"address": address},
        )
    assert server.messages == []


async def test_error_names_missing_setting():
    mail = EmailRequest(
        to=["a@example.com"], cc=[], sender=None, subject="", text="", html=None, idempotency_key=""
    )
    for url, setting in ((None, "SWITCHYARD_SMTP_URL"), ("smtp://127.0.0.1", "SWITCHYARD_SMTP_FROM")):
        error = await expect_attempt_error(SmtpClient(url, None).send(mail))
        assert (classify_error(error), setting in error.message) == (("error", "invalid_config", False), True)


@pytest.mark.parametrize(("code", "retryable"), [(451, True), (550, False)])
async def test_rejected_recipient_fails_entire_message(start_smtp_server, code, retryable):
    server = await start_smtp_server()
    server.rejections["b@example.com"] = server.data_reply = f"{code} No"
    error = await expect_attempt_error(server.send(to=["a@example.com", "b@example.com"]))
    assert (classify_error(error), server.messages) == (("failed", "smtp", retryable), [])
    assert error.details == {"reply_code": code, "recipient": "b@example.com"}
    assert classify_error(await expect_attempt_error(server.send())) == ("failed", "smtp", retryable)


async def test_connection_failure_is_retryable(start_smtp_server):
    server = await start_smtp_server()
    server.server.close()
    error = await expect_attempt_error(server.send())
    assert (classify_error(error), "connection refused" in error.message) == (
        ("failed", "connection", True),
        True,
    )


@pytest.mark.parametrize("tls_option", ["tls", "tls_context"], ids=["smtps", "starttls"])
async def test_credentials_require_verified_tls(start_smtp_server, create_tls_context, tls_option):
    server = await start_smtp_server(**{tls_option: create_tls_context()})
    await server.send("flows%40example.com:p%40ss%2Fword@")
    assert (server.logins, len(server.messages)) == ([(b"flows@example.com", b"p@ss/word")], 1)
    assert classify_error(await expect_attempt_error(server.send("flows:wrong@"))) == (
        "failed",
        "smtp",
        False,
    )
    for tls in (create_tls_context(trusted=False), create_tls_context("other.example")):
        server = await start_smtp_server(**{tls_option: tls})
        error = await expect_attempt_error(server.send("flows:password@"))
        assert (error.code, "certificate" in error.message, server.logins) == ("connection", True, [])


async def test_credentials_are_not_sent_in_plaintext(start_smtp_server):
    server = await start_smtp_server()
    assert "TLS" in (await expect_attempt_error(server.send("flows:password@"))).message
    assert server.logins == server.messages == []


@pytest.mark.parametrize(
    "url", ["mail:25", "http://mail", "smtp://", "smtp://mail:x", "smtp://a..b", "smtp://u:1/hidden@mail"]
)
def test_invalid_url_is_rejected_without_quoting_it(url):
    with pytest.raises(ValueError, match="expected smtp://") as caught:
        validate_smtp_url(url)
    assert "hidden" not in str(caught.value)

"""Local mock servers for the example integrations."""

import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from aiosmtpd.controller import Controller

from tests.support.service import find_free_port
from tests.support.waiting import wait_until


class Request(NamedTuple):
    # Such as "POST /api.stripe.com/v1/refunds".
    route: str
    query: dict
    headers: dict
    body: object


class MockRemoteServices(ThreadingHTTPServer):
    """Mocks all remote services. The first path segment is the mocked host."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.responses, self.requests = {}, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def set_responses(self, route, *responses):
        """Set the (status, body) `responses` for `route`. The last one repeats."""
        self.responses[route] = list(responses)

    def get_requests(self, route):
        return [request for request in self.requests if request.route == route]


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        url, raw = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        request_body = (
            json.loads(raw) if self.headers["Content-Type"] == "application/json" else dict(parse_qsl(raw))
        )
        route = f"{self.command} {url.path}"
        self.server.requests.append(
            Request(route, dict(parse_qsl(url.query)), dict(self.headers), request_body)
        )
        responses = self.server.responses.get(route, [(418, "no such route")])
        status, body = responses.pop(0) if len(responses) > 1 else responses[0]
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST = do_DELETE = respond

    def log_message(self, *_):
        pass


class MockSmtpServer:
    def __init__(self):
        self._controller = Controller(self, "127.0.0.1", find_free_port(), server_hostname="mail")
        self.url = f"smtp://127.0.0.1:{self._controller.port}"
        self._received = []

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    async def handle_DATA(self, server, session, envelope):
        self._received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def wait_for_messages(self, address, at_least):
        def get_messages():
            messages = [message for message in self._received if message["To"] == address]
            return messages if len(messages) >= at_least else None

        return wait_until(get_messages, f"{at_least} mails to {address}")

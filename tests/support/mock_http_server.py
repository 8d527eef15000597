"""A mock HTTP server on loopback, for the service to call."""

import json
import select
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.waiting import wait_until


class RecordedRequest(NamedTuple):
    method: str
    target: str
    headers: dict
    body: bytes
    received_at: float


class MockResponse(NamedTuple):
    """A `body` that is not bytes is sent as JSON."""

    status: int = 200
    body: object = b""
    headers: dict | None = None


# Responds with 200 after `release()`, unless the client has disconnected by then.
HANG = object()
# Closes the connection without a response.
DISCONNECT = object()


class MockHttpServer(ThreadingHTTPServer):
    """Each response is a status, a `MockResponse`, HANG, DISCONNECT, or a function of the request.

    The last response repeats.
    """

    request_queue_size = 1024

    def __init__(self, *responses):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.disconnect_count = [], 0
        self._released, self._lock = threading.Event(), threading.Lock()
        self.set_responses(*responses or [200])
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.release()
        self.shutdown()
        self.server_close()

    @property
    def idempotency_keys(self):
        return [request.headers["idempotency-key"] for request in self.requests]

    def set_responses(self, *responses):
        self._responses = list(responses)

    def release(self):
        self._released.set()

    def wait_for_requests(self, count=1):
        """Return the requests, once there are at least `count`."""
        wait_until(lambda: len(self.requests) >= count, f"call number {count}")
        return self.requests

    def create_response(self, request, connection):
        with self._lock:
            self.requests.append(request)
            response = self._responses.pop(0) if len(self._responses) > 1 else self._responses[0]
        if response is HANG:
            return self._wait_until_released(connection)
        response = response(request) if callable(response) else response
        return MockResponse(response) if isinstance(response, int) else response

    def _wait_until_released(self, connection):
        poller = select.poll()
        poller.register(connection, select.POLLIN)
        while not self._released.is_set():
            if poller.poll(50):
                with self._lock:
                    self.disconnect_count += 1
                return DISCONNECT
        return MockResponse()


class _Handler(BaseHTTPRequestHandler):
    def handle_any_method(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = RecordedRequest(self.command, self.path, headers, body, time.time())
        response = self.server.create_response(request, self.connection)
        if response is DISCONNECT:
            return
        is_json = not isinstance(response.body, bytes)
        body = json.dumps(response.body).encode() if is_json else response.body
        self.send_response(response.status)
        default_headers = {
            "Content-Type": "application/json" if is_json else "text/plain",
            "Content-Length": len(body),
        }
        for name, value in (default_headers | (response.headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = handle_any_method

    def log_message(self, *_):
        pass

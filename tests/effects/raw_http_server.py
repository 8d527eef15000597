"""A loopback server that responds with the given raw bytes, so that it can also send malformed HTTP."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

HANG, DROP, PAUSE = object(), object(), object()


class RecordedRequest(NamedTuple):
    method: str
    target: str
    headers: dict
    body: bytes


def build_response(status=200, body=b"", *headers):
    head = "\r\n".join([f"HTTP/1.1 {status} X", f"Content-Length: {len(body)}", *headers])
    return head.encode("latin-1") + b"\r\n\r\n" + body


def build_redirect(location, status=302):
    return build_response(status, b"", f"Location: {location}")


class RawHttpServer:
    """Each response is bytes, or a list of bytes, PAUSE, HANG and DROP. The last response repeats."""

    def __init__(self, responses):
        self.responses, self.requests, self.connection_count = list(responses or [build_response()]), [], 0
        self.request_received, self.connection_closed = asyncio.Event(), asyncio.Event()

    async def start(self, tls):
        self.server = await asyncio.start_server(self._handle_connection, "127.0.0.1", 0, ssl=tls)
        self.port = self.server.sockets[0].getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"

    async def _handle_connection(self, reader, writer):
        self.connection_count += 1
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while await self._handle_request(reader, writer):
                pass
        writer.close()
        self.connection_closed.set()

    async def _handle_request(self, reader, writer):
        request_line, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        self.requests.append(RecordedRequest(*request_line.split()[:2], headers, body))
        self.request_received.set()
        steps = self.responses.pop(0) if len(self.responses) > 1 else self.responses[0]
        for step in steps if isinstance(steps, list) else [steps]:
            if step is PAUSE:
                await asyncio.sleep(0.05)
                continue
            if step is HANG:
                await reader.read()
            if step is HANG or step is DROP:
                return False
            writer.write(step)
        return True

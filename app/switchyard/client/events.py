"""Reads an execution's server-sent events, reconnecting when the connection drops."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Final

import httpx
import msgspec

from switchyard.client.models import Event, StageEvent, StatusEvent
from switchyard.client.transport import Transport

_EVENT_TYPES: Final[dict[str, type[Event]]] = {"stage": StageEvent, "execution": StatusEvent}
# Longer than the keep-alive interval of a healthy stream.
_IDLE_TIMEOUT_SECONDS: Final = 30
_RECONNECT_DELAY_SECONDS: Final = 0.25


def stream_events(
    transport: Transport, path: str, after: int | None, has_ended: Callable[[], bool]
) -> Iterator[Event]:
    had_ended = False
    while True:
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        response = transport.send_request(
            f"GET {path}", headers=headers, long_poll_seconds=_IDLE_TIMEOUT_SECONDS, stream=True
        )
        try:
            with closing(response):
                if not response.headers.get("content-type", "").startswith("text/event-stream"):
                    raise transport.create_unexpected_response_error(response)
                for event in _parse_events(response.iter_lines()):
                    after = event.id
                    yield event
                    if isinstance(event, StatusEvent) and event.ended:
                        return
            # Closed without a terminal event: either it preceded `after`, or the server is shutting down.
            if had_ended:
                return
        except httpx.RequestError:
            pass
        time.sleep(_RECONNECT_DELAY_SECONDS)
        had_ended = has_ended()


def _parse_events(lines: Iterator[str]) -> Iterator[Event]:
    fields: dict[str, str] = {}
    for line in lines:
        if line:
            name, _, value = line.partition(":")
            fields[name] = value.removeprefix(" ")
            continue
        if event_type := _EVENT_TYPES.get(fields.get("event", "")):
            yield msgspec.convert(msgspec.json.decode(fields["data"]) | {"id": int(fields["id"])}, event_type)
        fields = {}

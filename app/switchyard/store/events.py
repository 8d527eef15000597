"""Buffered events, and the waits subscribed to events. Callers must hold the lock of each event."""

from collections.abc import Iterable
from typing import Final, NamedTuple
from uuid import UUID

from switchyard.engine.rules.events import BUFFER_RETENTION_SECONDS
from switchyard.store import locks
from switchyard.store.database import Connection
from switchyard.store.rows import Row, SpaceSeparatedList, Write, build_unnest, transpose_rows
from switchyard.store.sql import build_index_lookup
from switchyard.store.waits import WaitId

BUFFER_RETENTION: Final = f"interval '{BUFFER_RETENTION_SECONDS} seconds'"


class EventWait(NamedTuple):
    event: bytes
    execution_id: UUID
    key: str
    node: str
    workflow: str
    version: int

    @property
    def wait_id(self) -> WaitId:
        return WaitId(self.execution_id, self.key)


class EventRange(Row):
    """The `count` oldest buffered events with the key `event` that follow the position `after`."""

    event: bytes
    after: int
    count: int


class BufferedEventRow(NamedTuple):
    event: bytes
    position: int
    payload: bytes
    workflows: list[str] | None
    redaction: bytes | None


class NewEvent(Write):
    event: bytes
    payload: bytes
    workflows: SpaceSeparatedList | None
    redaction: bytes | None

    SQL = "events_inserted AS (INSERT INTO buffered_events ({columns}) SELECT {values} FROM {new})"


class EventDeletion(Write):
    event: bytes
    position: int

    SQL = f"""consumed AS (
        DELETE FROM buffered_events USING {{new}}
        WHERE {build_index_lookup("buffered_events.event", "new.event")} AND buffered_events.position = new.position
    )"""


async def lock_events(connection: Connection, events: Iterable[bytes]) -> None:
    """Lock `events`. Required before reading, in order to send an event or to open or close a wait for it."""
    await locks.lock_keys(connection, locks.EVENTS, (int.from_bytes(event) for event in events))


async def lock_event_waits(connection: Connection, events: list[bytes]) -> list[EventWait]:
    rows = await connection.fetch(
        """SELECT event, execution_id, key, node, workflow, version
           FROM (SELECT * FROM waits WHERE event = ANY($1) FOR UPDATE) AS waits,
                LATERAL (SELECT workflow, version FROM executions WHERE id = execution_id OFFSET 0) AS execution
           ORDER BY opened_at, execution_id, seq""",
        events,
    )
    return [EventWait(*row) for row in rows]


async def list_buffered_events(connection: Connection, ranges: list[EventRange]) -> list[BufferedEventRow]:
    rows = await connection.fetch(
        f"""SELECT buffered.* FROM {build_unnest(EventRange)}, LATERAL (
                SELECT event, position, payload, workflows, redaction FROM buffered_events
                WHERE event = new.event AND position > after AND created_at > now() - {BUFFER_RETENTION}
                ORDER BY position LIMIT count
            ) AS buffered ORDER BY position""",
        *transpose_rows(ranges),
    )
    return [BufferedEventRow(*row) for row in rows]

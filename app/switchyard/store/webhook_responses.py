"""Unredacted outputs for waiting webhook requests, stored when the execution's `output` is redacted."""

from uuid import UUID

from switchyard.store.database import Connection
from switchyard.store.rows import UnixTime, Write


class NewResponse(Write):
    execution_id: UUID
    body: bytes
    expires_at: UnixTime

    SQL = "responses_inserted AS (INSERT INTO webhook_responses ({columns}) SELECT {values} FROM {new})"


async def consume_response(connection: Connection, id: UUID) -> bytes | None:
    body: bytes | None = await connection.fetchval(
        "DELETE FROM webhook_responses WHERE execution_id = $1 RETURNING body", id
    )
    return body

"""The console's sessions and one-time sign-in links."""

from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from switchyard.store.database import Connection


class SessionOwner(NamedTuple):
    key_id: UUID | None


async def create_session(
    connection: Connection, digest: bytes, key_id: UUID | None, lifetime: timedelta
) -> None:
    """Insert a session and delete the expired ones, so that the table needs no maintenance job."""
    await connection.execute(
        """WITH expired AS (DELETE FROM console_sessions WHERE expires_at < now())
           INSERT INTO console_sessions (digest, key_id, expires_at) VALUES ($1, $2, now() + $3)""",
        digest,
        key_id,
        lifetime,
    )


async def get_session_owner(connection: Connection, digest: bytes) -> SessionOwner | None:
    row = await connection.fetchrow(
        "SELECT key_id FROM console_sessions WHERE digest = $1 AND expires_at > now()", digest
    )
    return SessionOwner(*row) if row else None


async def consume_session(connection: Connection, digest: bytes) -> bool:
    """Delete the session and return whether it was valid. Only one concurrent caller gets True."""
    return bool(
        await connection.fetchval(
            "DELETE FROM console_sessions WHERE digest = $1 RETURNING expires_at > now()", digest
        )
    )

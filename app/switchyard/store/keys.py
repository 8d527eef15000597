"""API keys."""

from collections.abc import Sequence
from uuid import UUID

from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from switchyard.store.database import Connection
from switchyard.store.tables import ApiKey


async def find_keys(
    connection: Connection, identifiers: list[bytes | UUID]
) -> list[tuple[UUID, str, bytes] | None]:
    """Return the id, name and grants of the key for each of `identifiers` (a hash or an id), or None."""
    rows = await connection.fetch(
        "SELECT hash, id, name, grants FROM api_keys WHERE hash = ANY($1) OR id = ANY($2)",
        [candidate for candidate in identifiers if isinstance(candidate, bytes)],
        [candidate for candidate in identifiers if isinstance(candidate, UUID)],
    )
    keys_by_identifier = {
        identifier: (id, name, grants) for hash, id, name, grants in rows for identifier in (hash, id)
    }
    return [keys_by_identifier.get(candidate) for candidate in identifiers]


async def list_keys(session: AsyncSession, after: UUID | None, limit: int) -> Sequence[ApiKey]:
    query = select(ApiKey).where(ApiKey.id > after) if after else select(ApiKey)
    return (await session.exec(query.order_by(col(ApiKey.id)).limit(limit))).all()

"""The chunks of an execution's history."""

from typing import Final, NamedTuple
from uuid import UUID

from switchyard.store.database import Connection
from switchyard.store.rows import ArrayLiteral, Write
from switchyard.store.sql import build_first_value_query

# A read stops after the chunk that reaches either limit.
_MAX_READ_BYTES: Final = 2**18
_MAX_READ_CHUNKS: Final = 1000


class Chunk(NamedTuple):
    position: int
    entries: bytes


class NewChunk(Write):
    execution_id: UUID
    position: int
    updated_runs: ArrayLiteral | None
    entries: bytes

    SQL = "chunks_inserted AS (INSERT INTO history ({columns}) SELECT {values} FROM {new})"


def _build_bounded_query(condition: str, limit: str) -> str:
    return f"""
        SELECT position, entries FROM (
            SELECT *, sum(octet_length(entries)) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) AS bytes
            FROM history WHERE execution_id = $1 AND {condition} ORDER BY position LIMIT {limit}
        ) AS chunks
        WHERE bytes - octet_length(entries) < {_MAX_READ_BYTES} ORDER BY position
    """


_SELECT_FROM_POSITION: Final = _build_bounded_query(
    f"""position >= {build_first_value_query("position", "history WHERE execution_id = $1 AND position <= $2", "DESC")}
       AND $2 < (SELECT history_length FROM executions WHERE id = $1)""",
    str(_MAX_READ_CHUNKS),
)
_SELECT_RUN_UPDATES: Final = _build_bounded_query(
    "position >= $2 AND updated_runs && $3", "cardinality($3::int[])"
)


async def read_chunks(connection: Connection, id: UUID, position: int) -> list[Chunk]:
    """Return a bounded batch of chunks, from the one containing `position`. Empty if it does not exist yet."""
    return [Chunk(*row) for row in await connection.fetch(_SELECT_FROM_POSITION, id, position)]


async def read_run_updates(connection: Connection, id: UUID, position: int, runs: list[int]) -> list[Chunk]:
    """Return a bounded batch of the chunks from `position` that update any of the node runs `runs`."""
    return [Chunk(*row) for row in await connection.fetch(_SELECT_RUN_UPDATES, id, position, runs)]

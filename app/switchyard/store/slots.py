"""Concurrency slots, and the executions parked until one is free. Callers must hold the keys' locks."""

from uuid import UUID

from switchyard.store.database import Connection
from switchyard.store.inbox import IS_READY
from switchyard.store.rows import Row, Write, build_unnest, transpose_rows
from switchyard.store.sql import build_first_value_query, build_index_lookup


class SlotAcquisition(Write):
    concurrency_key: int
    execution_id: UUID

    SQL = "slots_acquired AS (INSERT INTO concurrency_slots ({columns}) SELECT {values} FROM {new})"


class SlotRelease(Write):
    """Releases a slot, unless a worker holds the lease of one of the execution's abandoned tasks."""

    concurrency_key: int
    execution_id: UUID

    SQL = f"""slots_released AS (
        DELETE FROM concurrency_slots USING {{new}}
        WHERE {build_index_lookup("concurrency_slots.concurrency_key", "new.concurrency_key")}
          AND concurrency_slots.execution_id = new.execution_id
          AND (SELECT bool_or(leased_until > now()) FROM tasks WHERE execution_id = new.execution_id) IS NOT TRUE
    )"""


class _SlotLimit(Row):
    concurrency_key: int
    concurrency_limit: int


async def get_slot_usage(connection: Connection, keys: list[int]) -> dict[int, tuple[int, int | None]]:
    """Return each key's holder count, and the inbox position of the first message parked on it."""
    rows = await connection.fetch(
        f"""SELECT requested, (SELECT count(*) FROM concurrency_slots WHERE concurrency_key = requested),
                  {build_first_value_query("position", "inbox WHERE parked_on = requested")}
           FROM unnest($1::int8[]) AS requested""",
        keys,
    )
    return {
        concurrency_key: (holder_count, first_parked_position)
        for concurrency_key, holder_count, first_parked_position in rows
    }


async def unpark_executions(connection: Connection, limits: dict[int, int]) -> bool:
    """Unpark the oldest executions at their original inbox positions, one for each free slot."""
    has_unparked = await connection.fetchval(
        f"""UPDATE inbox SET parked_on = NULL WHERE NOT {IS_READY} AND execution_id = ANY(ARRAY(
                SELECT parked.execution_id FROM {build_unnest(_SlotLimit)}, LATERAL (
                    SELECT execution_id FROM inbox WHERE parked_on = new.concurrency_key ORDER BY position
                    LIMIT greatest(0, concurrency_limit - (
                        SELECT count(*) FROM concurrency_slots WHERE concurrency_key = new.concurrency_key
                    ))
                ) AS parked
            )) RETURNING true""",
        *transpose_rows(_SlotLimit(key, limit) for key, limit in limits.items()),
    )
    return bool(has_unparked)

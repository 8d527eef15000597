"""Advisory locks, all held until the end of the transaction.

Lock order: executions, concurrency keys, event keys, then waits and effects.
"""

from collections.abc import Iterable
from typing import Final

from switchyard.store.database import Connection

# Namespaces: the first half of each lock key. They start at "SWY" in ASCII, to avoid other programs' locks.
MIGRATION, SCHEDULER, EVENTS, RATES, SLOTS, CRASH_DETECTION = range(0x53575900, 0x53575906)

# Keys are hashed into this many locks, so that one transaction cannot fill PostgreSQL's lock table.
_BUCKET_COUNT: Final = 256


async def try_lock(connection: Connection, namespace: int) -> bool:
    return bool(await connection.fetchval("SELECT pg_try_advisory_xact_lock($1, 0)", namespace))


async def lock_keys(connection: Connection, namespace: int, keys: Iterable[int]) -> None:
    if buckets := sorted({key % _BUCKET_COUNT for key in keys}):
        await connection.execute("SELECT pg_advisory_xact_lock($1, unnest($2::int[]))", namespace, buckets)

"""Best-effort notifications between replicas, over LISTEN/NOTIFY. Correctness never depends on them."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, Final

from switchyard.store.database import Connection, Database

_CHANNEL: Final = "switchyard"


async def send_notification(connection: Connection, payload: str) -> None:
    await connection.execute("SELECT pg_notify($1, $2)", _CHANNEL, payload)


@asynccontextmanager
async def listen_for_notifications(
    database: Database, callback: Callable[[str], None]
) -> AsyncIterator[Callable[[], bool]]:
    """Pass each payload to `callback`. Yield a predicate that is true once the connection has closed."""

    def on_notification(connection: Any, pid: int, channel: str, payload: object) -> None:
        callback(str(payload))

    async with database.open_dedicated_connection() as connection:
        await connection.add_listener(_CHANNEL, on_notification)
        yield connection.is_closed

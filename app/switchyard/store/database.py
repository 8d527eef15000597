"""PostgreSQL connection pools, and the translation of availability errors to `UnavailableError`."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any, Final, TypeAlias, TypeVar

import asyncpg
from sqlalchemy import exc
from sqlalchemy.ext.asyncio import create_async_engine
from sqlmodel.ext.asyncio.session import AsyncSession

from switchyard.store.group_commit import GroupCommitter

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
else:
    Connection = asyncpg.pool.PoolConnectionProxy

T = TypeVar("T")
Item = TypeVar("Item")

_CONNECT_TIMEOUT_SECONDS: Final = 5
_STATEMENT_TIMEOUT_SECONDS: Final = 30
_MAX_DEADLOCK_ATTEMPTS: Final = 5

_UNAVAILABLE_ERRORS: Final = (
    OSError,
    exc.TimeoutError,
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.ReadOnlySQLTransactionError,
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.InsufficientPrivilegeError,
    asyncpg.ObjectNotInPrerequisiteStateError,
    asyncpg.DeadlockDetectedError,
)

_POOLER_ERRORS: Final = (asyncpg.DuplicatePreparedStatementError, asyncpg.InvalidSQLStatementNameError)

# Hot-path statements find rows by key. A plan cached while a queue table was nearly empty would scan it once
# it has grown, and replanning costs more than execution. See also `sql.build_index_lookup`.
_HOT_PATH_PLANNER_SETTINGS: Final = {
    "enable_seqscan": "off",
    "plan_cache_mode": "force_generic_plan",
    "jit": "off",
}

# The best plan for a filter depends on the selectivity of its values.
_DEFAULT_PLANNER_SETTINGS: Final = {"plan_cache_mode": "force_custom_plan", "jit": "off"}

# A replica that freezes while holding locks is disconnected: by the first timeout between statements, and by
# the second while it leaves a large result unread.
_BEGIN: Final = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; "
    "SET LOCAL idle_in_transaction_session_timeout = '8s'; SET LOCAL tcp_user_timeout = '8s'"
)

# Overrides the defaults of a database or role that would change results. A statement that follows a lock must
# see what was committed before it, a GIN scan must return every match, and a commit must survive a crash.
_OVERRIDES: Final = """
    SELECT set_config('default_transaction_isolation', 'read committed', {is_local}),
           set_config('gin_fuzzy_search_limit', '0', {is_local}),
           CASE current_setting('synchronous_commit')
               WHEN 'off' THEN set_config('synchronous_commit', 'on', {is_local})
           END
"""
_SESSION_OVERRIDES: Final = _OVERRIDES.format(is_local="false")
_LOCAL_OVERRIDES: Final = _OVERRIDES.format(is_local="true")

_ARRAY_TYPES: Final = ("bool", "bytea", "float8", "int4", "int8", "timestamptz", "uuid")


class UnavailableError(Exception):
    """The database is unavailable. The outcome of a commit in progress is unknown."""


async def _skip_reset(_: object) -> None:
    """Do nothing: connections hold no state, so the pool's default reset would waste a round trip."""


def _wrap_in_transaction(method: Callable[..., Awaitable[Any]]) -> Any:
    async def run_statement(self: Any, query: str, *arguments: Any, **options: Any) -> Any:
        if query == _BEGIN:
            return await method(self, f"{_BEGIN}; {_LOCAL_OVERRIDES}")
        if self.is_in_transaction() or query.startswith(("ROLLBACK", "VACUUM")):
            return await method(self, query, *arguments, **options)
        return await run_transaction(self, partial(method, **options), query, *arguments)

    return run_statement


class _PoolerConnection(asyncpg.Connection):
    """Runs every statement in an explicit transaction, since a pooler keeps no session settings."""

    execute = _wrap_in_transaction(asyncpg.Connection.execute)
    fetch = _wrap_in_transaction(asyncpg.Connection.fetch)
    fetchrow = _wrap_in_transaction(asyncpg.Connection.fetchrow)
    fetchval = _wrap_in_transaction(asyncpg.Connection.fetchval)


async def _connect(
    *arguments: Any, behind_pooler: bool, **options: Any
) -> "asyncpg.Connection[asyncpg.Record]":
    connection: asyncpg.Connection[asyncpg.Record] = await asyncpg.connect(*arguments, **options)
    try:
        if behind_pooler:
            # asyncpg introspects each array type on first use, after disabling JIT for the session. A pooler
            # would run that query in another session, where JIT compilation takes about a second. So all
            # the types are introspected here, in one transaction.
            await connection.execute(_BEGIN)
            await connection.fetch("SELECT " + ", ".join(f"NULL::{name}[]" for name in _ARRAY_TYPES))
            await connection.execute("COMMIT")
        else:
            await connection.execute(_SESSION_OVERRIDES)
    except BaseException:
        connection.terminate()
        raise
    return connection


class Database:
    """Hot-path statements use asyncpg directly; other queries use SQLModel sessions."""

    def __init__(self, url: str, *, behind_pooler: bool = False) -> None:
        options: dict[str, Any] = {"timeout": _CONNECT_TIMEOUT_SECONDS}
        if behind_pooler:
            options["statement_cache_size"] = 0
        connect: Callable[..., Any] = partial(_connect, behind_pooler=behind_pooler)
        self.connect = partial(
            connect, url, server_settings=None if behind_pooler else _DEFAULT_PLANNER_SETTINGS, **options
        )
        self._pool = asyncpg.create_pool(
            url,
            connect=connect,
            connection_class=_PoolerConnection if behind_pooler else asyncpg.Connection,
            min_size=0,
            max_size=10,
            max_queries=2**62,
            reset=_skip_reset,
            command_timeout=_STATEMENT_TIMEOUT_SECONDS,
            server_settings=None if behind_pooler else _HOT_PATH_PLANNER_SETTINGS,
            **options,
        )
        session_options: dict[str, Any] = {"async_creator_fn": self.connect}
        if behind_pooler:
            # A named prepared statement would leak on one of the pooler's server connections.
            session_options |= {
                "prepared_statement_cache_size": 0,
                "prepared_statement_name_func": lambda: "",
            }
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            connect_args=session_options,
            isolation_level="READ COMMITTED",
            pool_size=5,
            max_overflow=0,
            pool_pre_ping=True,
        )
        self._behind_pooler = behind_pooler
        self._last_unavailable_at = -inf
        self._group_committers: dict[object, GroupCommitter[Any, Any]] = {}

    async def __aenter__(self) -> "Database":
        await self._pool
        return self

    async def __aexit__(self, *_: object) -> None:
        self._pool.terminate()
        await self.engine.dispose()

    @property
    def reachable_seconds(self) -> float:
        """Seconds since this process last found the database unavailable."""
        return time.monotonic() - self._last_unavailable_at

    async def run(self, operation: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """Call `operation(connection, *arguments)` in autocommit mode."""
        try:
            connection = await self._pool.acquire()
            try:
                return await operation(connection, *arguments)
            finally:
                await self._pool.release(connection)
        except Exception as error:
            self._translate_error(error)
            raise

    async def run_in_transaction(self, operation: Callable[..., Awaitable[T]], *arguments: Any) -> T:
        """Call `operation(connection, *arguments)` in a transaction, and retry it after a deadlock."""
        return await self.run(run_transaction, operation, *arguments)

    def run_grouped(
        self, operation: Callable[[Connection, list[Item]], Awaitable[Sequence[T]]], item: Item, size: int = 0
    ) -> asyncio.Future[T]:
        """Batch `item` with those of concurrent callers into one call of `operation`; return its result."""
        committer = self._group_committers.get(operation)
        if committer is None:
            committer = self._group_committers[operation] = GroupCommitter(
                partial(self.run, operation), UnavailableError
            )
        return committer.submit(item, size)

    @asynccontextmanager
    async def open_session(self) -> AsyncIterator[AsyncSession]:
        """Open a session that commits on exit."""
        try:
            async with AsyncSession(self.engine, expire_on_commit=False) as session, session.begin():
                if self._behind_pooler:
                    await (await session.connection()).exec_driver_sql(_LOCAL_OVERRIDES)
                yield session
        except Exception as error:
            self._translate_error(error)
            raise

    @asynccontextmanager
    async def open_dedicated_connection(self) -> AsyncIterator["asyncpg.Connection[asyncpg.Record]"]:
        """Open a connection outside the pools, and close it on exit."""
        try:
            connection = await self.connect()
            try:
                yield connection
            finally:
                connection.terminate()
        except Exception as error:
            self._translate_error(error)
            raise

    def _translate_error(self, error: BaseException) -> None:
        cause = (error.orig and error.orig.__cause__) if isinstance(error, exc.DBAPIError) else error
        if isinstance(cause, _POOLER_ERRORS) or "unsupported startup parameter" in str(cause):
            raise UnavailableError(
                f"{cause}; if the database is behind a connection pooler, set SWITCHYARD_POOLER=transaction"
            ) from error
        is_closed = isinstance(cause, asyncpg.InterfaceError) and not isinstance(cause, ValueError)
        if (
            is_closed
            or isinstance(cause, _UNAVAILABLE_ERRORS)
            or getattr(error, "connection_invalidated", False)
        ):
            self._last_unavailable_at = time.monotonic()
            raise UnavailableError(str(cause) or type(cause).__name__) from error


@asynccontextmanager
async def open_transaction(connection: Connection) -> AsyncIterator[None]:
    """Commit on exit, or roll back after an exception. The caller must use `retry_on_deadlock`."""
    await connection.execute(_BEGIN)
    try:
        yield
        await connection.execute("COMMIT")
    except Exception:
        await connection.execute("ROLLBACK")
        raise


async def retry_on_deadlock(connection: Connection, attempt: Callable[[Connection], Awaitable[T]]) -> T:
    """Call `attempt`, which runs one whole transaction, again if PostgreSQL aborts it to end a deadlock."""
    for _ in range(_MAX_DEADLOCK_ATTEMPTS - 1):
        with suppress(asyncpg.DeadlockDetectedError):
            return await attempt(connection)
    return await attempt(connection)


async def run_transaction(
    connection: Connection, operation: Callable[..., Awaitable[T]], *arguments: Any
) -> T:
    async def attempt(connection: Connection) -> T:
        async with open_transaction(connection):
            return await operation(connection, *arguments)

    return await retry_on_deadlock(connection, attempt)


async def ping_database(connection: Connection) -> None:
    await connection.execute("SELECT")

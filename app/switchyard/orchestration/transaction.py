"""The unit of work for changes to executions: flush the writes, commit, then run the post-commit actions."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Concatenate, ParamSpec, Self, TypeVar

from switchyard.orchestration.context import OrchestrationContext
from switchyard.orchestration.execution_writer import ExecutionWriter
from switchyard.orchestration.post_commit import PostCommitActions
from switchyard.orchestration.turn_runner import TurnRunner
from switchyard.store.database import Connection, open_transaction, retry_on_deadlock

P = ParamSpec("P")
T = TypeVar("T")


class ExecutionTransaction:
    def __init__(self, context: OrchestrationContext, connection: Connection) -> None:
        self.context, self.connection = context, connection
        self.execution_writer = ExecutionWriter(context, connection)
        self._post_commit = PostCommitActions(context)
        self._turn_runners: list[TurnRunner] = []

    @classmethod
    @asynccontextmanager
    async def begin(cls, context: OrchestrationContext, connection: Connection) -> AsyncIterator[Self]:
        """On exit, flush, commit and run the post-commit actions. After an exception, only roll back."""
        transaction = cls(context, connection)
        async with open_transaction(connection):
            yield transaction
            for runner in transaction._turn_runners:
                await runner.writer.flush()
            await transaction.execution_writer.flush()
        transaction._post_commit.run()

    def create_turn_runner(self, now: datetime) -> TurnRunner:
        """Return a runner whose writes commit with this transaction. `now` is the database's time."""
        runner = TurnRunner(self.context, self.connection, self._post_commit, now)
        self._turn_runners.append(runner)
        return runner


async def run_execution_transaction(
    context: OrchestrationContext,
    operation: Callable[Concatenate[ExecutionTransaction, P], Awaitable[T]],
    *arguments: P.args,
    **options: P.kwargs,
) -> T:
    """Call `operation` in an `ExecutionTransaction`.

    It takes a callback because a deadlock is retried, and a `with` block cannot run twice.
    """

    async def run_attempt(connection: Connection) -> T:
        async with ExecutionTransaction.begin(context, connection) as transaction:
            return await operation(transaction, *arguments, **options)

    return await context.database.run(retry_on_deadlock, run_attempt)


async def run_and_wake_scheduler(
    context: OrchestrationContext,
    operation: Callable[Concatenate[ExecutionTransaction, P], Awaitable[T]],
    *arguments: P.args,
    **options: P.kwargs,
) -> T:
    """Call `operation` in a transaction, then wake the scheduler: its claim may have skipped the locked rows."""
    try:
        return await run_execution_transaction(context, operation, *arguments, **options)
    finally:
        context.notifier.notify_enqueued()

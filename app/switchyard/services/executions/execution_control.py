"""Operator actions on an execution or the queue. They lock the execution and bypass the queue."""

from math import inf
from uuid import UUID

import structlog
from msgspec import Struct

from switchyard.engine.messages import Cancel, decode_message
from switchyard.engine.rules import operator_actions
from switchyard.orchestration.execution_factory import PROCEED_MESSAGE
from switchyard.orchestration.transaction import ExecutionTransaction, run_and_wake_scheduler
from switchyard.orchestration.turn_runner import TurnRunner
from switchyard.services.auth.authorization import Principal
from switchyard.services.context import AppContext
from switchyard.services.executions import execution_queries
from switchyard.store import inbox, pauses
from switchyard.store.database import Connection
from switchyard.store.executions import ExecutionRow
from switchyard.store.inbox import LockedExecution
from switchyard.values.errors import ConflictError, create_execution_not_found_error
from switchyard.values.statuses import FINAL_STATE_BY_STATUS

log = structlog.get_logger()


class QueueStatus(Struct):
    paused: bool
    depth: int


async def cancel_execution(
    context: AppContext, principal: Principal, id: UUID, reason: str | None, force: bool
) -> ExecutionRow:
    """Cancel execution `id` and return it. It stays in progress while its compensations run."""
    principal.require_scope("operate")
    await execution_queries.require_readable_execution(context, principal, id)
    cancel_message = operator_actions.create_cancel_message(principal.name, reason, force)
    # Interrupt a local turn at its next step, so that it does not hold the lock for its whole time slice.
    context.running_turns.cancel(id, cancel_message)
    await run_and_wake_scheduler(context.orchestration, _lock_and_cancel, id, cancel_message)
    context.notifier.wake_claimers()
    row = await execution_queries.load_execution(context, id)
    if row.finished_at and row.status != "cancelled":
        raise _create_already_ended_error(row.status)
    return row


async def cancel_locked_executions(
    connection: Connection,
    runner: TurnRunner,
    active_executions: list[LockedExecution],
    cancel_message: Cancel,
) -> None:
    await runner.writer.concurrency_limiter.lock_slots(active_executions)
    # A cancel clears the pause, and compensations that were already pending must still run.
    await pauses.set_execution_flags(
        connection, [candidate.id for candidate in active_executions if candidate.held], False
    )
    pending_messages: dict[UUID, list[bytes]] = {execution.id: [] for execution in active_executions}
    for id, _, body in await inbox.take_messages(connection, list(pending_messages)):
        pending_messages[id].append(body)
    for execution in active_executions:
        turn = await runner.open_turn(execution)
        # Accepted actions are recorded, and the results of in-flight compensations still apply.
        turn.receive(cancel_message, *map(decode_message, pending_messages[execution.id]))
        await runner.run_turn(execution, turn, inf)
        execution.held = False
        runner.writer.save_turn(execution, turn)
        if turn.has_work:
            runner.writer.enqueue_message(execution.id, PROCEED_MESSAGE)


async def set_execution_paused(
    context: AppContext, principal: Principal, id: UUID, paused: bool
) -> ExecutionRow:
    """Pause execution `id`, or resume it if `paused` is false."""
    principal.require_scope("operate")
    await execution_queries.require_readable_execution(context, principal, id)
    await run_and_wake_scheduler(context.orchestration, _lock_and_set_paused, id, paused, principal.name)
    if not paused:
        context.notifier.wake_claimers()
    return await execution_queries.load_execution(context, id)


async def get_queue_status(context: AppContext, principal: Principal) -> QueueStatus:
    principal.require_scope("read")
    return QueueStatus(*await context.database.run(inbox.get_queue_status))


async def set_queue_paused(context: AppContext, principal: Principal, paused: bool) -> QueueStatus:
    principal.require_scope("operate")
    principal.require_unrestricted_access()
    await context.database.run(inbox.set_queue_paused, paused)
    log.info("queue paused" if paused else "queue resumed", actor=principal.name)
    context.notifier.notify_enqueued()
    context.notifier.wake_claimers()
    return await get_queue_status(context, principal)


async def _lock_execution(transaction: ExecutionTransaction, id: UUID) -> tuple[LockedExecution, TurnRunner]:
    locked = await inbox.lock_execution(transaction.connection, id)
    if locked is None:
        raise create_execution_not_found_error(id)
    return locked[0], transaction.create_turn_runner(locked[1])


async def _lock_and_cancel(transaction: ExecutionTransaction, id: UUID, cancel_message: Cancel) -> None:
    execution, runner = await _lock_execution(transaction, id)
    if execution.status not in FINAL_STATE_BY_STATUS:
        await cancel_locked_executions(transaction.connection, runner, [execution], cancel_message)


async def _lock_and_set_paused(transaction: ExecutionTransaction, id: UUID, paused: bool, actor: str) -> None:
    execution, runner = await _lock_execution(transaction, id)
    if not paused and not execution.held:
        raise ConflictError(
            "the execution is not paused by an operator; to resume a wait, specify 'node'", "not_held"
        )
    if execution.status in FINAL_STATE_BY_STATUS:
        raise _create_already_ended_error(execution.status)
    await runner.writer.concurrency_limiter.lock_slots([execution])
    if paused != execution.held:
        turn = await runner.open_turn(execution)
        turn.record_action("pause" if paused else "resume", actor)
        turn.mark_paused()
        execution.held = paused
        await pauses.set_execution_flags(transaction.connection, [id], paused)
        runner.writer.save_turn(execution, turn)
    # Move its messages to the tail of the queue, where the scheduler runs or parks them.
    for _, position, body in await inbox.take_messages(transaction.connection, [id]):
        runner.writer.enqueue_message(id, body, urgent=position < 0)


def _create_already_ended_error(status: str) -> ConflictError:
    return ConflictError(f"the execution has already ended as {status}", "already_ended")

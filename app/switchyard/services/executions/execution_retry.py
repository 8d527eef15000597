"""Retries an execution that ended without completing."""

from typing import Final
from uuid import UUID

from uuid_utils.compat import uuid7

from switchyard.orchestration import execution_factory
from switchyard.orchestration.execution_factory import InheritedContext, StartRequest
from switchyard.orchestration.execution_writer import ExecutionWriter, RetryOptions
from switchyard.orchestration.transaction import ExecutionTransaction, run_and_wake_scheduler
from switchyard.services.auth.authorization import Principal
from switchyard.services.context import AppContext
from switchyard.services.executions import execution_queries
from switchyard.store import inbox, retries
from switchyard.store.database import Connection
from switchyard.store.executions import ExecutionRow
from switchyard.store.inbox import LockedExecution
from switchyard.values.errors import ConflictError, create_execution_not_found_error
from switchyard.values.statuses import FINAL_STATE_BY_STATUS, Status

RETRYABLE_STATUSES: Final[tuple[Status, ...]] = ("failed", "error", "cancelled", "rejected")


async def retry_execution(
    context: AppContext, principal: Principal, id: UUID, options: RetryOptions
) -> tuple[ExecutionRow, bool]:
    """Return the retry of execution `id`, and whether this request created it."""
    principal.require_scope("operate")
    await execution_queries.require_readable_execution(context, principal, id)
    retry_id, is_new = await run_and_wake_scheduler(
        context.orchestration, _lock_and_retry, principal, id, options
    )
    return await execution_queries.load_execution(context, retry_id), is_new


async def add_retry(
    connection: Connection,
    writer: ExecutionWriter,
    principal: Principal,
    original: LockedExecution,
    options: RetryOptions,
) -> tuple[UUID, bool]:
    """Return the id of the retry of `original`, and whether it is new and was added to `writer`."""
    inherited = execution_factory.get_inherited_context(original)
    undo_of = None
    if options.origin == "undo":
        undo_of, original = await _lock_latest_compensation_run(connection, original)
        # A duplicate request gets the compensation retry that is active or has succeeded.
        if original.id != undo_of and (
            original.status not in FINAL_STATE_BY_STATUS
            or (original.snapshot is None and original.status != "error")
        ):
            return original.id, False
    elif original.retried_by:
        return original.retried_by, False
    elif original.status not in RETRYABLE_STATUSES:
        raise ConflictError(
            f"the execution is {original.status}, so there is nothing to retry", "not_retryable"
        )
    elif inherited.undo_of:
        raise ConflictError(
            "the execution only ran another execution's compensations; retry it with 'from: undo'",
            "not_retryable",
        )
    id = uuid7()
    inherited_context = InheritedContext(
        handles_failure=inherited.handles_failure, traceparent=inherited.traceparent, undo_of=undo_of
    )
    await writer.add_retry(
        original,
        id,
        options,
        StartRequest(
            original.workflow,
            None,
            {},
            principal.name,
            key_id=original.key_id,
            inherited_context=inherited_context,
        ),
    )
    return id, True


async def _lock_latest_compensation_run(
    connection: Connection, execution: LockedExecution
) -> tuple[UUID, LockedExecution]:
    """Return the id of the execution whose compensations failed, and its latest `undo` retry or itself."""
    undo_failed, retried_by = await retries.get_undo_state(connection, execution.id)
    original_id = execution_factory.get_inherited_context(execution).undo_of or execution.id
    if original_id == execution.id and execution.status not in FINAL_STATE_BY_STATUS:
        raise ConflictError(
            f"the execution is {execution.status}, so there is nothing to retry", "not_retryable"
        )
    if original_id == execution.id and not undo_failed and not retried_by:
        raise ConflictError("this execution has no failed compensation ('undo')", "no_failed_undo")
    while retried_by and (locked := await inbox.lock_execution(connection, retried_by)):
        execution = locked[0]
        _, retried_by = await retries.get_undo_state(connection, execution.id)
    return original_id, execution


async def _lock_and_retry(
    transaction: ExecutionTransaction, principal: Principal, id: UUID, options: RetryOptions
) -> tuple[UUID, bool]:
    connection = transaction.connection
    locked = await inbox.lock_execution(connection, id)
    if locked is None:
        raise create_execution_not_found_error(id)
    original = locked[0]
    is_awaited = options.origin != "undo" and original.parent_wait_key and not original.retried_by
    if is_awaited and original.parent_id and await retries.can_resume(connection, original.parent_id):
        raise ConflictError(
            f"retry the parent execution {original.parent_id}, which resumes this child", "has_parent"
        )
    return await add_retry(connection, transaction.execution_writer, principal, original, options)

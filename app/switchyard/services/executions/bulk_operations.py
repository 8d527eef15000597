"""Cancels or retries all executions that match a filter. Commits in chunks, and is safe to repeat."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Annotated, Final, TypeAlias
from uuid import UUID

from msgspec import Meta, Struct

from switchyard.engine.rules import operator_actions
from switchyard.orchestration.execution_writer import ExecutionWriter, RetryOptions
from switchyard.orchestration.transaction import ExecutionTransaction, run_and_wake_scheduler
from switchyard.services.auth.authorization import Principal
from switchyard.services.context import AppContext
from switchyard.services.executions import execution_control, execution_retry
from switchyard.store import execution_search, inbox
from switchyard.store.database import Connection
from switchyard.store.execution_search import ExecutionFilter
from switchyard.store.inbox import LockedExecution
from switchyard.values.errors import ConflictError, InvalidRequestError, NotFoundError, RequestError
from switchyard.values.statuses import FINAL_STATE_BY_STATUS
from switchyard.values.validation_issues import ValidationIssue

# Small enough that the row locks barely delay the scheduler.
_CHUNK_SIZE: Final = 100

# Preconditions for locking an execution, keyed by the reason code for skipping one that fails them.
_CANCEL_REQUIREMENTS: Final = {"already_ended": ExecutionFilter(statuses=("queued", "in_progress"))}
_RETRY_REQUIREMENTS: Final = {
    "not_retryable": ExecutionFilter(statuses=execution_retry.RETRYABLE_STATUSES),
    "already_retried": ExecutionFilter(retried=False),
    # An awaited child is retried by its parent. Retrying both would run it twice.
    "has_parent": ExecutionFilter(is_awaited=False),
}
_UNDO_RETRY_REQUIREMENTS: Final = {"no_failed_undo": ExecutionFilter(undo_failed=True)}

# For each execution, the reason why it was skipped, or None if the operation applied to it.
Outcomes: TypeAlias = dict[UUID, str | None]
Operation: TypeAlias = Callable[[ExecutionTransaction, list[LockedExecution], datetime], Awaitable[Outcomes]]


class BulkResult(Struct):
    count: Annotated[
        int, Meta(description="The number of executions affected, or that would be in a dry run.")
    ]
    skipped: Annotated[
        dict[str, int], Meta(description="The number of matching executions skipped, by reason code.")
    ]


class CountChangedError(ConflictError):
    code = "count_changed"


async def cancel_executions(
    context: AppContext,
    principal: Principal,
    filter: ExecutionFilter,
    reason: str | None,
    force: bool,
    *,
    dry_run: bool = False,
    expected_count: int | None = None,
) -> BulkResult:
    principal.require_scope("operate")
    ids, skipped = await _find_candidates(context, principal, filter, _CANCEL_REQUIREMENTS)
    _require_expected_count(len(ids), expected_count)
    cancel_message = operator_actions.create_cancel_message(principal.name, reason, force)

    async def cancel_chunk(
        transaction: ExecutionTransaction, chunk: list[LockedExecution], now: datetime
    ) -> Outcomes:
        outcomes = {
            execution.id: "already_ended" if execution.status in FINAL_STATE_BY_STATUS else None
            for execution in chunk
        }
        active_executions = [execution for execution in chunk if not outcomes[execution.id]]
        await execution_control.cancel_locked_executions(
            transaction.connection, transaction.create_turn_runner(now), active_executions, cancel_message
        )
        return outcomes

    # Newest first, or freeing a concurrency slot would start one that is about to be cancelled.
    outcomes = dict.fromkeys(ids) if dry_run else await _apply_in_chunks(context, ids[::-1], cancel_chunk)
    return _count_outcomes(outcomes, skipped)


async def retry_executions(
    context: AppContext,
    principal: Principal,
    filter: ExecutionFilter,
    options: RetryOptions,
    *,
    dry_run: bool = False,
    expected_count: int | None = None,
) -> BulkResult:
    principal.require_scope("operate")
    requirements = _UNDO_RETRY_REQUIREMENTS if options.origin == "undo" else _RETRY_REQUIREMENTS
    ids, skipped = await _find_candidates(context, principal, filter, requirements)

    async def try_add_retry(
        connection: Connection, writer: ExecutionWriter, original: LockedExecution
    ) -> str | None:
        """Return the reason for skipping `original`, or None."""
        try:
            _, is_new = await execution_retry.add_retry(connection, writer, principal, original, options)
        except NotFoundError:
            return "version_not_found"
        except RequestError as error:
            return error.code
        return None if is_new else "already_retried"

    async def retry_chunk(
        transaction: ExecutionTransaction, chunk: list[LockedExecution], _: datetime, *, write: bool = True
    ) -> Outcomes:
        connection = transaction.connection
        writer = (
            transaction.execution_writer
            if write
            else ExecutionWriter(transaction.context, connection, dry_run=True)
        )
        return {original.id: await try_add_retry(connection, writer, original) for original in chunk}

    outcomes: Outcomes = {}
    # Only a pass over the checkpoints gives the exact count. `len(ids)` is its upper bound.
    if dry_run or (expected_count is not None and len(ids) > expected_count):
        outcomes = await _apply_in_chunks(context, ids, partial(retry_chunk, write=False))
        ids = [id for id in ids if id in outcomes and not outcomes[id]]
        _require_expected_count(len(ids), expected_count)
        outcomes = {id: reason for id, reason in outcomes.items() if reason}
    outcomes |= dict.fromkeys(ids) if dry_run else await _apply_in_chunks(context, ids, retry_chunk)
    return _count_outcomes(outcomes, skipped)


async def _find_candidates(
    context: AppContext,
    principal: Principal,
    filter: ExecutionFilter,
    requirements: Mapping[str, ExecutionFilter],
) -> tuple[list[UUID], dict[str, int]]:
    if filter == ExecutionFilter():
        raise InvalidRequestError.from_issues(
            [ValidationIssue((), "at least one filter is required, such as ?workflow=… or ?status=…")],
            "no_filter",
        )
    async with context.database.open_session() as session:
        return await execution_search.partition_matches(
            session, replace(filter, workflows=principal.workflows), requirements
        )


def _require_expected_count(count: int, expected_count: int | None) -> None:
    if expected_count is not None and count > expected_count:
        raise CountChangedError(
            f"the count is now {count:,}, above the expected count of {expected_count:,}; nothing was changed"
        )


def _count_outcomes(outcomes: Outcomes, skipped_by_query: dict[str, int]) -> BulkResult:
    reasons = [reason for reason in outcomes.values() if reason]
    skipped = Counter(skipped_by_query) + Counter(reasons)
    return BulkResult(len(outcomes) - len(reasons), dict(sorted(skipped.items())))


async def _apply_in_chunks(context: AppContext, ids: list[UUID], operation: Operation) -> Outcomes:
    """Apply `operation` to `ids`. An execution deleted before its chunk is locked has no outcome."""

    async def apply_to_unlocked(transaction: ExecutionTransaction, chunk: list[UUID]) -> Outcomes:
        """Skip locked rows, since blocking while holding locks could deadlock. A chunk of one blocks."""
        if len(chunk) == 1:
            await inbox.lock_execution(transaction.connection, chunk[0])
        locked, now = await inbox.try_lock_executions(transaction.connection, chunk)
        return await operation(transaction, locked, now) if now else {}

    outcomes: Outcomes = {}
    pending = [ids[start : start + _CHUNK_SIZE] for start in range(0, len(ids), _CHUNK_SIZE)][::-1]
    while pending:
        chunk = pending.pop()
        chunk_outcomes = await run_and_wake_scheduler(context.orchestration, apply_to_unlocked, chunk)
        outcomes |= chunk_outcomes
        if len(chunk) > 1:
            pending += ([id] for id in reversed(chunk) if id not in chunk_outcomes)
    return outcomes

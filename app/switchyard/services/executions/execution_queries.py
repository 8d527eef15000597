"""Queries for executions."""

from dataclasses import replace
from uuid import UUID

from switchyard.orchestration.execution_reader import load_redacted_execution
from switchyard.services import paging, schemas
from switchyard.services.auth import key_management
from switchyard.services.auth.authorization import EXECUTION_READ_SCOPES, Principal
from switchyard.services.context import AppContext
from switchyard.store import execution_search, executions
from switchyard.store.execution_search import ExecutionFilter
from switchyard.store.executions import ExecutionRow
from switchyard.values.errors import create_execution_not_found_error


async def get_execution(
    context: AppContext, principal: Principal, id: UUID, wait_seconds: float = 0
) -> ExecutionRow:
    """Return the execution once it has ended or `wait_seconds` have passed."""
    principal.require_scope(*EXECUTION_READ_SCOPES)
    with context.notifier.subscribe_to_execution(id) as subscription:
        row = await load_execution(context, id)
        principal.require_execution_access(id, row.workflow, row.key_id)
        if not wait_seconds or row.finished_at:
            return row
        del row  # Free the input during the wait: it may be large, and many requests may be waiting.
        await subscription.wait(wait_seconds)
    await key_management.require_active_key(context, principal)
    return await load_execution(context, id)


async def load_execution(context: AppContext, id: UUID) -> ExecutionRow:
    """Return the execution, for a use case that has already authorized its principal."""
    row = await context.database.run(load_redacted_execution, id)
    if row is None:
        raise create_execution_not_found_error(id)
    return row


async def load_progress(context: AppContext, id: UUID) -> tuple[int, bool]:
    """Return the execution's history length, and whether it has ended. A deleted execution has ended."""
    return (await context.database.run(executions.get_progress, [id])).get(id, (0, True))


async def require_readable_execution(context: AppContext, principal: Principal, id: UUID) -> None:
    """Raise NotFoundError unless execution `id` exists and `principal` can read it."""
    principal.require_scope(*EXECUTION_READ_SCOPES)
    owner = await context.database.run(executions.get_owner, id)
    if owner is None:
        raise create_execution_not_found_error(id)
    principal.require_execution_access(id, *owner)


async def list_executions(
    context: AppContext, principal: Principal, filter: ExecutionFilter, cursor: str | None, limit: int
) -> schemas.Page[schemas.Execution]:
    principal.require_scope(*EXECUTION_READ_SCOPES)
    ids = await _find_execution_ids(context, principal, filter, paging.parse_cursor(cursor, UUID), limit + 1)
    rows = await context.database.run(executions.list_summaries, ids[:limit]) if ids else []
    items = [schemas.build_execution_response(row, context.public_url) for row in rows]
    return schemas.Page(items, str(ids[limit - 1]) if len(ids) > limit else None)


async def _find_execution_ids(
    context: AppContext, principal: Principal, filter: ExecutionFilter, before: UUID | None, limit: int
) -> list[UUID]:
    filter = replace(filter, workflows=principal.workflows, key_id=principal.get_owner_filter())
    async with context.database.open_session() as session:
        return await execution_search.find_execution_ids(session, filter, before, limit)

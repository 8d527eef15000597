"""Lists open approvals and records decisions made with an API key or a personal link."""

from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from msgspec import Meta, Struct

from switchyard.engine.messages import WaitResolved
from switchyard.engine.rules.approvals import (
    ApprovalDecision,
    apply_decision,
    create_not_open_error,
    require_assignee,
)
from switchyard.engine.wait_tokens import WaitIdentity, WaitLink
from switchyard.nodes.approval import Decision, Mode
from switchyard.orchestration.transaction import ExecutionTransaction, run_and_wake_scheduler
from switchyard.services import paging, schemas
from switchyard.services.auth.authorization import LinkPrincipal, Principal
from switchyard.services.context import AppContext
from switchyard.services.waits import wait_resolution
from switchyard.store import approvals, inbox
from switchyard.store.approvals import OpenApproval
from switchyard.store.bulk_write import BulkWrite
from switchyard.store.database import Connection
from switchyard.store.executions import get_owner
from switchyard.store.waits import WaitResolution
from switchyard.values.errors import ConflictError, NotFoundError
from switchyard.values.json import Json, decode, encode


class Approval(Struct):
    id: str
    execution_id: UUID
    workflow: str
    node: str
    iteration: list[int]
    title: str
    assignees: list[str]
    mode: Mode
    form: Annotated[Any, Meta(description="A JSON Schema for the `data` of an approving decision.")]
    details: Any
    decisions: Annotated[list[dict[str, Any]], Meta(description="The decisions recorded so far.")]
    links: Annotated[dict[str, str], Meta(description="Each assignee's personal link.")]
    created_at: datetime
    deadline: datetime | None


async def list_approvals(
    context: AppContext,
    principal: Principal,
    assignee: str | None,
    execution_id: UUID | None,
    cursor: str | None,
    limit: int,
) -> schemas.Page[Approval]:
    principal.require_scope("read", "approve")
    after = paging.parse_cursor(cursor, _parse_approval_id)
    async with context.database.open_session() as session:
        rows = await approvals.list_approvals(
            session, assignee, execution_id, principal.workflows, after, limit + 1
        )
    return paging.build_page(
        rows,
        limit,
        lambda row: schemas.format_wait_id(row.execution_id, row.key),
        lambda row: _to_response(context, row),
    )


async def get_open_approval(context: AppContext, principal: Principal, approval_id: str) -> Approval:
    principal.require_scope("read", "approve")
    return await _load_open_approval(context, *await _locate_approval(context, principal, approval_id))


async def get_linked_approval(context: AppContext, principal: LinkPrincipal) -> Approval:
    """Return the open approval of a personal link."""
    principal.require_kind("approval_link")
    approval = await _load_open_approval(context, principal.execution.id, principal.link.wait_key)
    require_assignee(approval.assignees, principal.link.assignee)
    return approval


async def submit_decision(
    context: AppContext,
    principal: Principal,
    approval_id: str,
    assignee: str,
    decision: Decision,
    comment: str | None,
    data: Json,
) -> None:
    """Record a decision on behalf of `assignee`."""
    principal.require_scope("approve")
    id, key = await _locate_approval(context, principal, approval_id)
    await _submit_decision(
        context, id, key, ApprovalDecision(assignee, decision, comment, data, principal.name)
    )


async def submit_link_decision(
    context: AppContext, principal: LinkPrincipal, decision: Decision, comment: str | None, data: Json
) -> None:
    """Record the decision of the assignee that a personal link identifies."""
    principal.require_kind("approval_link")
    submission = ApprovalDecision(principal.link.assignee, decision, comment, data, principal.name)
    await _submit_decision(context, principal.execution.id, principal.link.wait_key, submission)


async def _locate_approval(context: AppContext, principal: Principal, approval_id: str) -> tuple[UUID, str]:
    """Return the execution id and the wait key that `approval_id` identifies."""
    try:
        id, key = _parse_approval_id(approval_id)
    except ValueError:
        pass
    else:
        if (ownership := await context.database.run(get_owner, id)) and principal.can_access_workflow(
            ownership[0]
        ):
            return id, key
    raise NotFoundError(f"there is no approval {approval_id[:300]!r}")


async def _load_open_approval(context: AppContext, id: UUID, key: str) -> Approval:
    """Return the approval. Raises ConflictError if it is not open."""
    locked = await context.database.run(approvals.lock_approval, id, key)
    if locked is None:
        raise await run_and_wake_scheduler(context.orchestration, _create_not_open_error, id, key)
    return _to_response(context, locked[0])


async def _submit_decision(context: AppContext, id: UUID, key: str, submission: ApprovalDecision) -> None:
    if not await context.database.run_in_transaction(_record_decision, context, id, key, submission):
        raise await run_and_wake_scheduler(context.orchestration, _create_not_open_error, id, key)
    context.notifier.notify_enqueued()


async def _record_decision(
    connection: Connection, context: AppContext, id: UUID, key: str, submission: ApprovalDecision
) -> bool:
    locked = await approvals.lock_approval(connection, id, key)
    if locked is None:
        return False
    request, decisions = decode(locked[0].details), decode(locked[0].decisions or b"[]")
    result = apply_decision(key, request, decisions, submission, locked[1], context.limits)
    writes, message = BulkWrite(), encode(result.message)
    if isinstance(result.message, WaitResolved):
        writes.add(WaitResolution(id, key, message, result.receipt))
    else:
        await approvals.record_decision(connection, id, key, result.encoded_decisions, submission.assignee)
        writes.add(inbox.NewMessage(id, message))
    await writes.flush(connection)
    return True


async def _create_not_open_error(transaction: ExecutionTransaction, id: UUID, key: str) -> ConflictError:
    return create_not_open_error(*await wait_resolution.read_wait_state(transaction, id, key))


def _parse_approval_id(text: str) -> tuple[UUID, str]:
    id, _, key = text.partition(".")
    if not (key.isascii() and key.isprintable()):
        raise ValueError
    return UUID(id), WaitIdentity.parse(key).key


def _to_response(context: AppContext, row: OpenApproval) -> Approval:
    request = decode(row.details)
    return Approval(
        id=schemas.format_wait_id(row.execution_id, row.key),
        execution_id=row.execution_id,
        workflow=row.workflow,
        node=row.node,
        iteration=row.iteration or [],
        decisions=decode(row.decisions or b"[]"),
        links={
            name: WaitLink("approval", row.key, name).create_url(context.public_url, row.secret)
            for name in request["assignees"]
        },
        created_at=row.opened_at,
        deadline=row.deadline,
        **request,
    )

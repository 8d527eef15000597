"""Leases tasks to external workers, and records their results."""

import asyncio
import base64
from collections.abc import Awaitable, Callable
from typing import Annotated, Final, NamedTuple
from uuid import UUID

from msgspec import Meta, Raw, Struct

from switchyard.engine.messages import WaitResolved
from switchyard.engine.wait_tokens import get_node_id
from switchyard.orchestration.execution_factory import PROCEED_MESSAGE
from switchyard.services.auth import key_management
from switchyard.services.auth.authorization import Principal
from switchyard.services.context import AppContext
from switchyard.store import inbox, tasks, waits
from switchyard.store.bulk_write import BulkWrite
from switchyard.store.database import Connection
from switchyard.store.tasks import DeliveredTask, LockedTask
from switchyard.store.waits import WaitResolution
from switchyard.values.errors import ConflictError, ForbiddenError, NotFoundError
from switchyard.values.json import Json, compute_fingerprint, encode

_EXPIRY_BATCH_SIZE: Final = 500


class Task(Struct):
    id: Annotated[UUID, Meta(description="The same for every attempt and delivery of this node run.")]
    token: Annotated[str, Meta(description="New at each claim.")]
    execution_id: UUID
    node: str
    input: Raw
    attempt: int
    delivery: int


class _Claim(NamedTuple):
    execution_id: UUID
    key: str
    lease: UUID

    @property
    def token(self) -> str:
        return (
            base64.urlsafe_b64encode(self.execution_id.bytes + self.lease.bytes + self.key.encode())
            .decode()
            .rstrip("=")
        )

    @classmethod
    def parse_token(cls, token: str) -> "_Claim":
        try:
            raw = base64.urlsafe_b64decode(token + "==")
            claim = cls(UUID(bytes=raw[:16]), raw[32:].decode("ascii"), UUID(bytes=raw[16:32]))
            if claim.key.isprintable() and claim.token == token:
                return claim
        except ValueError:
            pass
        raise NotFoundError("'token' is not a valid task token")


async def claim_tasks(
    context: AppContext,
    principal: Principal,
    queue_name: str,
    limit: int,
    lease_seconds: float,
    wait_seconds: float,
    is_disconnected: Callable[[], Awaitable[bool]],
) -> list[Task]:
    """Long-poll for up to `limit` tasks. A worker that disconnects during the wait gets none."""
    principal.require_scope("work")
    if not principal.can_access_queue(queue_name):
        raise ForbiddenError(f"this API key has no access to the queue '{queue_name[:200]}'")
    tag = tasks.compute_queue_tag(queue_name)
    notifier = context.notifier
    clock = asyncio.get_running_loop().time
    deadline, delivered = clock() + wait_seconds, []
    try:
        with notifier.subscribe_to_queue(tag) as event:
            while True:
                delivered = await context.database.run(
                    tasks.claim_tasks, tag, principal.workflows, limit, lease_seconds
                )
                if delivered or clock() >= deadline or notifier.is_closing:
                    break
                if principal.workflows is not None:  # There may be tasks that only another key can access.
                    notifier.notify_task_available(tag, after=event)
                if not await event.wait(deadline - clock()) or await is_disconnected():
                    break
                await key_management.require_active_key(context, principal)
    finally:
        # Wake the next worker: more tasks may remain, or this worker may have consumed a notification.
        notifier.notify_task_available(tag)
    if delivered:
        notifier.timer_event.set()
    return [_to_response(task) for task in delivered]


async def complete_task(context: AppContext, principal: Principal, token: str, output: Json) -> bool:
    """Complete the task with `output`. Return False for a duplicate request."""
    principal.require_scope("work")
    claim = _Claim.parse_token(token)
    return await _submit_result(
        context,
        principal,
        claim,
        WaitResolved(claim.key, output=Raw(encode(output))),
        [token, "complete", output],
    )


async def fail_task(
    context: AppContext, principal: Principal, token: str, message: str, retryable: bool
) -> bool:
    """Fail the task with `message`. Return False for a duplicate request."""
    principal.require_scope("work")
    claim = _Claim.parse_token(token)
    result = WaitResolved(claim.key, "failed", code="task", message=message, retryable=retryable)
    return await _submit_result(context, principal, claim, result, [token, "fail", message, retryable])


async def renew_lease(context: AppContext, principal: Principal, token: str) -> None:
    principal.require_scope("work")
    await context.database.run_in_transaction(_extend_lease, principal, _Claim.parse_token(token))


async def reap_expired_leases(context: AppContext) -> bool:
    """Requeue tasks whose leases have expired. Return whether more may remain."""
    expired = await context.database.run_in_transaction(_expire_leases, context.database.reachable_seconds)
    for task in expired:
        context.notifier.notify_task_available(task.queue)
        context.notifier.notify_enqueued()
    return len(expired) == _EXPIRY_BATCH_SIZE


async def _submit_result(
    context: AppContext, principal: Principal, claim: _Claim, result: WaitResolved, request: Json
) -> bool:
    resolution = WaitResolution(claim.execution_id, claim.key, encode(result), compute_fingerprint(request))
    accepted = await context.database.run_in_transaction(_resolve_task, principal, claim, resolution)
    context.notifier.notify_enqueued()
    if (
        not accepted
        and await context.database.run(waits.get_resolution_digest, claim.execution_id, claim.key)
        != resolution.digest
    ):
        raise _create_lease_lost_error()
    return accepted


async def _resolve_task(
    connection: Connection, principal: Principal, claim: _Claim, resolution: WaitResolution
) -> bool:
    if (task := await _lock_task(connection, principal, claim)) is None:
        return False
    writes = BulkWrite()
    _remove_task(writes, task)
    await writes.flush(connection)
    return await waits.resolve_wait(connection, resolution)


async def _extend_lease(connection: Connection, principal: Principal, claim: _Claim) -> None:
    task = await _lock_task(connection, principal, claim)
    if task is None or task.abandoned or not await waits.is_open(connection, claim.execution_id, claim.key):
        raise _create_lease_lost_error()
    await tasks.renew_lease(connection, task)


async def _lock_task(connection: Connection, principal: Principal, claim: _Claim) -> LockedTask | None:
    task = await tasks.lock_task(connection, *claim)
    if task and not (
        principal.can_access_workflow(task.workflow)
        and (principal.queues is None or task.queue in map(tasks.compute_queue_tag, principal.queues))
    ):
        raise ForbiddenError("this API key has no access to the task's workflow or queue")
    return task


async def _expire_leases(connection: Connection, uptime_seconds: float) -> list[LockedTask]:
    expired = await tasks.lock_expired_tasks(connection, uptime_seconds, _EXPIRY_BATCH_SIZE)
    writes = BulkWrite()
    for task in expired:
        if task.abandoned or task.delivery >= task.max_deliveries:
            _remove_task(writes, task)
            message = f"the task's lease expired on each of {task.delivery} deliveries"
            result = WaitResolved(task.key, "failed", code="lease_lost", message=message)
            writes.add(WaitResolution(task.execution_id, task.key, encode(result)))
        else:
            writes.add(tasks.TaskRequeue(task.execution_id, task.key))
    await writes.flush(connection)
    return expired


def _remove_task(writes: BulkWrite, task: LockedTask) -> None:
    writes.add(tasks.TaskDeletion(task.execution_id, task.key))
    if task.abandoned:
        # If the execution has ended, this message makes the scheduler release its concurrency slot.
        writes.add(inbox.NewMessage(task.execution_id, PROCEED_MESSAGE))


def _create_lease_lost_error() -> ConflictError:
    return ConflictError(
        "this task has been resolved, claimed again or abandoned; stop working on it", "lease_lost"
    )


def _to_response(task: DeliveredTask) -> Task:
    token = _Claim(task.execution_id, task.key, task.lease).token
    return Task(
        task.id, token, task.execution_id, get_node_id(task.key), Raw(task.input), task.attempt, task.delivery
    )

"""Starts executions from triggers, with idempotency keys."""

from dataclasses import replace
from typing import NamedTuple
from uuid import UUID

from uuid_utils.compat import uuid7

from switchyard.engine.rules import triggers
from switchyard.orchestration import execution_factory
from switchyard.orchestration.execution_factory import InheritedContext, StartRequest
from switchyard.services.auth.authorization import Principal
from switchyard.services.context import AppContext
from switchyard.services.executions import execution_queries
from switchyard.store import execution_inserts
from switchyard.store.execution_inserts import (
    UNKNOWN_KEY_ID,
    IdempotencyRecord,
    NewExecution,
    TriggerCondition,
    TriggerInsert,
)
from switchyard.store.executions import ExecutionRow
from switchyard.store.workflows import CurrentVersion
from switchyard.values.errors import ConflictError, InvalidRequestError, NotFoundError, RequestError
from switchyard.values.json import Json, compute_fingerprint, encode


class IdempotentRequest(NamedTuple):
    key: bytes
    # The request digest, which a duplicate must match.
    digest: bytes

    @classmethod
    def from_request(cls, request: StartRequest, key: str | None) -> "IdempotentRequest | None":
        if key is None:
            return None
        return cls(
            compute_fingerprint(["trigger", request.workflow, key]),
            compute_fingerprint([request.input, request.version, request.labels]),
        )

    def require_match(self, original_digest: bytes) -> None:
        if original_digest != self.digest:
            message = "this Idempotency-Key was first used with a different body"
            raise InvalidRequestError.for_field("Idempotency-Key", message, "idempotency_mismatch")


async def start_execution(
    context: AppContext,
    principal: Principal,
    workflow: str,
    input: Json,
    *,
    version: int | None = None,
    labels: dict[str, str] | None = None,
    idempotency_key: str | None = None,
    wait_seconds: float = 0,
    traceparent: str | None = None,
) -> tuple[ExecutionRow, bool]:
    """Return the execution, after up to `wait_seconds` for it to end, and whether this request created it."""
    principal.require_scope("trigger")
    principal.require_workflow_access(workflow)
    if version is not None:
        principal.require_scope("operate")
    request = StartRequest(
        workflow, input, {"type": "api"}, principal.name, version, labels or {}, principal.key_id
    )
    if traceparent:
        request.inherited_context = InheritedContext(traceparent=traceparent)
    idempotency = IdempotentRequest.from_request(request, idempotency_key)
    return await submit_start_request(context, principal, request, idempotency, wait_seconds)


async def submit_start_request(
    context: AppContext,
    principal: Principal,
    request: StartRequest,
    idempotency: IdempotentRequest | None,
    wait_seconds: float,
    *,
    wait_for_duplicate: bool = True,
) -> tuple[ExecutionRow, bool]:
    """Start an authorized `request`. A duplicate is rejected if `principal` cannot read the original."""
    id = uuid7()
    if wait_seconds:
        with context.notifier.subscribe_to_execution(id) as subscription:
            if isinstance(
                accepted := await _insert_or_find_original(context, id, request, idempotency), NewExecution
            ):
                await subscription.wait(wait_seconds)
                return await execution_queries.load_execution(context, id), True
    elif isinstance(
        accepted := await _insert_or_find_original(context, id, request, idempotency), NewExecution
    ):
        return _create_queued_row(accepted), True
    assert idempotency
    # Check before comparing digests, or the status code would reveal whether the body matches.
    if not _can_read_original(principal, request.workflow, accepted):
        raise ConflictError("this Idempotency-Key was used by another API key", "idempotency_conflict")
    idempotency.require_match(accepted.digest)
    if not accepted.final_status:
        if wait_seconds and wait_for_duplicate:
            await _wait_until_ended(context, accepted.execution_id, wait_seconds)
        try:
            return await execution_queries.load_execution(context, accepted.execution_id), False
        except NotFoundError:  # Retention deleted it after the key was read.
            key_record = await context.database.run(execution_inserts.get_idempotency_record, idempotency.key)
            if key_record is None or not key_record.final_status:
                raise
            accepted = key_record
    return _create_deleted_row(accepted, request), False


async def _wait_until_ended(context: AppContext, id: UUID, timeout_seconds: float) -> None:
    with context.notifier.subscribe_to_execution(id) as subscription:
        _, has_ended = await execution_queries.load_progress(context, id)
        if not has_ended:
            await subscription.wait(timeout_seconds)


def _can_read_original(principal: Principal, workflow: str, key_record: IdempotencyRecord) -> bool:
    return key_record.key_id == UNKNOWN_KEY_ID or principal.can_repeat_trigger(workflow, key_record.key_id)


async def _insert_or_find_original(
    context: AppContext, id: UUID, request: StartRequest, idempotency: IdempotentRequest | None
) -> NewExecution | IdempotencyRecord:
    """Return the committed new execution, or the key record if `request` is a duplicate."""
    current_version = context.workflow_cache.current_versions.get(request.workflow)
    while True:
        rejection = None
        try:
            if execution := await _try_insert_execution(context, id, request, current_version, idempotency):
                return execution
        except RequestError as error:
            rejection = error
        # A duplicate gets the original response, even if the workflow has changed since.
        if idempotency and (
            key_record := await context.database.run(
                execution_inserts.get_idempotency_record, idempotency.key
            )
        ):
            return key_record
        cached_version = current_version
        current_version = await context.database.run(
            context.workflow_cache.fetch_current_version, request.workflow
        )
        if rejection and current_version == cached_version:
            raise rejection


async def _try_insert_execution(
    context: AppContext,
    id: UUID,
    request: StartRequest,
    current_version: CurrentVersion | None,
    idempotency: IdempotentRequest | None,
) -> NewExecution | None:
    version = triggers.resolve_version(current_version, request.workflow, request.version)
    assert current_version
    graph = await context.workflow_cache.get_graph(request.workflow, version)
    if (input := triggers.validate_input(graph, request.input)) is not request.input:
        request = replace(request, input=input)
    key, digest = idempotency or (None, None)
    execution = execution_factory.create_execution(id, request, version, graph, key)
    if not await context.database.run_grouped(
        execution_inserts.insert_triggered_executions,
        TriggerInsert(execution, TriggerCondition(current_version.version, digest)),
        len(execution.input),
    ):
        return None
    context.notifier.notify_enqueued()
    return execution


def _create_queued_row(execution: NewExecution) -> ExecutionRow:
    return ExecutionRow(
        id=execution.id,
        workflow=execution.workflow,
        version=execution.version,
        status="queued",
        threads=execution.threads,
        labels=execution.labels,
        actor=execution.actor,
        created_at=execution.created_at,
        input=execution.input,
    )


def _create_deleted_row(key_record: IdempotencyRecord, request: StartRequest) -> ExecutionRow:
    """Rebuild the row of a deleted execution from its idempotency key, which stores its id and status."""
    assert key_record.version
    assert key_record.final_status
    return ExecutionRow(
        id=key_record.execution_id,
        workflow=request.workflow,
        version=key_record.version,
        status=key_record.final_status,
        threads=b"[]",
        labels=encode(request.labels),
        actor=request.actor,
        created_at=key_record.created_at,
        input=encode(request.input),
    )

"""Starts executions on behalf of other executions: subflow children and `on_failure` handlers."""

from uuid import UUID

import structlog
from msgspec.structs import replace
from uuid_utils.compat import uuid7

from switchyard.engine.commands import StartChildExecution
from switchyard.engine.rules import triggers
from switchyard.orchestration import execution_factory
from switchyard.orchestration.context import OrchestrationContext
from switchyard.orchestration.execution_factory import InheritedContext, StartRequest
from switchyard.orchestration.execution_reader import load_redacted_execution
from switchyard.orchestration.execution_writer import ExecutionWriter, RetryOptions
from switchyard.store import execution_inserts, executions, inbox
from switchyard.store.bulk_write import BulkWrite
from switchyard.store.database import Connection
from switchyard.store.inbox import LockedExecution
from switchyard.values.errors import RequestError
from switchyard.values.json import decode, encode

log = structlog.get_logger()


async def start_children(
    context: OrchestrationContext,
    connection: Connection,
    child_starts: list[tuple[LockedExecution, StartChildExecution]],
) -> bool:
    writer = ExecutionWriter(context, connection)
    for parent, command in child_starts:
        id = UUID(command.id)
        request = execution_factory.create_child_request(
            parent, command.workflow, decode(command.input), command.wait_key
        )
        request.inherited_context = replace(
            request.inherited_context, input_secrecy=command.input_secrecy, secrets=command.secrets
        )
        previous_child = await _lock_previous_child(connection, command)
        if previous_child and await _try_resume_child(writer, previous_child, id, request, command):
            continue
        graph = await context.workflow_cache.get_graph(command.workflow, command.version, connection)
        request.input = triggers.fill_input_defaults(graph, request.input)
        writer.add_execution(
            execution_factory.create_execution(id, request, command.version, graph), previous_child
        )
    await writer.flush()
    return True


async def _lock_previous_child(
    connection: Connection, command: StartChildExecution
) -> LockedExecution | None:
    """Lock the ended child that `command` retries, if any. An abandoned one may still be compensating."""
    id = UUID(command.retry_of) if command.retry_of else None
    while id:
        _, has_ended = (await executions.get_progress(connection, [id])).get(id, (0, False))
        # Locks on an ended execution are held only briefly, so blocking is safe.
        locked = await inbox.lock_execution(connection, id) if has_ended else None
        if locked is None or locked[0].workflow != command.workflow:
            break
        if (id := locked[0].retried_by) is None:
            return None if locked[0].status == "completed" else locked[0]
    return None


async def _try_resume_child(
    writer: ExecutionWriter,
    failed_child: LockedExecution,
    id: UUID,
    request: StartRequest,
    command: StartChildExecution,
) -> bool:
    """Resume `failed_child` under the requested version, which may have a fix, or else under its own."""
    for version in (command.version, failed_child.version):
        try:
            await writer.add_retry(
                failed_child, id, RetryOptions("stopped", version, command.new_idempotency_keys), request
            )
        except RequestError:
            continue
        return True
    return False


async def start_failure_handlers(
    context: OrchestrationContext, connection: Connection, failed_executions: list[LockedExecution]
) -> bool:
    """Start handlers once the failures are written. Return whether any handler started."""
    writes = BulkWrite()
    for execution in failed_executions:
        inherited_context = execution_factory.get_inherited_context(execution)
        handler = (
            await context.workflow_cache.get_graph(execution.workflow, execution.version, connection)
        ).spec.on_failure
        if handler is None or inherited_context.handles_failure:
            continue
        row = await load_redacted_execution(connection, execution.id)
        assert row
        request = StartRequest(
            handler,
            decode(encode(context.build_execution_response(row))),
            {"type": "failure", "execution_id": str(execution.id), "workflow": execution.workflow},
            "on_failure",
            inherited_context=InheritedContext(
                handles_failure=True, traceparent=inherited_context.traceparent
            ),
        )
        try:
            version = triggers.resolve_version(
                await context.workflow_cache.fetch_current_version(connection, handler), handler, None
            )
            graph = await context.workflow_cache.get_graph(handler, version, connection)
            request.input = triggers.validate_input(graph, request.input)
            writes.add(execution_factory.create_execution(uuid7(), request, version, graph))
        except RequestError as error:
            log.error(
                "on_failure handler failed to start",
                execution=str(execution.id),
                handler=handler,
                code=error.code,
            )
    await writes.flush(connection)
    return execution_inserts.NewExecution in writes

"""Inserts new executions, and links each retry to its original execution."""

import time
from dataclasses import replace
from typing import Final, Literal, NamedTuple
from uuid import UUID

from msgspec import structs

from switchyard.definition.graph import Graph
from switchyard.engine import checkpoint_restore, compensation_retry, version_migration
from switchyard.engine.rules import triggers
from switchyard.orchestration import execution_factory
from switchyard.orchestration.context import OrchestrationContext
from switchyard.orchestration.ended_execution import EndedExecution
from switchyard.orchestration.execution_factory import StartRequest
from switchyard.store import retries, turns
from switchyard.store.bulk_write import BulkWrite
from switchyard.store.database import Connection
from switchyard.store.execution_inserts import NewExecution
from switchyard.store.inbox import LockedExecution
from switchyard.values.errors import ConflictError, NotFoundError
from switchyard.values.json import decode
from switchyard.values.value_store import INPUT_KEY

RetryOrigin = Literal["stopped", "start", "undo"]

_MAX_PENDING_BYTES: Final = 2**25


class RetryOptions(NamedTuple):
    origin: RetryOrigin = "stopped"
    # None means the version of the original execution.
    version: int | None = None
    new_idempotency_keys: bool = False


class ExecutionWriter:
    def __init__(
        self, context: OrchestrationContext, connection: Connection, *, dry_run: bool = False
    ) -> None:
        """With `dry_run`, retries are validated and then discarded."""
        self._context, self._connection, self._dry_run = context, connection, dry_run
        self._insert_writes, self._link_writes, self._pending_bytes = BulkWrite(), BulkWrite(), 0
        self._latest_versions: dict[str, int] = {}

    def add_execution(
        self,
        new_execution: NewExecution,
        original: LockedExecution | None = None,
        reopened_waits: list[str] | None = None,
    ) -> None:
        """Add `new_execution`. With `reopened_waits`, it resumes from the checkpoint of `original`."""
        self._insert_writes.add(new_execution)
        self._pending_bytes += len(new_execution.input)
        if original:
            self._link_writes.add(
                retries.RetryLink(
                    original.id, new_execution.id, reopened_waits is not None, " ".join(reopened_waits or ())
                )
            )

    async def add_retry(
        self, original: LockedExecution, id: UUID, options: RetryOptions, request: StartRequest
    ) -> None:
        """Add a retry. `request` gives the actor; the input, trigger and labels come from `original`."""
        version = options.version or original.version
        graph = await self._get_graph(original, version)
        ended = await EndedExecution.load(self._context, self._connection, original)
        request = await self._inherit_from_original(original, request)
        reopened_waits = None
        if options.origin == "stopped":
            reopened_waits = await self._prepare_checkpoint(original, ended, graph, options)
        elif options.origin == "undo":
            _prepare_compensations(ended, graph, version, options)
        else:
            request.input = triggers.validate_input(graph, request.input)
        new_execution = execution_factory.create_execution(id, request, version, graph)
        ended.add_writes(self._insert_writes, time.time())
        self._pending_bytes += len(original.snapshot or b"")
        if options.origin == "undo":
            assert request.inherited_context.undo_of
            self.add_execution(new_execution)
            self._link_writes.add(retries.UndoRetryLink(request.inherited_context.undo_of, original.id, id))
        else:
            self.add_execution(new_execution, original, reopened_waits)
        if self._pending_bytes > _MAX_PENDING_BYTES:
            await self.flush()

    async def flush(self) -> None:
        if not self._dry_run:
            await self._insert_writes.flush(self._connection)
            await self._link_writes.flush(self._connection)
        self._insert_writes, self._link_writes, self._pending_bytes = BulkWrite(), BulkWrite(), 0

    async def _inherit_from_original(self, original: LockedExecution, request: StartRequest) -> StartRequest:
        connection, inherited = self._connection, execution_factory.get_inherited_context(original)
        return replace(
            request,
            input=decode(
                original.input or (await turns.load_values(connection, original.id, [INPUT_KEY]))[INPUT_KEY]
            ),
            trigger=decode(original.trigger),
            labels=decode(await retries.get_labels(connection, original.id)),
            inherited_context=structs.replace(
                request.inherited_context, input_secrecy=inherited.input_secrecy, secrets=inherited.secrets
            ),
            is_retry=True,
        )

    async def _prepare_checkpoint(
        self, original: LockedExecution, ended: EndedExecution, graph: Graph, options: RetryOptions
    ) -> list[str]:
        """Prepare the checkpoint, and return the resolved waits that the retry reopens."""
        checkpoint, value_store = ended.snapshot, ended.value_store
        if checkpoint.failure_point is None:
            raise ConflictError(
                "the execution cannot resume after a cancel, a rejection, an 'end' node, an exceeded limit, its "
                "own timeout, a compensation or a crash; retry it with 'from: start'",
                "not_resumable",
            )
        _require_compatible(
            version_migration.find_incompatibility(checkpoint, value_store, ended.graph, graph),
            options.version,
        )
        version_migration.prepare_retry(
            checkpoint.failure_point, ended.graph, graph, new_idempotency_keys=options.new_idempotency_keys
        )
        return checkpoint_restore.list_reopened_waits(
            checkpoint, value_store, await retries.list_resolved_waits(self._connection, original.id)
        )

    async def _get_graph(self, original: LockedExecution, version: int) -> Graph:
        workflow_cache, workflow = self._context.workflow_cache, original.workflow
        if version > original.version and workflow not in self._latest_versions:
            current_version = await workflow_cache.fetch_current_version(self._connection, workflow)
            self._latest_versions[workflow] = current_version.version if current_version else 0
        if version > original.version and version > self._latest_versions[workflow]:
            raise NotFoundError(f"the workflow '{workflow}' has no version {version}")
        return await workflow_cache.get_graph(workflow, version, self._connection)


def _prepare_compensations(ended: EndedExecution, graph: Graph, version: int, options: RetryOptions) -> None:
    retry = ended.snapshot.compensation_retry
    if retry is None:
        raise ConflictError(
            "the failed compensations cannot be retried: their state was not stored or was lost in a crash",
            "not_resumable",
        )
    _require_compatible(compensation_retry.find_incompatibility(retry, graph), version)
    retry.new_idempotency_keys = options.new_idempotency_keys


def _require_compatible(incompatibility: str | None, version: int | None) -> None:
    if incompatibility:
        raise ConflictError(
            f"the execution cannot resume under version {version}: {incompatibility}", "incompatible_version"
        )

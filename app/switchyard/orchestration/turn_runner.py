"""Runs the turns of one transaction, and loads the values and workflows that they need."""

import asyncio
import time
from collections.abc import Callable
from datetime import datetime
from typing import Final

from switchyard.definition.graph import Graph
from switchyard.effects.system_environment import SYSTEM_ENVIRONMENT
from switchyard.engine.cancellation import CancellationToken
from switchyard.engine.execution_state import ExecutionInfo
from switchyard.engine.turn import Turn
from switchyard.orchestration import execution_factory
from switchyard.orchestration.context import OrchestrationContext
from switchyard.orchestration.post_commit import PostCommitActions
from switchyard.orchestration.turn_writer import TurnWriter
from switchyard.store import turns
from switchyard.store.database import Connection
from switchyard.store.inbox import LockedExecution
from switchyard.store.workflows import CurrentVersion
from switchyard.values.value_store import INPUT_KEY, NotLoadedError

# The maximum time for which turns block the event loop before yielding.
_YIELD_INTERVAL_SECONDS: Final = 0.002
# Bounds the memory of a transaction, and is far below the size limit of one statement.
_MAX_HISTORY_BYTES: Final = 2**25


class _WorkflowNotLoadedError(Exception):
    def __init__(self, workflow: str, version: int | None) -> None:
        self.workflow, self.version = workflow, version


class TurnRunner:
    """The turns of one database transaction. Also implements their `Environment`."""

    def __init__(
        self,
        context: OrchestrationContext,
        connection: Connection,
        post_commit: PostCommitActions,
        now: datetime,
    ) -> None:
        self._context, self._connection = context, connection
        self.limits, self.public_url, self.secrets = context.limits, context.public_url, context.secrets
        # Use the database clock, which all replicas share.
        offset, monotonic = now.timestamp() - time.monotonic(), time.monotonic
        self.clock: Callable[[], float] = lambda: offset + monotonic()
        self.random = SYSTEM_ENVIRONMENT.random
        self.started_at = self.clock()
        self._yield_at = self.started_at + _YIELD_INTERVAL_SECONDS
        self._current_versions: dict[str, CurrentVersion | None] = {}
        self._graphs: dict[tuple[str, int], Graph] = {}
        self.writer = TurnWriter(context, connection, post_commit, self.clock)

    @property
    def is_full(self) -> bool:
        return self.writer.bytes_written > _MAX_HISTORY_BYTES

    async def open_turn(self, execution: LockedExecution, token: CancellationToken | None = None) -> Turn:
        graph = await self._context.workflow_cache.get_graph(
            execution.workflow, execution.version, self._connection
        )
        inherited_context = execution_factory.get_inherited_context(execution)
        execution_info = ExecutionInfo(
            str(execution.id),
            execution.workflow,
            execution.version,
            execution.input_bytes,
            execution.trigger,
            execution.secret,
            inherited_context.depth,
            inherited_context.input_secrecy,
            inherited_context.secrets,
        )
        turn = Turn(graph, execution_info, execution.snapshot, self, token)
        if execution.input is not None:
            turn.value_store.add_loaded({INPUT_KEY: execution.input})
        return turn

    async def run_turn(self, execution: LockedExecution, turn: Turn, deadline: float) -> None:
        """Run `turn` until it is idle, `deadline` passes or the transaction is full."""
        while True:
            if self.clock() >= self._yield_at:
                await asyncio.sleep(0)
                self._yield_at = self.clock() + _YIELD_INTERVAL_SECONDS
            try:
                if turn.run(min(deadline, self._yield_at)):
                    return
            except NotLoadedError as missing:
                loaded = await turns.load_values(self._connection, execution.id, missing.keys)
                if not loaded:
                    raise
                turn.value_store.add_loaded(loaded)
            except _WorkflowNotLoadedError as missing:
                await self._load_workflow(missing.workflow, missing.version)
            else:
                if (
                    self.clock() >= deadline
                    or self.writer.bytes_written + turn.output.bytes_written > _MAX_HISTORY_BYTES
                ):
                    return

    def get_workflow_state(self, workflow: str) -> CurrentVersion | None:
        if workflow not in self._current_versions:
            raise _WorkflowNotLoadedError(workflow, None)
        return self._current_versions[workflow]

    def get_graph(self, workflow: str, version: int) -> Graph:
        if (workflow, version) not in self._graphs:
            raise _WorkflowNotLoadedError(workflow, version)
        return self._graphs[workflow, version]

    async def _load_workflow(self, key: str, version: int | None) -> None:
        if key not in self._current_versions:
            self._current_versions[key] = await self._context.workflow_cache.fetch_current_version(
                self._connection, key
            )
        elif version:
            self._graphs[key, version] = await self._context.workflow_cache.get_graph(
                key, version, self._connection
            )

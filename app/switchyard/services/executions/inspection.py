"""Inspects executions with histories of any length: cached run indexes, single runs and long polling."""

import time
from collections.abc import AsyncIterator, Iterable
from typing import Final
from uuid import UUID

from msgspec import Struct, structs

from switchyard.definition.graph import Graph
from switchyard.engine.history import HistoryEntry, NodeRunStarted, NodeRunUpdated
from switchyard.services.auth.authorization import EXECUTION_READ_SCOPES, Principal
from switchyard.services.context import AppContext
from switchyard.services.executions import execution_queries, history_queries
from switchyard.services.executions.run_index import RunIndex
from switchyard.store.executions import ExecutionRow, list_summaries
from switchyard.values.errors import NotFoundError, create_execution_not_found_error

# About 30 MB, excluding the index in use.
_MAX_CACHED_RUNS: Final = 500_000
_MAX_CACHED_INDEXES: Final = 50
# After this timeout, a partial index is returned, and the next request continues indexing.
_INDEXING_TIMEOUT_SECONDS: Final = 0.3
_MAX_LIST_BYTES: Final = 2**22


class IndexedExecution(Struct):
    # Without its input and output.
    row: ExecutionRow
    graph: Graph
    index: RunIndex
    # The number of history entries that it is guaranteed to reflect, and whether indexing finished.
    entry_count: int
    is_complete: bool


class RunIndexCache:
    """LRU cache of run indexes. History is append-only, so they need no invalidation."""

    def __init__(self) -> None:
        self._indexes: dict[UUID, RunIndex] = {}

    async def load_indexed_execution(
        self, context: AppContext, principal: Principal, id: UUID
    ) -> IndexedExecution:
        principal.require_scope(*EXECUTION_READ_SCOPES)
        # Read first, so that entries appended during the other reads are reported as changes.
        history_length, _ = await execution_queries.load_progress(context, id)
        row = await _get_summary(context, principal, id)
        graph = await context.workflow_cache.get_graph(row.workflow, row.version)
        index, deadline = self._get_or_create_index(id, graph), time.monotonic() + _INDEXING_TIMEOUT_SECONDS
        async for entries in history_queries.iterate_entries(context, id, index.entry_count):
            index.add_entries(entries)
            if index.entry_count < history_length and time.monotonic() > deadline:
                return IndexedExecution(row, graph, index, index.entry_count, False)
            if index.entry_count >= history_length and not row.finished_at:
                break
        return IndexedExecution(row, graph, index, history_length, True)

    def _get_or_create_index(self, id: UUID, graph: Graph) -> RunIndex:
        indexes = self._indexes
        index = indexes[id] = indexes.pop(id) if id in indexes else RunIndex(graph)
        max_run_count = _MAX_CACHED_RUNS + len(index)
        while len(indexes) > _MAX_CACHED_INDEXES or sum(map(len, indexes.values())) > max_run_count:
            del indexes[next(iter(indexes))]
        return index


async def read_node_run(
    context: AppContext, principal: Principal, indexed_execution: IndexedExecution, run: int
) -> NodeRunStarted:
    """Return the current state of node run number `run`, with its values."""
    _require_access(principal, indexed_execution)
    if not 0 <= run < len(indexed_execution.index):
        raise NotFoundError(f"the execution has no node run {run}")
    positions = {indexed_execution.index.first_entry[run], indexed_execution.index.last_entry[run]}
    first, *updates = [
        entry async for _, entry in _iterate_entries_at(context, indexed_execution.row.id, positions)
    ]
    assert isinstance(first, NodeRunStarted)
    return structs.replace(first, **structs.asdict(updates[0])) if updates else first


async def read_entries(
    context: AppContext, principal: Principal, indexed_execution: IndexedExecution, positions: Iterable[int]
) -> dict[int, NodeRunStarted | NodeRunUpdated]:
    """Return the entries at `positions`. Omit the rest once their size exceeds `_MAX_LIST_BYTES`."""
    _require_access(principal, indexed_execution)
    entries, size_bytes = {}, 0
    async for position, entry in _iterate_entries_at(context, indexed_execution.row.id, positions):
        entries[position] = entry
        size_bytes += (
            len(entry.output)
            + len(entry.error)
            + (len(entry.input) if isinstance(entry, NodeRunStarted) else 0)
        )
        if size_bytes > _MAX_LIST_BYTES:
            break
    return entries


async def wait_for_history_change(
    context: AppContext, principal: Principal, id: UUID, entry_count: int, timeout_seconds: float
) -> None:
    """Wait until the history exceeds `entry_count`, the execution ends or `timeout_seconds` pass."""
    await execution_queries.require_readable_execution(context, principal, id)
    with context.notifier.subscribe_to_execution(id) as subscription:
        subscription.seen_entry_count = entry_count
        history_length, has_ended = await execution_queries.load_progress(context, id)
        if history_length <= entry_count and not has_ended:
            await subscription.wait(timeout_seconds)


def _require_access(principal: Principal, indexed_execution: IndexedExecution) -> None:
    principal.require_scope(*EXECUTION_READ_SCOPES)
    row = indexed_execution.row
    principal.require_execution_access(row.id, row.workflow, row.key_id)


async def _get_summary(context: AppContext, principal: Principal, id: UUID) -> ExecutionRow:
    for row in await context.database.run(list_summaries, [id]):
        principal.require_execution_access(id, row.workflow, row.key_id)
        return row
    raise create_execution_not_found_error(id)


async def _iterate_entries_at(
    context: AppContext, id: UUID, positions: Iterable[int]
) -> AsyncIterator[tuple[int, NodeRunStarted | NodeRunUpdated]]:
    """Yield the entries at `positions` in history order, with one query for adjacent entries."""
    loaded_entries: dict[int, HistoryEntry] = {}
    for position in sorted(positions):
        if position not in loaded_entries:
            loaded_entries = dict(await anext(history_queries.iterate_entries(context, id, position), []))
        entry = loaded_entries.get(position)
        if not isinstance(entry, NodeRunStarted | NodeRunUpdated):
            raise create_execution_not_found_error(id)  # Retention has just deleted it.
        yield position, entry

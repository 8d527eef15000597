"""Reads an execution's history: as node runs, as actions, and as a live stream of events."""

import asyncio
from collections.abc import AsyncIterator
from typing import Final, NamedTuple
from uuid import UUID

from switchyard.effects.registry import NODE_TYPES
from switchyard.engine.history import (
    ActionRecorded,
    HistoryEntry,
    NodeRunStarted,
    NodeRunUpdated,
    StatusChanged,
    decode_entries,
    get_current_stage,
    iterate_stages,
)
from switchyard.services import paging
from switchyard.services.auth import key_management
from switchyard.services.auth.authorization import EXECUTION_READ_SCOPES, Principal
from switchyard.services.context import AppContext
from switchyard.services.executions import execution_queries
from switchyard.services.schemas import Action, NodeRun, Page
from switchyard.store import history, waits
from switchyard.store.database import UnavailableError
from switchyard.values.errors import UnauthorizedError
from switchyard.values.json import Json
from switchyard.values.statuses import RunStatus
from switchyard.values.times import from_unix_seconds

# A page of large values ends early, with a cursor.
_MAX_PAGE_BYTES: Final = 2**25
# An event id is derived from its entry's position, and an entry yields at most ten events.
_IDS_PER_ENTRY: Final = 16
# Proxies close connections that are idle for 30 or 60 seconds.
_KEEP_ALIVE_SECONDS: Final = 15
_RECONNECT_DELAY_SECONDS: Final = 1


class StreamEvent(NamedTuple):
    id: int
    kind: str
    data: Json


async def iterate_entries(
    context: AppContext, id: UUID, position: int
) -> AsyncIterator[list[tuple[int, HistoryEntry]]]:
    """Yield batches of (position, entry) from `position` to the current end of the history."""
    while chunks := await context.database.run(history.read_chunks, id, position):
        entries = [
            indexed_entry
            for chunk in chunks
            for indexed_entry in enumerate(decode_entries(chunk.entries), chunk.position)
            if indexed_entry[0] >= position
        ]
        yield entries
        position = entries[-1][0] + 1


async def list_node_runs(
    context: AppContext,
    principal: Principal,
    id: UUID,
    node: str | None,
    status: RunStatus | None,
    cursor: str | None,
    limit: int,
) -> Page[NodeRun]:
    principal.require_scope(*EXECUTION_READ_SCOPES)
    start = paging.parse_cursor(cursor, paging.parse_position) or 0
    await execution_queries.require_readable_execution(context, principal, id)
    runs: list[NodeRun] = []
    size_bytes = 0
    async for entries in iterate_entries(context, id, start):
        started = {
            position: entry
            for position, entry in entries
            if isinstance(entry, NodeRunStarted) and node in (None, entry.node)
        }
        if status is None:
            started = dict(list(started.items())[: limit + 1 - len(runs)])
        await _refresh_waiting_runs(context, id, list(started.values()), entries)
        for position, run in started.items():
            if status in (None, run.status):
                if len(runs) == limit or size_bytes > _MAX_PAGE_BYTES:
                    return Page(runs, str(position))
                runs.append(_to_response(run))
                size_bytes += len(run.input) + len(run.output) + len(run.error)
    return Page(runs)


async def list_actions(
    context: AppContext, principal: Principal, id: UUID, cursor: str | None, limit: int
) -> Page[Action]:
    principal.require_scope(*EXECUTION_READ_SCOPES)
    start = paging.parse_cursor(cursor, paging.parse_position)
    row = await execution_queries.get_execution(context, principal, id)
    start_action = Action("retry" if row.retry_of else "trigger", row.actor, None, row.created_at)
    actions = [start_action] if start is None else []
    async for entries in iterate_entries(context, id, start or 0):
        for position, entry in entries:
            if isinstance(entry, ActionRecorded):
                if len(actions) == limit:
                    return Page(actions, str(position))
                actions.append(Action(entry.action, entry.actor, entry.node, from_unix_seconds(entry.at)))
    return Page(actions)


async def open_event_stream(
    context: AppContext, principal: Principal, id: UUID, after: int | None
) -> AsyncIterator[list[StreamEvent]]:
    """Return the events after id `after`, until the execution ends or the API key is revoked.

    An empty list is a keep-alive.
    """
    await execution_queries.require_readable_execution(context, principal, id)
    return _stream_events(context, principal, id, after)


async def _stream_events(
    context: AppContext, principal: Principal, id: UUID, after: int | None
) -> AsyncIterator[list[StreamEvent]]:
    if after is None:
        yield [StreamEvent(0, "execution", {"status": "queued", "state": "idle"})]
    last_event_id = after or 0
    position = last_event_id // _IDS_PER_ENTRY
    with context.notifier.subscribe_to_execution(id) as subscription:
        while not context.notifier.is_closing:
            subscription.seen_entry_count = position
            try:
                await key_management.require_active_key(context, principal)
                _, has_ended = await execution_queries.load_progress(context, id)
                async for entries in iterate_entries(context, id, position):
                    yield [
                        event
                        for indexed_entry in entries
                        for event in _create_stream_events(*indexed_entry)
                        if event.id > last_event_id
                    ]
                    subscription.seen_entry_count = position = entries[-1][0] + 1
            except UnauthorizedError:
                return
            except UnavailableError:
                await asyncio.sleep(_RECONNECT_DELAY_SECONDS)
                continue
            if has_ended:
                return
            if not await subscription.wait(_KEEP_ALIVE_SECONDS):
                yield []


def _create_stream_events(position: int, entry: HistoryEntry) -> list[StreamEvent]:
    first_id = position * _IDS_PER_ENTRY + 1
    if isinstance(entry, StatusChanged):
        return [StreamEvent(first_id, "execution", {"status": entry.status, "state": entry.state})]
    if isinstance(entry, ActionRecorded):
        return []
    return [
        StreamEvent(id, "stage", {"seq": entry.seq, "node": entry.node, "stage": stage})
        for id, stage in enumerate(iterate_stages(entry), first_id)
    ]


async def _refresh_waiting_runs(
    context: AppContext, id: UUID, runs: list[NodeRunStarted], loaded_entries: list[tuple[int, HistoryEntry]]
) -> None:
    """Apply later updates to the waiting `runs`, from `loaded_entries` and then from the database."""
    waiting = {run.seq: run for run in runs if run.status == "waiting"}
    _apply_updates([entry for _, entry in loaded_entries], waiting)
    position = loaded_entries[-1][0] + 1
    while waiting and (
        chunks := await context.database.run(history.read_run_updates, id, position, list(waiting))
    ):
        for chunk in chunks:
            _apply_updates(decode_entries(chunk.entries), waiting)
        position = chunks[-1].position + 1
    # The rate limiter releases a call without a turn, so the history does not show whether it is pending.
    if effect_runs := [
        run for run in waiting.values() if run.port is None and NODE_TYPES[run.type].is_outbound
    ]:
        rate_limited = await context.database.run(
            waits.find_waiting_runs, id, [run.seq for run in effect_runs]
        )
        for run in effect_runs:
            run.port = "pending" if run.seq in rate_limited else None


def _apply_updates(entries: list[HistoryEntry], waiting: dict[int, NodeRunStarted]) -> None:
    for update in entries:
        if isinstance(update, NodeRunUpdated) and (run := waiting.get(update.seq)):
            for field in NodeRunUpdated.__struct_fields__:
                setattr(run, field, getattr(update, field))
            if run.status != "waiting":
                del waiting[run.seq]


def _to_response(run: NodeRunStarted) -> NodeRun:
    return NodeRun(
        seq=run.seq,
        node=run.node,
        type=run.type,
        thread=run.thread,
        iteration=run.iteration,
        status=run.status,
        stage=get_current_stage(run.status),
        port=run.port,
        attempts=run.attempts,
        input=run.input,
        output=run.output,
        error=run.error,
        started_at=from_unix_seconds(run.started_at),
        finished_at=None if run.finished_at is None else from_unix_seconds(run.finished_at),
    )

"""Persists the output of a batch of turns: one bulk statement, then the writes that depend on it."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Final
from uuid import UUID

from msgspec import DecodeError

from switchyard.engine.commands import CancelChildExecution
from switchyard.engine.history import HistoryEntry, NodeRunUpdated, StatusChanged
from switchyard.engine.late_messages import create_action_entry
from switchyard.engine.messages import decode_message
from switchyard.engine.turn import ExecutionResult, Turn
from switchyard.nodes.outcomes import Failed
from switchyard.observability import metrics
from switchyard.orchestration import child_executions, execution_factory
from switchyard.orchestration.command_dispatcher import CommandDispatcher
from switchyard.orchestration.concurrency_limiter import ConcurrencyLimiter
from switchyard.orchestration.context import OrchestrationContext
from switchyard.orchestration.ended_execution import EndedExecution
from switchyard.orchestration.event_matcher import EventMatcher
from switchyard.orchestration.post_commit import PostCommitActions
from switchyard.store import events, history, inbox, outbox, retries, tasks, turns, waits, webhook_responses
from switchyard.store.bulk_write import BulkWrite
from switchyard.store.database import Connection
from switchyard.store.execution_search import compute_error_tags
from switchyard.store.inbox import ClaimedExecution, LockedExecution
from switchyard.store.rows import format_array_literal
from switchyard.store.turns import ExecutionUpdate
from switchyard.values.json import decode, encode

# History is read in whole chunks, so a chunk is about one page of node runs.
_MAX_ENTRIES_PER_CHUNK: Final = 500


class TurnWriter:
    def __init__(
        self,
        context: OrchestrationContext,
        connection: Connection,
        post_commit: PostCommitActions,
        clock: Callable[[], float],
    ) -> None:
        self._context, self._connection, self._clock = context, connection, clock
        self._writes, self._post_commit = BulkWrite(), post_commit
        self._dispatcher = CommandDispatcher(context, self._writes, self._post_commit, clock)
        self._failed_executions: list[LockedExecution] = []
        self.concurrency_limiter = ConcurrencyLimiter(connection, self._writes)
        self.enqueue_message = self._dispatcher.enqueue_message
        self.bytes_written = 0

    def save_turn(self, execution: LockedExecution, turn: Turn) -> None:
        turn_output, result = turn.output, turn.result
        self.bytes_written += turn_output.bytes_written
        self._append_history(execution.id, turn_output.first_entry_index, turn_output.entries)
        for command in turn_output.commands:
            self._dispatcher.dispatch_command(execution, command)
        row = ExecutionUpdate(
            execution.id,
            turn.status,
            execution.held,
            turn.thread,
            turn_output.first_entry_index + len(turn_output.entries),
        )
        row.started_at = turn.started_at
        if turn.has_failed_undos:
            self._post_commit.compensation_failures[execution.workflow] += turn_output.undo_failure_count
            # For a compensation retry, the flag is on the original execution.
            row.undo_failed = None if execution_factory.get_inherited_context(execution).undo_of else True
        if result is None or result.keeps_snapshot:
            row.snapshot, values = turn.save()
            self.bytes_written += len(row.snapshot)
            for key, body in values.items():
                self._writes.add(turns.NewValue(execution.id, key, body))
        if turn.started_at and not result:
            self.concurrency_limiter.acquire_slot(execution)
        self._write_execution(execution, row, result)

    def requeue_messages(self, claimed: ClaimedExecution, parked_on: int | None = None) -> None:
        """Return unprocessed messages to their original queue positions."""
        for position, body in claimed.messages.items():
            self.enqueue_message(claimed.execution.id, body, position=position, parked_on=parked_on)

    async def record_late_messages(self, execution: LockedExecution, bodies: Iterable[bytes]) -> None:
        """Record messages that arrived after `execution` ended, and store them for its retry."""
        graph = await self._context.workflow_cache.get_graph(
            execution.workflow, execution.version, self._connection
        )
        ended = EndedExecution(execution, graph, self._context.secrets)
        ended.add_messages([decode_message(body) for body in bodies])
        ended.add_writes(self._writes, self._clock())

    def reset_crash_count(self, execution: LockedExecution) -> None:
        """Reset the crash count of `execution` when it is parked without running a turn."""
        if execution.crash_count:
            self._writes.add(inbox.CrashCountReset(execution.id))

    async def mark_crashed(self, execution: LockedExecution, bodies: Iterable[bytes]) -> None:
        """End `execution` as crashed without running a turn, since its turns keep failing."""
        id, now = execution.id, self._clock()
        run_result = Failed("crashed", "its turn failed three times in a row", "error").to_run_result(
            None, None
        )
        assert run_result.error
        entries: list[HistoryEntry] = []
        for body in bodies:
            with suppress(DecodeError):  # The message itself may be the cause of the crashes.
                entries += filter(None, [create_action_entry(decode_message(body), now)])
        entries.append(StatusChanged("error", "failed", now))
        self._append_history(id, execution.history_length, entries)
        self._writes.add(waits.AllWaitsDeletion(id))
        self._writes.add(outbox.AllEntriesDeletion(id))
        self._writes.add(tasks.TaskAbandonment(id, None))
        for child in await turns.list_awaited_children(self._connection, id):
            self._dispatcher.dispatch_command(execution, CancelChildExecution(str(child)))
        result = ExecutionResult("error", None, run_result.error.get_encoded(), now, run_result)
        self._write_execution(
            execution,
            ExecutionUpdate(id, "error", False, None, execution.history_length + len(entries)),
            result,
        )

    async def flush(self) -> None:
        context = self._context
        connection = self._connection
        dispatcher = self._dispatcher
        post_commit = self._post_commit
        if dispatcher.event_keys:
            await events.lock_events(connection, dispatcher.event_keys)
        await self._writes.flush(connection)
        post_commit.has_enqueued |= (
            waits.WaitResolution in self._writes or waits.ParentWaitResolution in self._writes
        )
        if dispatcher.event_operations:
            post_commit.has_enqueued |= await EventMatcher(context, connection).match_events(
                dispatcher.event_operations
            )
        if dispatcher.child_starts:
            post_commit.has_enqueued |= await child_executions.start_children(
                context, connection, dispatcher.child_starts
            )
        if self._failed_executions:
            post_commit.has_enqueued |= await child_executions.start_failure_handlers(
                context, connection, self._failed_executions
            )
        post_commit.has_enqueued |= await self.concurrency_limiter.promote_parked()

    def _append_history(self, id: UUID, position: int, entries: list[HistoryEntry]) -> None:
        for start in range(0, len(entries), _MAX_ENTRIES_PER_CHUNK):
            chunk = entries[start : start + _MAX_ENTRIES_PER_CHUNK]
            updated_seqs = format_array_literal(
                [entry.seq for entry in chunk if type(entry) is NodeRunUpdated]
            )
            self._writes.add(history.NewChunk(id, position + start, updated_seqs, encode(chunk)))

    def _write_execution(
        self, execution: LockedExecution, row: ExecutionUpdate, result: ExecutionResult | None
    ) -> None:
        if result:
            self._finalize_execution(execution, row, result)
        self._writes.add(row)
        self._post_commit.progress.append((execution.id, row.history_length, result is not None))

    def _finalize_execution(
        self, execution: LockedExecution, row: ExecutionUpdate, result: ExecutionResult
    ) -> None:
        row.held = False
        row.output = result.output
        row.error = result.error
        row.finished_at = result.finished_at
        code = node = None
        if result.error:
            error = decode(result.error)
            code, node = error["code"], error["node"]
            row.tags = format_array_literal(compute_error_tags(code, node))
            self._writes.add(turns.NewTags(row.id, row.tags))
        if execution.snapshot and not result.keeps_snapshot:
            self._writes.add(turns.AllValuesDeletion(execution.id))
        if execution.inherited_context:
            self._finalize_inherited_context(execution, result)
        if execution.parent_id and execution.parent_wait_key:
            resolution = encode(result.create_resolution(execution.parent_wait_key))
            if result.status == "completed":
                self._writes.add(
                    waits.ParentWaitResolution(execution.parent_id, execution.parent_wait_key, resolution)
                )
            else:
                self._writes.add(
                    waits.WaitResolution(execution.parent_id, execution.parent_wait_key, resolution)
                )
        if result.status in ("failed", "error"):
            self._failed_executions.append(execution)
        self.concurrency_limiter.release_slot(execution)
        self._post_commit.ended_executions.append(
            metrics.ExecutionOutcome(execution.id, execution.workflow, result.status, code, node)
        )

    def _finalize_inherited_context(self, execution: LockedExecution, result: ExecutionResult) -> None:
        inherited_context = execution_factory.get_inherited_context(execution)
        output = result.run_result.output
        # A compensation retry ends as `error` only by crashing, in which case no compensation has run.
        if inherited_context.undo_of and not result.has_failed_undos and result.status != "error":
            self._writes.add(retries.UndoFailedReset(inherited_context.undo_of))
        is_awaited = result.status == "completed" and result.finished_at < inherited_context.response_deadline
        if is_awaited and output and output.get_encoded() != result.output:
            self._writes.add(
                webhook_responses.NewResponse(
                    execution.id, output.get_encoded(), inherited_context.response_deadline
                )
            )

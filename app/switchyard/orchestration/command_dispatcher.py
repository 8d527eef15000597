"""Translates the commands that turns emit into database writes."""

from collections.abc import Callable
from uuid import UUID

from msgspec import Raw

from switchyard.effects.executor import EffectAttempt, get_partition_key
from switchyard.engine.commands import (
    CancelCall,
    CancelChildExecution,
    CancelTask,
    CloseWait,
    Command,
    OpenWait,
    ScheduleCall,
    ScheduleTask,
    StartChildExecution,
)
from switchyard.engine.messages import TimerFired
from switchyard.engine.rules.events import SentEvent
from switchyard.nodes.awaited import Awaited, get_awaited
from switchyard.nodes.outcomes import EmitEvent
from switchyard.orchestration import execution_factory
from switchyard.orchestration.context import OrchestrationContext
from switchyard.orchestration.post_commit import PostCommitActions
from switchyard.store import inbox, outbox, tasks, waits
from switchyard.store.approvals import compute_assignee_tag
from switchyard.store.bulk_write import BulkWrite
from switchyard.store.events import EventWait
from switchyard.store.inbox import LockedExecution
from switchyard.store.rows import format_array_literal
from switchyard.values.json import compute_tag, encode


class CommandDispatcher:
    def __init__(
        self,
        context: OrchestrationContext,
        writes: BulkWrite,
        post_commit: PostCommitActions,
        clock: Callable[[], float],
    ) -> None:
        self._context, self._writes, self._post_commit, self._clock = context, writes, post_commit, clock
        # Processed after the bulk write, in order: children to start, and events to match with waits.
        self.child_starts: list[tuple[LockedExecution, StartChildExecution]] = []
        self.event_operations: list[SentEvent | EventWait] = []
        # The key of every event that is sent, subscribed to or unsubscribed from.
        self.event_keys: set[bytes] = set()

    def enqueue_message(
        self,
        id: UUID,
        body: bytes,
        *,
        position: int | None = None,
        urgent: bool = False,
        parked_on: int | None = None,
    ) -> None:
        """Add a message at `position`, or by default at the tail of the queue."""
        self._writes.add(inbox.NewMessage(id, body, position, urgent, parked_on))
        self._post_commit.has_enqueued |= parked_on is None

    def dispatch_command(self, execution: LockedExecution, command: Command) -> None:
        match command:
            case ScheduleCall():
                self._enqueue_effect(execution, command)
            case OpenWait():
                self._open_wait(execution, command)
            case CloseWait(key, event):
                self._writes.add(waits.WaitDeletion(execution.id, key))
                if event:
                    self.event_keys.add(event)
            case EmitEvent():
                self._add_event_operation(SentEvent.from_command(command))
            case StartChildExecution():
                self.child_starts.append((execution, command))
            case ScheduleTask():
                self._schedule_task(execution, command)
            case CancelCall(key):
                self._writes.add(outbox.EntryDeletion(execution.id, key))
                self._post_commit.cancelled_effects.append((execution.id, key))
            case CancelTask(key):
                self._writes.add(tasks.TaskAbandonment(execution.id, key))
            case CancelChildExecution():
                self.enqueue_message(UUID(command.id), encode(command.create_cancel()), urgent=True)

    def _open_wait(self, execution: LockedExecution, wait: OpenWait) -> None:
        timeout_message = assignees = None
        if wait.deadline is not None:
            self._post_commit.add_timer(wait.deadline - self._clock())
        awaited = get_awaited(wait.type)
        # A task's timeout starts when it is claimed.
        if wait.deadline is not None or awaited is Awaited.WORKER:
            timeout_message = encode(TimerFired(wait.key))
        if awaited is Awaited.DECISION:
            decided = {decision["assignee"] for decision in wait.decisions or ()}
            assignees = format_array_literal(
                [compute_assignee_tag(name) for name in wait.details["assignees"] if name not in decided]
            )
        details, decisions = (
            None if value is None else encode(value) for value in (wait.details, wait.decisions)
        )
        self._writes.add(
            waits.NewWait(
                execution_id=execution.id,
                key=wait.key,
                node=wait.node,
                type=wait.type,
                seq=wait.seq,
                iteration=format_array_literal(wait.iteration),
                deadline=wait.deadline,
                timeout_message=timeout_message,
                event=wait.event,
                assignees=assignees,
                details=details,
                decisions=decisions,
            )
        )
        if wait.event and wait.node:
            self._add_event_operation(
                EventWait(
                    wait.event, execution.id, wait.key, wait.node, execution.workflow, execution.version
                )
            )

    def _enqueue_effect(self, execution: LockedExecution, command: ScheduleCall) -> None:
        traceparent = execution_factory.get_inherited_context(execution).traceparent
        body = encode(
            EffectAttempt(
                command.kind, Raw(command.request), command.idempotency_key, command.timeout, traceparent
            )
        )
        rate = (
            (compute_tag("rate", command.rate.key), command.rate.limit, command.rate.per)
            if command.rate
            else (None, None, None)
        )
        partition_key = get_partition_key(command.kind, command.target)
        self._writes.add(
            outbox.NewEntry(execution.id, command.key, execution.workflow, partition_key, body, *rate)
        )
        self._post_commit.wakeup_events.add(
            self._context.notifier.rate_limited_outbox_event
            if command.rate
            else self._context.notifier.outbox_event
        )

    def _schedule_task(self, execution: LockedExecution, command: ScheduleTask) -> None:
        queue_tag = tasks.compute_queue_tag(command.queue)
        self._writes.add(
            tasks.NewTask(
                execution_id=execution.id,
                key=command.key,
                queue=queue_tag,
                id=UUID(command.idempotency_key),
                workflow=execution.workflow,
                input=command.input,
                attempt=command.attempt,
                max_deliveries=command.max_deliveries,
                timeout=command.timeout,
            )
        )
        self._post_commit.task_queues.add(queue_tag)

    def _add_event_operation(self, operation: SentEvent | EventWait) -> None:
        self.event_operations.append(operation)
        self.event_keys.add(operation.event)

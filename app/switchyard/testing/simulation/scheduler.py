"""Runs turns sequentially and dispatches their commands."""

import math
from collections import defaultdict, deque
from typing import assert_never
from uuid import UUID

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
from switchyard.engine.execution_state import ExecutionInfo
from switchyard.engine.history import StatusChanged, decode_entries
from switchyard.engine.late_messages import store_late_messages
from switchyard.engine.messages import Cancel, Message, Proceed, TimerFired, WaitResolved, decode_message
from switchyard.engine.rules import events, subflows, triggers
from switchyard.engine.rules.events import SentEvent
from switchyard.engine.snapshot import load_snapshot, save_snapshot
from switchyard.engine.turn import Turn
from switchyard.engine.wait_tokens import generate_signing_secret, get_node_id
from switchyard.nodes.outcomes import EmitEvent
from switchyard.testing.simulation.attempts import Attempt, RateLimiter
from switchyard.testing.simulation.environment import VirtualEnvironment
from switchyard.testing.simulation.record import ExecutionRecord
from switchyard.values.json import Json, decode, encode
from switchyard.values.redaction import Secret
from switchyard.values.secrecy import Secrecy
from switchyard.values.value_store import INPUT_KEY, NotLoadedError


class Scheduler:
    def __init__(self, environment: VirtualEnvironment, step_seconds: float, reload_each_step: bool) -> None:
        self.environment = environment
        self._step_seconds, self._reload_each_step = step_seconds, reload_each_step
        self.records: dict[str, ExecutionRecord] = {}
        # The executions that have not ended.
        self.active_records: dict[str, ExecutionRecord] = {}
        self.paused = False
        self._rate_limiter = RateLimiter()
        self._queue: deque[ExecutionRecord] = deque()
        # The events that no wait accepted, each with its expiry time.
        self._buffered_events: defaultdict[bytes, list[tuple[float, SentEvent]]] = defaultdict(list)

    def create_execution(
        self,
        id: str,
        workflow: str,
        version: int,
        input: Json,
        trigger: Json,
        input_secrecy: Secrecy = 0,
        secrets: tuple[Secret, ...] = (),
    ) -> ExecutionRecord:
        """Create and enqueue an execution. Raises InvalidRequestError if its labels or concurrency key fail."""
        graph = self.environment.get_graph(workflow, version)
        scope = triggers.TriggerScope(self.environment, input, trigger)
        labels = triggers.evaluate_labels(graph, scope, input_secrecy, secrets)
        triggers.evaluate_concurrency_key(graph, scope)
        encoded_input = encode(input)
        info = ExecutionInfo(
            id,
            workflow,
            version,
            len(encoded_input),
            encode(trigger),
            generate_signing_secret(UUID(id), self.environment.random),
            input_secrecy=input_secrecy,
            secrets=secrets,
        )
        record = ExecutionRecord(graph, info, {INPUT_KEY: encoded_input}, labels)
        self.records[id] = self.active_records[id] = record
        self.send_message(record, Proceed())
        return record

    def send_message(self, record: ExecutionRecord, message: Message) -> None:
        if record.result:
            self._store_late_messages(record, [message])
            return
        if record not in self._queue:
            self._queue.append(record)
        message = decode_message(encode(message))
        if isinstance(message, Cancel):  # A cancel bypasses the queue.
            record.inbox.insert(0, message)
            self._queue.remove(record)
            self._queue.appendleft(record)
        else:
            record.inbox.append(message)

    def resolve_wait(
        self, record: ExecutionRecord, message: WaitResolved | TimerFired, receipt: bytes | None = None
    ) -> None:
        """Close a wait, so that nothing else can resolve it, and send `message` to its execution."""
        record.waits.pop(message.wait, None)
        record.attempts.pop(message.wait, None)
        if receipt:
            record.receipts[message.wait] = receipt
        self.send_message(record, message)

    def send_event(self, sent_event: SentEvent) -> None:
        listeners = [
            (record, wait)
            for record in self.active_records.values()
            for wait in record.waits.values()
            if wait.event == sent_event.event
        ]
        delivery_results = [self._deliver_event(record, wait, sent_event) for record, wait in listeners]
        if not any(delivery_results):
            expiry = self.environment.now + events.BUFFER_RETENTION_SECONDS
            self._buffered_events[sent_event.event].append((expiry, sent_event))

    def get_next_timer(self) -> tuple[float, ExecutionRecord, str] | None:
        timers = (
            (deadline, record, key)
            for record in self.active_records.values()
            for deadline, key in record.iterate_deadlines()
        )
        return min(timers, key=lambda timer: timer[0], default=None)

    def fire_timer(self, record: ExecutionRecord, key: str) -> None:
        self.resolve_wait(
            record, record.attempts[key].timeout_message if key in record.attempts else TimerFired(key)
        )

    def run_until_idle(self) -> None:
        if not self.paused:
            self.run_steps(math.inf)

    def run_steps(self, step_count: float) -> None:
        """Run turns until the queue is empty or `step_count` steps have run."""
        while self._queue and step_count > 0:
            step_count -= self._run_turn(self._queue.popleft(), step_count)

    def _run_turn(self, record: ExecutionRecord, max_steps: float) -> int:
        messages, record.inbox = record.inbox, []
        if record.result:
            self._store_late_messages(record, messages)
            return 0
        turn, step_count = self._load_turn(record), 0
        turn.receive(*messages)
        while step_count < max_steps:
            try:
                is_finished = turn.run(until=-math.inf)
            except NotLoadedError as missing:
                turn.value_store.add_loaded({key: record.values[key] for key in missing.keys})
                continue
            if not is_finished:
                step_count += 1
                self.environment.now += self._step_seconds
            elif not turn.has_work:
                break
            # A cancel's turn ends before its compensations start.
            if is_finished or self._reload_each_step:
                self._commit_turn(record, turn)
                turn = self._load_turn(record)
        self._commit_turn(record, turn)
        if turn.has_work:
            self.send_message(record, Proceed())
        return step_count

    def _store_late_messages(self, record: ExecutionRecord, messages: list[Message]) -> None:
        if record.result and record.result.keeps_snapshot:
            checkpoint, value_store = load_snapshot(record.snapshot)
            store_late_messages(checkpoint, value_store, record.graph, self.environment.secrets, messages)
            record.snapshot, values = save_snapshot(checkpoint, value_store)
            record.values |= values

    def _load_turn(self, record: ExecutionRecord) -> Turn:
        return Turn(record.graph, record.info, record.snapshot, self.environment)

    def _commit_turn(self, record: ExecutionRecord, turn: Turn) -> None:
        record.snapshot, values = turn.save()
        record.values |= values
        for entry in decode_entries(encode(turn.output.entries)):
            record.history.append(entry)
            if isinstance(entry, StatusChanged):
                record.last_change = entry
        record.result = turn.result
        for command in turn.output.commands:
            self._dispatch_command(record, command)
        if turn.result:
            self.active_records.pop(record.info.id, None)
        if turn.result and record.parent and record.parent_wait in record.parent.waits:
            self.resolve_wait(record.parent, turn.result.create_resolution(record.parent_wait))

    def _dispatch_command(self, record: ExecutionRecord, command: Command) -> None:
        match command:
            case OpenWait():
                self._open_wait(record, command)
            case CloseWait():
                record.waits.pop(command.key, None)
            case EmitEvent():
                self.send_event(SentEvent.from_command(command))
            case StartChildExecution():
                self._start_child(record, command)
            case CancelChildExecution():
                self.send_message(self.records[command.id], command.create_cancel())
            case ScheduleCall(rate=rate) if rate:
                record.attempts[command.key] = Attempt(
                    command, self._rate_limiter.reserve_slot(rate, self.environment.now)
                )
            case ScheduleCall() | ScheduleTask():
                record.attempts[command.key] = Attempt(command, self.environment.now)
            case CancelCall() | CancelTask():
                record.attempts.pop(command.key, None)
            case _:
                assert_never(command)

    def _start_child(self, parent: ExecutionRecord, command: StartChildExecution) -> None:
        graph = self.environment.get_graph(command.workflow, command.version)
        child = self.create_execution(
            command.id,
            command.workflow,
            command.version,
            triggers.fill_input_defaults(graph, decode(command.input)),
            subflows.create_child_trigger(parent.info.id, parent.info.workflow),
            command.input_secrecy,
            command.secrets,
        )
        child.parent, child.parent_wait, child.info.depth = parent, command.wait_key, parent.info.depth + 1

    def _open_wait(self, record: ExecutionRecord, wait: OpenWait) -> None:
        if wait.key in record.receipts:  # An early callback has resolved it.
            return
        record.waits[wait.key] = wait
        buffered_events = self._buffered_events[wait.event] if wait.event else []
        for index, (expiry, sent_event) in enumerate(buffered_events):
            if expiry > self.environment.now and self._deliver_event(record, wait, sent_event):
                del buffered_events[index]
                return

    def _deliver_event(self, record: ExecutionRecord, wait: OpenWait, sent_event: SentEvent) -> bool:
        node = record.graph.nodes[get_node_id(wait.key)]
        resolution = events.match_event(self.environment, sent_event, record.info.workflow, node, wait.key)
        if resolution:
            self.resolve_wait(record, resolution)
        return resolution is not None

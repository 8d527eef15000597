"""Updates an ended execution: records messages that arrived too late, and amends its retry snapshot."""

from collections.abc import Mapping

from switchyard.definition.graph import Graph
from switchyard.engine import late_messages
from switchyard.engine.messages import Message, RecordAction, WaitResolved, decode_message
from switchyard.engine.snapshot import load_snapshot, save_snapshot
from switchyard.orchestration.context import OrchestrationContext
from switchyard.store import history, inbox, turns
from switchyard.store.bulk_write import BulkWrite
from switchyard.store.database import Connection
from switchyard.store.inbox import LockedExecution
from switchyard.values.json import encode


class EndedExecution:
    """Buffers changes to an ended execution until `add_writes`. The caller holds the execution's lock."""

    def __init__(self, execution: LockedExecution, graph: Graph, secrets: Mapping[str, str]) -> None:
        self._execution, self.graph, self._secrets = execution, graph, secrets
        self.snapshot, self.value_store = load_snapshot(execution.snapshot)
        self._messages: list[Message] = []
        self._inbox_positions: list[int] = []

    @classmethod
    async def load(
        cls, context: OrchestrationContext, connection: Connection, execution: LockedExecution
    ) -> "EndedExecution":
        """Load `execution`, and consume the wait results and actions that remain in its inbox."""
        graph = await context.workflow_cache.get_graph(execution.workflow, execution.version, connection)
        ended = cls(execution, graph, context.secrets)
        for position, body in (await inbox.list_messages(connection, execution.id)).items():
            if isinstance(message := decode_message(body), WaitResolved | RecordAction):
                ended.add_messages([message])
                ended._inbox_positions.append(position)
        return ended

    def add_messages(self, messages: list[Message]) -> None:
        """Keep `messages` for a retry if the execution has a snapshot for one."""
        self._messages += messages
        if self._execution.snapshot:
            late_messages.store_late_messages(
                self.snapshot, self.value_store, self.graph, self._secrets, messages
            )

    def add_writes(self, writes: BulkWrite, now: float) -> None:
        """Save the snapshot, and record the actions among the messages in the history."""
        id, entry_count, encoded_snapshot = self._execution.id, self._execution.history_length, None
        if actions := [
            action
            for message in self._messages
            if (action := late_messages.create_action_entry(message, now))
        ]:
            writes.add(history.NewChunk(id, entry_count, None, encode(actions)))
        if self._execution.snapshot:
            encoded_snapshot, values = save_snapshot(self.snapshot, self.value_store)
            for key, body in values.items():
                writes.add(turns.NewValue(id, key, body))
        if actions or encoded_snapshot:
            writes.add(turns.EndedExecutionUpdate(id, entry_count + len(actions), encoded_snapshot))
        for position in self._inbox_positions:
            writes.add(inbox.MessageDeletion(id, position))

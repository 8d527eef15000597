"""Detects an execution whose turn crashes the process (a poison message), and ends only that execution.

An execution is marked, by committing an increment of its crash count, before a suspect turn. The turn's own
commit resets the count. At startup, the first batch is marked. If a count is still nonzero, or after a batch
has failed, turns run in isolation, each after a mark.
"""

from typing import Final
from uuid import UUID

import structlog

from switchyard.orchestration.turn_writer import TurnWriter
from switchyard.store import inbox
from switchyard.store.database import Connection
from switchyard.store.inbox import ClaimedExecution
from switchyard.values.statuses import FINAL_STATE_BY_STATUS

log = structlog.get_logger()

_MAX_CRASH_COUNT: Final = 3


class CrashDetector:
    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self._is_starting = True
        # The number of turns still to run one per transaction.
        self.isolated_turns_remaining = 0
        # The execution whose mark is committed, and the one whose mark is in the current transaction.
        self.marked_execution_id: UUID | None = None
        self._pending_mark_id: UUID | None = None

    def on_batch_started(self) -> None:
        self._pending_mark_id = None

    def on_batch_committed(self) -> None:
        self.marked_execution_id = self._pending_mark_id

    def on_batch_failed(self) -> None:
        log.error(
            "batch of turns failed; running its executions in isolation", execution=self.marked_execution_id
        )
        self.isolated_turns_remaining, self.marked_execution_id = self._batch_size, None

    async def on_empty_claim(self, connection: Connection) -> None:
        if (self._is_starting or self.isolated_turns_remaining) and await inbox.is_empty(connection):
            self._is_starting, self.isolated_turns_remaining = False, 0

    async def prepare_batch(
        self, connection: Connection, writer: TurnWriter, claimed: list[ClaimedExecution]
    ) -> bool:
        """Return whether `claimed` can run. If not, it was requeued or ended, and the caller must commit."""
        if self._is_starting:
            await self._mark_first_batch(connection, writer, claimed)
            return False
        return not self.isolated_turns_remaining or await self._prepare_isolated_turn(
            connection, writer, claimed[0]
        )

    async def _mark_first_batch(
        self, connection: Connection, writer: TurnWriter, claims: list[ClaimedExecution]
    ) -> None:
        self._is_starting = False
        if any(claim.execution.crash_count for claim in claims):
            self.isolated_turns_remaining = self._batch_size
        else:
            await inbox.increment_crash_counts(connection, [claim.execution.id for claim in claims])
        for claim in claims:
            writer.requeue_messages(claim)

    async def _prepare_isolated_turn(
        self, connection: Connection, writer: TurnWriter, claim: ClaimedExecution
    ) -> bool:
        execution = claim.execution
        if execution.id == self.marked_execution_id or execution.status in FINAL_STATE_BY_STATUS:
            self.isolated_turns_remaining -= 1
            return True
        if execution.crash_count >= _MAX_CRASH_COUNT:
            log.error("execution ended as crashed after repeated turn failures", execution=str(execution.id))
            other_messages = await inbox.take_messages(connection, [execution.id])
            await writer.mark_crashed(
                execution, [*claim.messages.values(), *(body for _, _, body in other_messages)]
            )
        else:
            await inbox.increment_crash_counts(connection, [execution.id])
            self._pending_mark_id = execution.id
            writer.requeue_messages(claim)
        return False

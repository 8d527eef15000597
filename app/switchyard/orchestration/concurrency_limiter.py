"""Enforces concurrency limits in one transaction, and unparks executions when a slot is released."""

from collections.abc import Iterable

from switchyard.store import locks, slots
from switchyard.store.bulk_write import BulkWrite
from switchyard.store.database import Connection
from switchyard.store.inbox import LockedExecution


class ConcurrencyLimiter:
    def __init__(self, connection: Connection, writes: BulkWrite) -> None:
        self._connection, self._writes = connection, writes
        # The limit of every key that the transaction touches, since any change may release a slot.
        self._limits: dict[int, int] = {}
        self._usage: dict[int, tuple[int, int | None]] = {}

    async def lock_slots(self, executions: Iterable[LockedExecution]) -> None:
        """Lock the concurrency keys of `executions`. Must precede any other lock or write for them."""
        self._limits = {
            execution.concurrency_key: execution.concurrency_limit or 1
            for execution in executions
            if execution.concurrency_key is not None
        }
        if self._limits:
            await locks.lock_keys(self._connection, locks.SLOTS, self._limits)
            self._usage = await slots.get_slot_usage(self._connection, list(self._limits))

    def can_start(self, execution: LockedExecution, position: int) -> bool:
        """Return whether `execution` can start. If not, the caller must park it on its key."""
        if execution.concurrency_key is None or execution.status != "queued":
            return True
        holder_count, first_parked = self._usage[execution.concurrency_key]
        is_next = first_parked is None or position < first_parked
        if is_next and holder_count < (execution.concurrency_limit or 1):
            return True
        self._usage[execution.concurrency_key] = holder_count, position if is_next else first_parked
        return False

    def acquire_slot(self, execution: LockedExecution) -> None:
        """Acquire a slot for a running `execution`. One that starts and ends in one turn needs none."""
        if execution.concurrency_key is not None:
            holder_count, first_parked = self._usage[execution.concurrency_key]
            self._usage[execution.concurrency_key] = holder_count + 1, first_parked
            self._writes.add(slots.SlotAcquisition(execution.concurrency_key, execution.id))

    def release_slot(self, execution: LockedExecution) -> None:
        if execution.concurrency_key is not None:
            self._writes.add(slots.SlotRelease(execution.concurrency_key, execution.id))

    async def promote_parked(self) -> bool:
        """Unpark executions, after the writes are flushed. Return whether any was requeued."""
        contended_limits = {
            slot: limit for slot, limit in self._limits.items() if self._usage[slot][1] is not None
        }
        return bool(contended_limits) and await slots.unpark_executions(self._connection, contended_limits)

"""Writes many rows to many tables in one statement."""

from collections import defaultdict
from functools import cache
from itertools import count
from typing import Final

from switchyard.store import (
    cron,
    events,
    execution_inserts,
    history,
    inbox,
    outbox,
    retries,
    slots,
    tasks,
    turns,
    waits,
    webhook_responses,
)
from switchyard.store.database import Connection
from switchyard.store.rows import Write, transpose_rows

# Every type of write, in the order of their CTEs. PostgreSQL runs them from last to first. The order decides
# which row locks are taken first, which of two deletions of one wait takes effect, and the inbox positions of
# messages from different writes.
WRITE_ORDER: Final[tuple[type[Write], ...]] = (
    cron.TickAdvance,
    tasks.TaskRequeue,
    outbox.AllEntriesDeletion,
    waits.AllWaitsDeletion,
    turns.EndedExecutionUpdate,
    history.NewChunk,
    outbox.NewEntry,
    outbox.EntryDeletion,
    waits.ParentWaitResolution,
    waits.WaitDeletion,
    events.EventDeletion,
    turns.AllValuesDeletion,
    inbox.NewMessage,
    turns.NewTags,
    execution_inserts.NewExecution,
    events.NewEvent,
    retries.RetryLink,
    inbox.MessageDeletion,
    waits.NewWait,
    inbox.CrashCountReset,
    webhook_responses.NewResponse,
    turns.ExecutionUpdate,
    slots.SlotRelease,
    slots.SlotAcquisition,
    turns.NewValue,
    tasks.TaskAbandonment,
    tasks.NewTask,
    tasks.TaskDeletion,
    retries.UndoRetryLink,
    retries.UndoFailedReset,
    waits.WaitResolution,
)
_WRITE_INDEXES: Final = {write_type: index for index, write_type in enumerate(WRITE_ORDER)}


class BulkWrite:
    """Collects rows for one statement. All writes see the same snapshot, so none can read another's rows."""

    def __init__(self) -> None:
        self._rows: defaultdict[type[Write], list[Write]] = defaultdict(list)

    def add(self, row: Write) -> None:
        self._rows[type(row)].append(row)

    def __contains__(self, write_type: type[Write]) -> bool:
        return write_type in self._rows

    async def flush(self, connection: Connection) -> None:
        if self._rows:
            write_types = tuple(sorted(self._rows, key=_WRITE_INDEXES.__getitem__))
            arrays = [array for write_type in write_types for array in transpose_rows(self._rows[write_type])]
            await connection.execute(build_statement(write_types), *arrays)


@cache
def build_statement(write_types: tuple[type[Write], ...]) -> str:
    parameter_numbers = count(1)
    ctes = ",\n".join(write_type.build_ctes(parameter_numbers) for write_type in write_types)
    return f"WITH {ctes} SELECT"

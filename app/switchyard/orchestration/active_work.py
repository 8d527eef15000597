"""The turns and effects that this process is running, so that a cancel can interrupt them."""

from asyncio import Task
from uuid import UUID

from switchyard.engine.cancellation import CancellationToken
from switchyard.engine.messages import Cancel

# (execution id, wait key)
EffectKey = tuple[UUID, str]


class RunningTurns:
    def __init__(self) -> None:
        self._tokens: dict[UUID, CancellationToken] = {}

    def add(self, execution_id: UUID) -> CancellationToken:
        token = self._tokens[execution_id] = CancellationToken()
        return token

    def remove(self, execution_id: UUID) -> None:
        del self._tokens[execution_id]

    def cancel(self, execution_id: UUID, message: Cancel) -> None:
        """Interrupt the turn of `execution_id` at its next step, if this process is running one."""
        if token := self._tokens.get(execution_id):
            token.cancel(message)


class InFlightEffects:
    def __init__(self) -> None:
        self._tasks: dict[EffectKey, Task[None]] = {}

    def __len__(self) -> int:
        return len(self._tasks)

    def add(self, key: EffectKey, task: Task[None]) -> None:
        self._tasks[key] = task

    def remove(self, key: EffectKey, task: Task[None]) -> None:
        """Remove `task`, unless the effect was claimed again and a newer task has replaced it."""
        if self._tasks.get(key) is task:
            del self._tasks[key]

    def cancel(self, key: EffectKey) -> None:
        if task := self._tasks.get(key):
            task.cancel()

"""Group commit: concurrent requests share one statement and its commit."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Final, Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Beyond these limits, a larger group saves nothing and only delays its first item.
_MAX_GROUP_ITEMS: Final = 500
_MAX_GROUP_BYTES: Final = 2**24


class GroupCommitter(Generic[Item, Result]):
    """Runs one group at a time, with the items submitted while the previous one ran. Never waits for more."""

    def __init__(
        self,
        run_batch: Callable[[list[Item]], Awaitable[Sequence[Result]]],
        fatal_error_type: type[Exception],
    ) -> None:
        self._run_batch = run_batch
        self._fatal_error_type = fatal_error_type
        self._pending: deque[tuple[Item, int, asyncio.Future[Result]]] = deque()
        self._task: asyncio.Task[None] | None = None

    def submit(self, item: Item, size: int = 0) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._pending.append((item, size, future))
        self._task = self._task or asyncio.create_task(self._drain_pending())
        return future

    async def _drain_pending(self) -> None:
        try:
            while self._pending:
                await self._run_group()
        finally:
            self._task = None

    async def _run_group(self) -> None:
        items: list[Item] = []
        futures, total_bytes = [], 0
        while self._pending and len(items) < _MAX_GROUP_ITEMS and total_bytes < _MAX_GROUP_BYTES:
            item, size, future = self._pending.popleft()
            items.append(item)
            futures.append(future)
            total_bytes += size
        try:
            for future, result in zip(futures, await self._run_batch(items), strict=True):
                if not future.done():
                    future.set_result(result)
        except Exception as error:
            # Fail the queued items too, or each later group would wait for its own timeout.
            while self._pending and isinstance(error, self._fatal_error_type):
                futures.append(self._pending.popleft()[2])
            for future in futures:
                if not future.done():
                    future.set_exception(error)

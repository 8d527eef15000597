"""One attempt of a `script` node, in a pool of sandbox processes that is started lazily."""

import asyncio
import re
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Final, Self

from switchyard.effects.errors import AttemptError, AttemptInterruptedError
from switchyard.effects.script.source import PRELUDE, add_result_capture, create_script_error, read_result
from switchyard.values.json import Json, convert_to_floats
from switchyard.values.limits import MIB, Limits

if TYPE_CHECKING:
    from pydantic_monty import AsyncMonty, AsyncMontySession

_MIN_MEMORY_BYTES: Final = 256 * MIB
# A value takes several times its JSON size in memory, and a script holds its inputs and result at once.
_MEMORY_PER_VALUE_BYTE: Final = 16
# Added to the sandbox's own timeout, a fallback for the asyncio timeout if this process hangs or crashes.
_GRACE_SECONDS: Final = 1.0
# A terminal or a supervisor also sends these to the workers. The sandbox names the signal only in its message.
_SHUTDOWN_SIGNALS: Final = re.compile("SIGINT|SIGTERM|SIGHUP")


class ScriptRunner:
    def __init__(self, limits: Limits, workers: int) -> None:
        self._limits, self._worker_count = limits, workers
        self._max_memory_bytes = max(_MIN_MEMORY_BYTES, _MEMORY_PER_VALUE_BYTE * limits.value_bytes)
        self._pool: AsyncMonty | None = None
        self._pool_lock = asyncio.Lock()
        self._exit_stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exit_stack.aclose()

    async def run(self, code: str, inputs: dict[str, Json], timeout: float) -> Json:
        """Run `code` and return its result. Waiting for a free worker does not count towards `timeout`.

        Cancelling kills the worker, and the pool replaces it.
        """
        import pydantic_monty as monty

        source, pool = add_result_capture(code), await self._get_pool()
        limits = monty.ResourceLimits(
            max_memory=self._max_memory_bytes, max_feed_duration_secs=timeout + _GRACE_SECONDS
        )
        try:
            async with pool.checkout(limits=limits) as session, asyncio.timeout(timeout):
                await session.feed_run(PRELUDE)
                await session.feed_run(
                    source, inputs=convert_to_floats(inputs), print_callback=_discard_output
                )
                outcome = await self._serialize_result(session)
        except TimeoutError:
            raise AttemptError(
                "timeout", f"the script exceeded its timeout of {timeout:g} s", retryable=True
            ) from None
        except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
            frames = error.traceback()
            raise create_script_error(
                error.display("type-msg"), frames[-1].line if frames else None
            ) from None
        except monty.MontyError as error:
            if isinstance(error, monty.MontyCrashedError) and _SHUTDOWN_SIGNALS.search(str(error)):
                raise AttemptInterruptedError from None
            raise create_script_error(f"the sandbox stopped: {error}", None) from None
        return read_result(outcome, self._limits)

    async def _serialize_result(self, session: "AsyncMontySession") -> tuple[str, str]:
        from pydantic_monty import MontyRuntimeError

        try:
            result_kind, text = await session.feed_run(f"__finish(__result, {self._limits.value_bytes})")
        except MontyRuntimeError as error:
            # Code in the sandbox cannot catch MemoryError.
            if isinstance(error.exception(), MemoryError):
                return "large", ""
            raise
        return result_kind, text

    async def _get_pool(self) -> "AsyncMonty":
        from pydantic_monty import AsyncMonty

        async with self._pool_lock:
            if self._pool is None:
                pool = AsyncMonty(min_processes=0, max_processes=self._worker_count)
                self._pool = await self._exit_stack.enter_async_context(pool)
            return self._pool


def _discard_output(stream: str, text: str) -> None:
    """Discard stdout and stderr, which would otherwise be written to the service's log."""

"""Leases calls from the outbox, executes them, and enqueues their results."""

import asyncio
import time
import traceback
from collections import Counter
from contextlib import suppress
from functools import partial
from math import inf
from typing import Final
from uuid import UUID

import structlog

from switchyard.background.polling import get_poll_delay
from switchyard.effects.errors import AttemptInterruptedError
from switchyard.effects.executor import EffectExecutor, decode_attempt
from switchyard.engine.messages import WaitResolved
from switchyard.observability import metrics
from switchyard.services.context import AppContext
from switchyard.store import outbox
from switchyard.store.database import Connection, UnavailableError
from switchyard.store.outbox import LeasedEntry
from switchyard.values.json import encode

log = structlog.get_logger()

# A lease spans several heartbeats, so one late heartbeat does not lose it.
_HEARTBEAT_SECONDS: Final = 2
_SAVE_RETRY_DELAY_SECONDS: Final = 0.1
# The per-host limit once 75% of the total capacity is in use, so that slow hosts cannot exhaust it.
_CONGESTED_PARTITION_LIMIT: Final = 2
# A call is counted when claimed but arrives slightly later, so the rate window is extended by this margin.
_RATE_WINDOW_MARGIN_RATIO: Final = 0.05


class OutboxWorker:
    def __init__(self, context: AppContext, executor: EffectExecutor) -> None:
        self._context, self._executor, self._settings = context, executor, context.settings
        self._in_flight: dict[UUID, tuple[LeasedEntry, asyncio.Task[None]]] = {}
        self._in_flight_by_partition: Counter[int] = Counter()
        self._partition_limits = executor.partition_limits
        # Serializes unlimited and rate-limited claims, which share the same capacity.
        self._claim_lock = asyncio.Lock()
        self._full_partitions: set[int] = set()
        self._has_rate_limited_calls = False

    async def claim_calls(self) -> None:
        async with self._claim_lock:
            free_capacity = {
                partition_key: self._get_free_capacity(partition_key)
                for partition_key in self._in_flight_by_partition.keys() | self._partition_limits.keys()
            }
            default_capacity = self._get_free_capacity(None)
            limit = min(self._total_free_capacity, self._settings.max_calls // 4)
            leased = await self._context.database.run(
                outbox.claim_entries, free_capacity, default_capacity, limit
            )
            self._start_calls(leased)
        claimed_counts = Counter(call.partition_key for call in leased)
        self._full_partitions = {
            partition_key
            for partition_key in free_capacity | claimed_counts
            if claimed_counts[partition_key] >= free_capacity.get(partition_key, default_capacity)
        }
        # Calls that ended during the claim may have freed more capacity.
        if not (
            any(map(self._get_free_capacity, self._full_partitions))
            or (leased and (len(leased) == limit or _is_at_byte_limit(leased)))
        ):
            await self._context.notifier.outbox_event.wait(get_poll_delay())

    async def claim_rate_limited_calls(self) -> None:
        sleep_seconds = inf
        rate_keys = await self._context.database.run(outbox.list_pending_rate_keys)
        self._has_rate_limited_calls = bool(rate_keys)
        for rate_key in rate_keys:
            async with self._claim_lock:
                leased, retry_after_seconds = await self._context.database.run_in_transaction(
                    self._claim_within_rate_limit, rate_key
                )
                self._start_calls(leased)
            sleep_seconds = min(sleep_seconds, retry_after_seconds)
        await self._context.notifier.rate_limited_outbox_event.wait(min(sleep_seconds, get_poll_delay()))

    async def send_heartbeat(self) -> None:
        await asyncio.sleep(get_poll_delay(interval_seconds=_HEARTBEAT_SECONDS))
        await self.renew_leases()

    async def renew_leases(self) -> None:
        """Extend this worker's leases, and cancel the calls that another replica abandoned or took over."""
        if in_flight := list(self._in_flight.values()):
            renewed_leases = await self._context.database.run(
                outbox.renew_leases, [call for call, _ in in_flight]
            )
            for call, attempt in in_flight:
                if call.lease not in renewed_leases:
                    attempt.cancel()

    async def drain_calls(self, timeout_seconds: float) -> None:
        """Wait up to `timeout_seconds` for in-flight calls. Release the rest, to run after a restart."""
        if self._in_flight:
            await asyncio.wait([attempt for _, attempt in self._in_flight.values()], timeout=timeout_seconds)
        if unfinished := list(self._in_flight.values()):
            for _, attempt in unfinished:
                attempt.cancel()
            await asyncio.wait([attempt for _, attempt in unfinished])
            await self._context.database.run(outbox.release_leases, [call for call, _ in unfinished])

    @property
    def _total_free_capacity(self) -> int:
        return max(0, self._settings.max_calls - len(self._in_flight))

    def _get_free_capacity(self, partition_key: int | None) -> int:
        limit = self._partition_limits.get(partition_key or 0, self._settings.max_calls_per_host)
        if self._total_free_capacity <= self._settings.max_calls // 4:
            limit = min(limit, _CONGESTED_PARTITION_LIMIT)
        return max(
            0, min(self._total_free_capacity, limit - self._in_flight_by_partition[partition_key or 0])
        )

    async def _claim_within_rate_limit(
        self, connection: Connection, rate_key: int
    ) -> tuple[list[LeasedEntry], float]:
        """Claim the calls that `rate_key` allows now. Also return the seconds until it may allow more."""
        used_count, first_expiry = await outbox.lock_rate_usage(connection, rate_key)
        full_partitions = [
            partition_key
            for partition_key in self._in_flight_by_partition
            if not self._get_free_capacity(partition_key)
        ]
        oldest = await outbox.lock_rate_limited_entries(connection, rate_key, full_partitions, 1)
        if not oldest or not self._total_free_capacity:
            return [], inf
        allowed_count = min(oldest[0].rate_limit - used_count, self._get_free_capacity(None))
        if allowed_count <= 0:
            return [], first_expiry or inf
        selected, claimed_counts = [], Counter[int]()
        for candidate in await outbox.lock_rate_limited_entries(
            connection, rate_key, full_partitions, allowed_count
        ):
            claimed_counts[candidate.partition_key] += 1
            if claimed_counts[candidate.partition_key] <= self._get_free_capacity(candidate.partition_key):
                selected.append(candidate)
        if not selected:  # A pause was committed between the two queries.
            return [], inf
        window_seconds = max(candidate.rate_period_seconds for candidate in selected)
        return await outbox.claim_rate_limited_entries(
            connection,
            rate_key,
            selected,
            window_seconds + _RATE_WINDOW_MARGIN_RATIO * min(window_seconds, 1),
        ), 0

    def _start_calls(self, leased: list[LeasedEntry]) -> None:
        for call in leased:
            attempt = asyncio.create_task(self._process_call(call))
            self._context.in_flight_effects.add(call[:2], attempt)
            self._in_flight[call.lease] = call, attempt
            self._in_flight_by_partition[call.partition_key] += 1
            attempt.add_done_callback(partial(self._on_call_done, call))

    def _on_call_done(self, call: LeasedEntry, attempt: asyncio.Task[None]) -> None:
        if call.partition_key in self._full_partitions or not self._get_free_capacity(call.partition_key):
            self._context.notifier.outbox_event.set()
            if self._has_rate_limited_calls:
                self._context.notifier.rate_limited_outbox_event.set()
        del self._in_flight[call.lease]
        self._context.in_flight_effects.remove(call[:2], attempt)
        self._in_flight_by_partition[call.partition_key] -= 1
        if not self._in_flight_by_partition[call.partition_key]:
            del self._in_flight_by_partition[call.partition_key]

    async def _process_call(self, call: LeasedEntry) -> None:
        try:
            result = await self._execute_call(call)
        except AttemptInterruptedError:
            log.warning("effect interrupted by a signal; it will run again", execution=str(call.execution_id))
            with suppress(UnavailableError):  # The lease then expires instead.
                await self._context.database.run(outbox.release_leases, [call])
            return
        except Exception as error:
            # Log only the type and the traceback: the message could contain a secret.
            stack_trace = "".join(traceback.format_tb(error.__traceback__))
            log.error(
                "effect handler raised an exception",
                execution=str(call.execution_id),
                call=call.key,
                exception_type=type(error).__name__,
                traceback=stack_trace,
            )
            result = WaitResolved(
                call.key, "error", code="internal", message="internal error; see the server log"
            )
        result.is_resend = call.delivery > 1
        await self._save_result(outbox.EntryResult(call.execution_id, call.key, call.lease, encode(result)))
        self._context.notifier.notify_enqueued()

    async def _execute_call(self, call: LeasedEntry) -> WaitResolved:
        attempt = decode_attempt(call.body)
        tracing, started_at = self._context.tracing, time.monotonic()
        with tracing.start_span(
            attempt.kind, attempt.traceparent, execution=call.execution_id, call=call.key
        ) as traceparent:
            result = await self._executor.execute_attempt(
                call.key, attempt, {"traceparent": traceparent} if traceparent else {}
            )
            if result.code:
                tracing.mark_span_failed(result.code)
        metrics.CALL_SECONDS.labels(attempt.kind, result.code or "completed").observe(
            time.monotonic() - started_at
        )
        return result

    async def _save_result(self, result: outbox.EntryResult) -> None:
        """Save `result`, retrying indefinitely: otherwise the call would be executed again."""
        while True:
            try:
                if await self._context.database.run_grouped(
                    outbox.complete_entries, result, len(result.message)
                ):
                    return
            except UnavailableError:
                pass
            await asyncio.sleep(_SAVE_RETRY_DELAY_SECONDS)


def _is_at_byte_limit(leased: list[LeasedEntry]) -> bool:
    return sum(len(call.body) for call in leased) >= outbox.MAX_CLAIM_BYTES

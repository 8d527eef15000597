"""Service statistics, at a query cost that is independent of the amount of stored data."""

from collections import Counter
from datetime import datetime, timedelta
from typing import Final, NamedTuple

from switchyard.services.auth.authorization import Principal
from switchyard.services.context import AppContext
from switchyard.store import overview
from switchyard.store.database import Connection
from switchyard.store.overview import FailureGroup, LongWait, SystemLoad

_BUCKET_COUNT: Final = 48
_MAX_LIST_ITEMS: Final = 8


class StatusHistogram(NamedTuple):
    since: datetime
    step: timedelta
    # For each time bucket, the number of executions that ended with each status.
    counts: list[Counter[str]]
    # The period had too many executions to count, so the buckets cover only its most recent part.
    is_truncated: bool


class Overview(NamedTuple):
    load: SystemLoad
    histogram: StatusHistogram
    failure_groups: list[FailureGroup]
    are_failures_sampled: bool
    waits: list[LongWait]
    are_waits_sampled: bool


async def get_overview(context: AppContext, principal: Principal, period: timedelta) -> Overview:
    principal.require_scope("read")
    return await context.database.run(
        _query_overview, None if principal.workflows is None else [*principal.workflows], period
    )


async def _query_overview(connection: Connection, workflows: list[str] | None, period: timedelta) -> Overview:
    load = await overview.get_system_load(connection, workflows)
    return Overview(
        load,
        await _query_status_histogram(connection, workflows, load.now - period, load.now),
        *await overview.list_failure_groups(connection, workflows, load.now - period, _MAX_LIST_ITEMS),
        *await overview.list_longest_waits(connection, workflows, _MAX_LIST_ITEMS),
    )


async def _query_status_histogram(
    connection: Connection, workflows: list[str] | None, since: datetime, now: datetime
) -> StatusHistogram:
    truncated_since = await overview.get_sample_start(connection, since)
    since = truncated_since or since
    step = max((now - since) / _BUCKET_COUNT, timedelta(milliseconds=1))
    counts: list[Counter[str]] = [Counter() for _ in range(_BUCKET_COUNT)]
    for bucket_index, status, count in await overview.count_finished_executions(
        connection, workflows, since, step
    ):
        counts[min(bucket_index, _BUCKET_COUNT - 1)][status] += count
    return StatusHistogram(since, step, counts, truncated_since is not None)

"""Statistics for the console's overview. Each statement reads a bounded range of one index.

`workflows` filters the rows after the bounded read: filtering first would be a long scan for a rare workflow.
"""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from typing import Final, NamedTuple
from uuid import UUID

from pydantic_core import from_json

from switchyard.store.database import Connection
from switchyard.values.json import encode

MAX_COUNTED_ROWS: Final = 5000
MAX_SAMPLED_ROWS: Final = 500

# An error can be megabytes long, so only a prefix is read. A few errors whose prefix lacks one of the keys
# are read in full; any others are left out of the sample.
_CAUSE_KEYS: Final = ("node", "status", "code")
_ERROR_PREFIX_BYTES: Final = 1000
_MAX_FULL_ERROR_READS: Final = 10
_SELECT_ERROR: Final = "SELECT error FROM executions WHERE id = $1"

_WORKFLOW_FILTER: Final = "($1::text[] IS NULL OR workflow = ANY($1))"


class SystemLoad(NamedTuple):
    now: datetime
    paused: bool
    # Both are capped at `MAX_COUNTED_ROWS`.
    depth: int
    in_progress: int
    oldest_queued: datetime | None


class FailureGroup(NamedTuple):
    workflow: str
    failures: int
    # The id of the newest execution in the group, and the latest finish time.
    id: UUID
    finished_at: datetime
    # The `node`, `status` and `code` of their errors, as JSON.
    cause: bytes


class LongWait(NamedTuple):
    id: UUID
    workflow: str
    node: str
    type: str
    opened_at: datetime
    deadline: datetime | None


async def get_system_load(connection: Connection, workflows: list[str] | None) -> SystemLoad:
    row = await connection.fetchrow(
        f"""SELECT now(), paused,
                (SELECT count(DISTINCT execution_id) FROM (
                    SELECT execution_id FROM inbox WHERE parked_on IS NULL ORDER BY position LIMIT {MAX_COUNTED_ROWS}
                ) AS head),
                (SELECT count(*) FROM (
                    SELECT workflow FROM executions WHERE status = 'in_progress' ORDER BY id LIMIT {MAX_COUNTED_ROWS}
                ) AS oldest WHERE {_WORKFLOW_FILTER}),
                (SELECT queued_at FROM inbox WHERE parked_on IS NULL ORDER BY position LIMIT 1)
            FROM queue_state WHERE id""",
        workflows,
    )
    assert row
    return SystemLoad(*row)


async def get_sample_start(connection: Connection, since: datetime) -> datetime | None:
    """Return the cutoff of the latest `MAX_COUNTED_ROWS` finish times, or None if no more follow `since`."""
    sample_start: datetime | None = await connection.fetchval(
        f"""SELECT finished_at FROM executions WHERE finished_at >= $1
            ORDER BY finished_at DESC OFFSET {MAX_COUNTED_ROWS} LIMIT 1""",
        since,
    )
    return sample_start


async def count_finished_executions(
    connection: Connection, workflows: list[str] | None, since: datetime, bucket_width: timedelta
) -> list[tuple[int, str, int]]:
    """Return `(bucket index, status, count)` for the latest executions that finished after `since`."""
    rows = await connection.fetch(
        f"""SELECT floor(date_part('epoch', finished_at - $2) / $3)::int, status, count(*) FROM (
                SELECT finished_at, status, workflow FROM executions WHERE finished_at >= $2
                ORDER BY finished_at DESC LIMIT {MAX_COUNTED_ROWS}
            ) AS latest WHERE {_WORKFLOW_FILTER} GROUP BY 1, 2""",
        workflows,
        since,
        bucket_width.total_seconds(),
    )
    return [(bucket_index, status, count) for bucket_index, status, count in rows]


async def list_failure_groups(
    connection: Connection, workflows: list[str] | None, since: datetime, limit: int
) -> tuple[list[FailureGroup], bool]:
    """Return the `limit` most frequent failure causes, and whether they were counted from a sample."""
    latest = " UNION ALL ".join(
        f"""(SELECT id, workflow, status, finished_at, substring(error FOR {_ERROR_PREFIX_BYTES}) FROM executions
             WHERE status = '{status}' ORDER BY id DESC LIMIT {MAX_SAMPLED_ROWS})"""
        for status in ("failed", "error")
    )
    rows = await connection.fetch(f"SELECT * FROM ({latest}) AS latest WHERE finished_at >= $1", since)
    is_sampled = MAX_SAMPLED_ROWS in Counter(row["status"] for row in rows).values()
    groups: defaultdict[tuple[str, bytes], list[tuple[UUID, datetime]]] = defaultdict(list)
    full_read_count = 0
    for id, workflow, _, finished_at, error_prefix in rows:
        if error_prefix is None or (workflows is not None and workflow not in workflows):
            continue
        cause = _parse_cause(error_prefix)
        if cause is None and full_read_count < _MAX_FULL_ERROR_READS:
            full_read_count += 1
            cause = _parse_cause(await connection.fetchval(_SELECT_ERROR, id) or b"")
        if cause is None:
            is_sampled = True
        else:
            groups[workflow, cause].append((id, finished_at))
    failures = [
        FailureGroup(
            workflow, len(members), max(id for id, _ in members), max(end for _, end in members), cause
        )
        for (workflow, cause), members in groups.items()
    ]
    failures.sort(key=lambda group: (group.failures, group.finished_at), reverse=True)
    return failures[:limit], is_sampled


def _parse_cause(error_json: bytes) -> bytes | None:
    """Return the `_CAUSE_KEYS` of the possibly truncated `error_json` as JSON, or None if one is missing."""
    try:
        error = from_json(error_json.decode(errors="ignore"), allow_partial=True)
        return encode({key: error[key] for key in _CAUSE_KEYS})
    except (ValueError, KeyError):
        return None


async def list_longest_waits(
    connection: Connection, workflows: list[str] | None, limit: int
) -> tuple[list[LongWait], bool]:
    """Return the `limit` oldest open waits, and whether only the oldest executions' waits were sampled."""
    rows = await connection.fetch(
        f"""SELECT id, workflow, node, type, opened_at, deadline, sampled FROM (
                SELECT *, count(*) OVER () = {MAX_SAMPLED_ROWS} AS sampled FROM (
                    SELECT execution_id, node, type, opened_at, deadline FROM waits
                    ORDER BY execution_id LIMIT {MAX_SAMPLED_ROWS}
                ) AS oldest
            ) AS counted,
            LATERAL (SELECT id, workflow FROM executions WHERE id = execution_id LIMIT 1) AS execution
            WHERE node IS NOT NULL AND {_WORKFLOW_FILTER} ORDER BY opened_at LIMIT $2""",
        workflows,
        limit,
    )
    return [LongWait(*row[:-1]) for row in rows], any(row[-1] for row in rows)

"""Finds the executions that match a filter. Each filter has an index that returns them in id order."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Final
from uuid import UUID

import sqlmodel
from sqlalchemy import ColumnElement, Select, and_, case, exists, func, literal, not_, or_, select, union_all
from sqlalchemy.orm import aliased
from sqlmodel import col
from sqlmodel.ext.asyncio.session import AsyncSession

from switchyard.store.tables import Execution, ExecutionTag, InboxMessage, OutboxEntry, Workflow
from switchyard.values.json import compute_tag
from switchyard.values.statuses import FINAL_STATE_BY_STATUS, State, Status

# The maximum difference between `created_at` and the timestamp in the id.
ID_LAG_SECONDS: Final = 1
# Up to this many workflows get a query each, so that finding a rare one does not scan all the others.
_MAX_PER_WORKFLOW_QUERIES: Final = 20


@dataclass(frozen=True, kw_only=True)
class ExecutionFilter:
    workflow: str | None = None
    version: int | None = None
    status: Status | None = None
    state: State | None = None
    parent_id: UUID | None = None
    tags: tuple[int, ...] = ()
    retried: bool | None = None
    undo_failed: bool | None = None
    created_after: datetime | None = None
    created_before: datetime | None = None
    finished_after: datetime | None = None
    finished_before: datetime | None = None
    # Eligibility for a bulk operation.
    statuses: tuple[Status, ...] = ()
    is_awaited: bool | None = None
    # The access restrictions of the principal's API key.
    workflows: Collection[str] | None = None
    key_id: UUID | None = None


def compute_label_tag(name: str, value: str) -> int:
    # Joined as in the query parameter, so a colon in `name` or `value` is not ambiguous.
    return compute_tag("label", f"{name}:{value}")


def compute_error_tags(code: str | None, node: str | None) -> list[int]:
    return [
        compute_tag(field, value) for field, value in (("code", code), ("node", node)) if value is not None
    ]


async def find_execution_ids(
    session: AsyncSession, filter: ExecutionFilter, before: UUID | None, limit: int
) -> list[UUID]:
    """Return up to `limit` ids below `before` that match `filter`, newest first."""
    ids: list[UUID] = []
    for subfilter in await _split_by_workflow(session, filter):
        query, id = _build_query(subfilter)
        ids += await session.scalars(
            (query.where(id < before) if before else query).order_by(id.desc()).limit(limit)
        )
    return sorted(ids, reverse=True)[:limit]


async def partition_matches(
    session: AsyncSession, filter: ExecutionFilter, requirements: Mapping[str, ExecutionFilter]
) -> tuple[list[UUID], dict[str, int]]:
    """Split the executions that match `filter` by `requirements`, in one snapshot.

    Returns the ids of those that meet every requirement, oldest first, and the number of the others by the
    key of the first unmet requirement. A requirement's `tags` are not checked.
    """
    query, id = _build_query(filter, join_executions=True)
    first_unmet = case(
        *((not_(and_(*_build_conditions(requirement))), key) for key, requirement in requirements.items())
    )
    matches = query.with_only_columns(id.label("id"), first_unmet.label("first_unmet")).subquery()
    eligible_ids = func.array_agg(matches.c.id).filter(matches.c.first_unmet.is_(None))
    rows = await session.exec(
        sqlmodel.select(matches.c.first_unmet, func.count(), eligible_ids).group_by(matches.c.first_unmet)
    )
    groups = {unmet: (count, ids) for unmet, count, ids in rows}
    _, ids = groups.pop(None, (0, []))
    return sorted(ids), {unmet: count for unmet, (count, _) in groups.items()}


async def _split_by_workflow(session: AsyncSession, filter: ExecutionFilter) -> list[ExecutionFilter]:
    """Split `filter` into one filter per workflow if that is faster. `version` alone is not selective."""
    keys = filter.workflows
    if filter.workflow is not None or filter.tags or filter.parent_id:
        return [filter]
    if keys is None and filter.version is not None:
        keys = list(
            await session.scalars(select(col(Workflow.key)).where(col(Workflow.version) >= filter.version))
        )
    if keys is None or len(keys) > _MAX_PER_WORKFLOW_QUERIES:
        return [filter]
    return [replace(filter, workflow=key, workflows=None) for key in set(keys)]


def _build_query(filter: ExecutionFilter, *, join_executions: bool = False) -> tuple[Select[Any], Any]:
    """Return the query for `filter`, and its id column."""
    tags = [aliased(ExecutionTag) for _ in filter.tags]
    conditions = list(_build_conditions(filter))
    # A filter on tags alone needs no join with `executions`.
    id, *same_ids = [col(tag_table.execution_id) for tag_table in tags] + (
        [col(Execution.id)] if join_executions or conditions or not tags else []
    )
    conditions += [
        col(tag_table.tag) == tag_value for tag_table, tag_value in zip(tags, filter.tags, strict=True)
    ]
    conditions += [other == id for other in same_ids]
    # An id starts with its creation time, which is never after the finish time.
    if filter.created_after:
        conditions.append(id >= _compute_min_id(filter.created_after.timestamp() - ID_LAG_SECONDS))
    for upper_bound in (filter.created_before, filter.finished_before):
        if upper_bound:
            conditions.append(id < _compute_min_id(upper_bound.timestamp() + ID_LAG_SECONDS))
    return select(id).where(*conditions), id


def _build_conditions(filter: ExecutionFilter) -> Iterator[ColumnElement[bool]]:
    """Yield the conditions of `filter` on the `executions` row."""
    for name in ("workflow", "version", "parent_id", "key_id"):
        if (expected := getattr(filter, name)) is not None:
            yield getattr(Execution, name) == expected
    for event in ("created", "finished"):
        time_column = getattr(Execution, f"{event}_at")
        if after := getattr(filter, f"{event}_after"):
            yield time_column > after
        if before := getattr(filter, f"{event}_before"):
            yield time_column < before
    if filter.workflows is not None:
        yield col(Execution.workflow).in_(filter.workflows)
    for column, is_set in (
        (Execution.retried_by, filter.retried),
        (Execution.parent_wait_key, filter.is_awaited),
    ):
        if is_set is not None:
            yield col(column).is_not(None) if is_set else col(column).is_(None)
    if filter.undo_failed is not None:
        yield and_(col(Execution.undo_failed)) if filter.undo_failed else not_(col(Execution.undo_failed))
    if filter.statuses:
        yield or_(*map(_build_status_condition, filter.statuses))
    if filter.status:
        yield _build_status_condition(filter.status)
    if filter.state:
        yield _build_state_condition(filter.state)


def _compute_min_id(seconds: float) -> UUID:
    return UUID(int=max(0, int(seconds * 1000)) << 80)


def _build_status_condition(status: str) -> ColumnElement[bool]:
    # Inlined as a literal, or a cached plan could not use the partial index.
    return col(Execution.status) == literal(status, literal_execute=True)


def _build_state_condition(state: State) -> ColumnElement[bool]:
    if state == "idle":
        return _build_status_condition("queued")
    if state in ("running", "paused"):
        queued = select(col(InboxMessage.execution_id)).where(col(InboxMessage.parked_on).is_(None))
        in_outbox = select(col(OutboxEntry.execution_id)).where(
            or_(col(OutboxEntry.rate_key).is_(None), col(OutboxEntry.lease).is_not(None)),
            not_(col(OutboxEntry.workflow_paused)),
        )
        active = union_all(queued, in_outbox).subquery()
        running = and_(not_(col(Execution.held)), exists().where(active.c.execution_id == Execution.id))
        return and_(_build_status_condition("in_progress"), running if state == "running" else not_(running))
    return or_(
        *(
            _build_status_condition(status)
            for status, final_state in FINAL_STATE_BY_STATUS.items()
            if final_state == state
        )
    )

"""Workflows and their versions."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import and_, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import defer
from sqlmodel import col, select
from sqlmodel.ext.asyncio.session import AsyncSession

from switchyard.store.database import Connection
from switchyard.store.inbox import compute_paused_workflow_tag
from switchyard.store.tables import InboxMessage, Workflow, WorkflowVersion

_WITHOUT_DEFINITION = (defer(WorkflowVersion.definition), defer(WorkflowVersion.source))  # type: ignore[arg-type]


class CurrentVersion(NamedTuple):
    version: int
    enabled: bool


async def get_current_versions(connection: Connection, keys: list[str]) -> list[CurrentVersion | None]:
    rows = await connection.fetch("SELECT key, version, enabled FROM workflows WHERE key = ANY($1)", keys)
    versions_by_key = {key: CurrentVersion(version, enabled) for key, version, enabled in rows}
    return [versions_by_key.get(key) for key in keys]


async def get_definition(connection: Connection, key: str, version: int) -> bytes:
    encoded_definition: bytes = await connection.fetchval(
        "SELECT definition FROM workflow_versions WHERE workflow = $1 AND version = $2", key, version
    )
    return encoded_definition


async def lock_or_create_workflow(session: AsyncSession, key: str) -> Workflow:
    """Lock the workflow `key`, creating it if needed. A new one has version 0 until the caller sets it."""
    await session.exec(insert(Workflow).values(key=key, version=0).on_conflict_do_nothing())
    return await session.get_one(Workflow, key, with_for_update={"key_share": True})


async def get_workflow(session: AsyncSession, key: str, *, lock: bool = False) -> Workflow | None:
    return await session.get(Workflow, key, with_for_update={"key_share": True} if lock else None)


async def get_version(session: AsyncSession, key: str, version: int) -> WorkflowVersion | None:
    return await session.get(WorkflowVersion, (key, version))


async def unpark_messages(session: AsyncSession, key: str) -> None:
    await session.exec(
        update(InboxMessage)
        .where(col(InboxMessage.parked_on) == compute_paused_workflow_tag(key))
        .values(parked_on=None)
    )


async def list_workflows(
    session: AsyncSession, keys: Collection[str] | None, after: str | None, limit: int
) -> Sequence[tuple[Workflow, WorkflowVersion]]:
    is_current_version = and_(
        col(WorkflowVersion.workflow) == Workflow.key, col(WorkflowVersion.version) == Workflow.version
    )
    query = (
        select(Workflow, WorkflowVersion)
        .join(WorkflowVersion, is_current_version)
        .options(*_WITHOUT_DEFINITION)
    )
    if keys is not None:
        query = query.where(col(Workflow.key).in_(keys))
    if after:
        query = query.where(Workflow.key > after)
    return (await session.exec(query.order_by(Workflow.key).limit(limit))).all()


async def list_versions(
    session: AsyncSession, key: str, before: int | None, limit: int
) -> Sequence[WorkflowVersion]:
    query = select(WorkflowVersion).where(WorkflowVersion.workflow == key).options(*_WITHOUT_DEFINITION)
    if before:
        query = query.where(WorkflowVersion.version < before)
    return (await session.exec(query.order_by(col(WorkflowVersion.version).desc()).limit(limit))).all()


async def find_existing_keys(session: AsyncSession, keys: Collection[str]) -> set[str]:
    return set(await session.exec(select(Workflow.key).where(col(Workflow.key).in_(keys))))

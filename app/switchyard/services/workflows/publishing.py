"""Publishes, reads, enables, disables and pauses workflows."""

import asyncio
from datetime import datetime
from typing import Annotated, Any

import structlog
from msgspec import UNSET, Meta, Raw, Struct, UnsetType
from sqlmodel.ext.asyncio.session import AsyncSession

from switchyard.definition.compiler import InvalidDefinitionError, compile_definition
from switchyard.definition.graph import Graph
from switchyard.definition.models import WORKFLOW_KEY_PATTERN, validate_workflow_key
from switchyard.definition.parser import Syntax, decode_source, parse_definition
from switchyard.effects.registry import NODE_TYPES
from switchyard.expressions import has_expression
from switchyard.services import paging
from switchyard.services.auth.authorization import Principal
from switchyard.services.context import AppContext
from switchyard.services.schemas import Page
from switchyard.services.workflows import pause_sync
from switchyard.store import cron, tables, workflows
from switchyard.values.errors import (
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    NotFoundError,
    create_workflow_not_found_error,
)
from switchyard.values.json import Json, compute_fingerprint, decode, encode, format_pointer
from switchyard.values.validation_issues import ValidationIssue

log = structlog.get_logger()


class Remark(Struct):
    pointer: Annotated[str, Meta(description="A JSON pointer to the affected part.")]
    message: str

    @classmethod
    def from_issue(cls, issue: ValidationIssue) -> "Remark":
        return cls(format_pointer(issue.path), issue.message)


class Version(Struct, kw_only=True):
    key: str
    version: int
    name: str | None
    description: str | None
    definition: Annotated[Any, Meta(description="The published definition, as JSON. Omitted in lists.")] = (
        UNSET
    )
    source: Annotated[
        str | UnsetType | None, Meta(description="The YAML source, with comments. Omitted in lists.")
    ] = UNSET
    warnings: list[Remark]
    actor: Annotated[str, Meta(description="Who published this version.")]
    created_at: Annotated[datetime, Meta(description="When this version was published.")]


class Trigger(Struct, omit_defaults=True):
    type: str
    url: str | None = None
    expression: str | None = None
    timezone: str | None = None
    next_tick: Annotated[datetime | None, Meta(description="Omitted while the workflow is disabled.")] = None


class Workflow(Version, kw_only=True):
    """A workflow, with its current version."""

    enabled: bool
    paused: bool
    triggers: Annotated[list[Trigger] | UnsetType, Meta(description="Omitted in lists.")] = UNSET


async def validate_definition(
    context: AppContext, principal: Principal, content: bytes, syntax: Syntax, key: str = ""
) -> tuple[Json, Graph, list[Remark]]:
    """Parse and compile `content`. Return the definition, its graph and its warnings."""
    principal.require_scope("admin")
    # Use a thread, so that a large definition does not block the event loop.
    document = await asyncio.to_thread(parse_definition, content, syntax, context.limits, NODE_TYPES)
    try:
        graph = await asyncio.to_thread(compile_definition, document, NODE_TYPES, context.limits.nodes)
    except InvalidDefinitionError as error:
        raise InvalidRequestError.from_issues(error.problems, "invalid_definition") from None
    warnings = [*graph.warnings, *await _find_unpublished_references(context, graph, key)]
    return document, graph, [Remark.from_issue(warning) for warning in warnings]


async def publish_workflow(
    context: AppContext,
    principal: Principal,
    key: str,
    content: bytes,
    syntax: Syntax,
    expected_version: int | None = None,
    *,
    expected_digest: str | None = None,
    preserve_source: bool = False,
) -> tuple[Workflow, bool]:
    """Publish `content`. Return the workflow, and whether a new version was created.

    A change to comments alone replaces the current version's YAML, or with `preserve_source` creates a new
    version. `expected_version` cannot detect such a replacement; `expected_digest` can
    (see `compute_source_digest`).
    """
    principal.require_scope("admin")
    try:
        validate_workflow_key(key)
    except ValueError as error:
        raise InvalidRequestError.for_field("key", str(error)) from None
    if not principal.can_access_workflow(key):
        raise ForbiddenError(f"this API key has no access to the workflow '{key}'")
    document, graph, warnings = await validate_definition(context, principal, content, syntax, key)
    definition = encode(document)
    source = decode_source(content).encode() if syntax == "yaml" else None
    async with context.database.open_session() as session:
        workflow = await workflows.lock_or_create_workflow(session, key)
        if expected_version not in (None, workflow.version):
            raise ConflictError(
                f"the workflow '{key}' is now at version {workflow.version}", "version_conflict"
            )
        version = await workflows.get_version(session, key, workflow.version)
        stored_source = version.source if version else None
        if expected_digest not in (
            None,
            compute_source_digest(stored_source.decode() if stored_source else None),
        ):
            raise ConflictError(
                f"the YAML of version {workflow.version} of the workflow '{key}' has changed",
                "version_conflict",
            )
        # Compare bytes, since key order is visible in outputs.
        is_new = version is None or version.definition != definition
        if preserve_source and source and stored_source:
            # Compare lines, since browsers normalize line endings.
            is_new = is_new or source.splitlines() != stored_source.splitlines()
        if version is None or is_new:
            workflow.version += 1
            metadata = encode(
                {"name": graph.spec.name, "description": graph.spec.description, "warnings": warnings}
            )
            version = tables.WorkflowVersion(
                workflow=key,
                version=workflow.version,
                definition=definition,
                summary=metadata,
                actor=principal.name,
            )
            session.add(version)
        version.source = source or version.source
        response = await _reschedule_and_build_response(context, session, workflow, version, graph)
    context.workflow_cache.add_graph(key, workflow.version, graph, len(definition))
    context.workflow_cache.current_versions.pop(key, None)
    context.notifier.cron_event.set()
    return response, is_new


def compute_source_digest(source: str | UnsetType | None) -> str:
    """Return the digest of a `Version.source`. A version that was published as JSON has no source."""
    return compute_fingerprint(source or None).hex()


async def set_workflow_state(
    context: AppContext,
    principal: Principal,
    key: str,
    enabled: bool | None,
    paused: bool | None,
    *,
    by_removal: bool = False,
) -> Workflow:
    """Set `enabled` and `paused`. `by_removal` marks a disable that restoring the file reverts."""
    principal.require_scope("admin")
    async with context.database.open_session() as session:
        workflow = await _require_workflow(session, principal, key, lock=True)
        if enabled is not None:
            workflow.enabled, workflow.disabled_by_removal = enabled, by_removal
        workflow.paused = workflow.paused if paused is None else paused
        if paused is False:
            await workflows.unpark_messages(session, key)
        graph = await context.workflow_cache.get_graph(key, workflow.version)
        response = await _reschedule_and_build_response(
            context, session, workflow, await _require_version(session, key, workflow.version), graph
        )
    log.info(
        "workflow state changed",
        workflow=key,
        enabled=response.enabled,
        paused=response.paused,
        actor=principal.name,
    )
    context.notifier.notify_enqueued()
    context.notifier.cron_event.set()
    if paused is not None:
        await pause_sync.sync_workflow_flags(context, key)
    return response


async def get_workflow(context: AppContext, principal: Principal, key: str) -> Workflow:
    principal.require_scope("read")
    async with context.database.open_session() as session:
        workflow = await _require_workflow(session, principal, key)
        graph = await context.workflow_cache.get_graph(key, workflow.version)
        return await _build_detail_response(
            context, session, workflow, await _require_version(session, key, workflow.version), graph
        )


async def get_version(context: AppContext, principal: Principal, key: str, version_number: int) -> Version:
    principal.require_scope("read")
    async with context.database.open_session() as session:
        await _require_workflow(session, principal, key)
        return Version(
            **_get_version_fields(
                await _require_version(session, key, version_number), include_definition=True
            )
        )


async def list_workflows(
    context: AppContext, principal: Principal, cursor: str | None, limit: int
) -> Page[Workflow]:
    principal.require_scope("read")
    after = paging.parse_cursor(cursor, validate_workflow_key)
    async with context.database.open_session() as session:
        rows = await workflows.list_workflows(session, principal.workflows, after, limit + 1)
    return paging.build_page(
        rows, limit, lambda row: row[0].key, lambda row: _to_response(*row, include_definition=False)
    )


async def list_versions(
    context: AppContext, principal: Principal, key: str, cursor: str | None, limit: int
) -> Page[Version]:
    principal.require_scope("read")
    before = paging.parse_cursor(cursor, paging.parse_position)
    async with context.database.open_session() as session:
        await _require_workflow(session, principal, key)
        rows = await workflows.list_versions(session, key, before, limit + 1)
    return paging.build_page(
        rows,
        limit,
        lambda row: row.version,
        lambda row: Version(**_get_version_fields(row, include_definition=False)),
    )


async def _find_unpublished_references(
    context: AppContext, graph: Graph, published_key: str
) -> list[ValidationIssue]:
    """Return warnings, not errors: mutually dependent workflows must be published in some order."""
    references = {
        (*node.path, "config", "workflow"): node.child_workflow
        for node in graph.nodes.values()
        if node.child_workflow and not has_expression(node.child_workflow)
    }
    if graph.spec.on_failure:
        references["on_failure",] = graph.spec.on_failure
    if not references:
        return []
    async with context.database.open_session() as session:
        existing_keys = await workflows.find_existing_keys(
            session, set(filter(WORKFLOW_KEY_PATTERN.fullmatch, references.values()))
        )
    return [
        ValidationIssue(path, f"there is no workflow '{key}' yet")
        for path, key in references.items()
        if key not in {*existing_keys, published_key}
    ]


async def _reschedule_and_build_response(
    context: AppContext,
    session: AsyncSession,
    workflow: tables.Workflow,
    version: tables.WorkflowVersion,
    graph: Graph,
) -> Workflow:
    crons = graph.trigger_config.crons if workflow.enabled else {}
    await cron.replace_schedules(
        session, workflow.key, {key: trigger.schedule.get_next_tick for key, trigger in crons.items()}
    )
    return await _build_detail_response(context, session, workflow, version, graph)


async def _build_detail_response(
    context: AppContext,
    session: AsyncSession,
    workflow: tables.Workflow,
    version: tables.WorkflowVersion,
    graph: Graph,
) -> Workflow:
    response, triggers = _to_response(workflow, version, include_definition=True), graph.trigger_config
    response.triggers = (
        [Trigger("webhook", f"{context.public_url}/v1/hooks/{workflow.key}")] if triggers.webhook else []
    )
    ticks = await cron.get_workflow_ticks(session, workflow.key) if triggers.crons else {}
    for key, (spec, _) in triggers.crons.items():
        response.triggers.append(
            Trigger("cron", None, spec.expression, spec.timezone, ticks[key].due_at if key in ticks else None)
        )
    return response


async def _require_workflow(
    session: AsyncSession, principal: Principal, key: str, *, lock: bool = False
) -> tables.Workflow:
    principal.require_workflow_access(key)
    workflow = (
        await workflows.get_workflow(session, key, lock=lock) if WORKFLOW_KEY_PATTERN.fullmatch(key) else None
    )
    if workflow is None:
        raise create_workflow_not_found_error(key)
    return workflow


async def _require_version(session: AsyncSession, key: str, version_number: int) -> tables.WorkflowVersion:
    version = await workflows.get_version(session, key, version_number)
    if version is None:
        raise NotFoundError(f"the workflow '{key}' has no version {version_number}")
    return version


def _get_version_fields(version: tables.WorkflowVersion, *, include_definition: bool) -> dict[str, Any]:
    metadata = decode(version.summary)
    return {
        "key": version.workflow,
        "version": version.version,
        "name": metadata["name"],
        "description": metadata["description"],
        "definition": Raw(version.definition) if include_definition else UNSET,
        "source": (version.source.decode() if version.source else None) if include_definition else UNSET,
        "warnings": [Remark(**warning) for warning in metadata["warnings"]],
        "actor": version.actor,
        "created_at": version.created_at,
    }


def _to_response(
    workflow: tables.Workflow, version: tables.WorkflowVersion, *, include_definition: bool
) -> Workflow:
    return Workflow(
        **_get_version_fields(version, include_definition=include_definition),
        enabled=workflow.enabled,
        paused=workflow.paused,
    )

"""Builds the row of a new execution, for every trigger type."""

import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Final
from uuid import UUID

import msgspec
from msgspec import Struct

from switchyard.definition.graph import Graph
from switchyard.effects.system_environment import SYSTEM_ENVIRONMENT
from switchyard.engine.messages import Proceed
from switchyard.engine.rules import subflows, triggers
from switchyard.engine.wait_tokens import generate_signing_secret
from switchyard.store.execution_inserts import NewExecution
from switchyard.store.execution_search import ID_LAG_SECONDS, compute_label_tag
from switchyard.store.executions import ExecutionRow
from switchyard.store.inbox import LockedExecution
from switchyard.store.rows import format_array_literal
from switchyard.values.json import Json, compute_tag, encode
from switchyard.values.redaction import Secret
from switchyard.values.secrecy import Secrecy
from switchyard.values.times import from_unix_seconds

PROCEED_MESSAGE: Final = encode(Proceed())


class InheritedContext(Struct, frozen=True, omit_defaults=True):
    """Context that an execution inherits from its trigger or its ancestors. A stored format."""

    depth: int = 0
    # Concurrency slots held by the ancestors that wait for this execution.
    slots: tuple[int, ...] = ()
    # This execution or an ancestor is an `on_failure` handler, so its failure starts no handler.
    handles_failure: bool = False
    traceparent: str | None = None
    # The parts of its input and trigger to redact.
    input_secrecy: Secrecy = 0
    secrets: tuple[Secret, ...] = ()
    # Unix time until which a webhook request may be waiting for the output.
    response_deadline: float = 0
    # For a retry from `undo`: the execution whose compensations originally failed.
    undo_of: UUID | None = None


EMPTY_INHERITED_CONTEXT: Final = InheritedContext()
_decode_inherited_context: Final = msgspec.json.Decoder(InheritedContext).decode


def get_inherited_context(execution: LockedExecution | ExecutionRow) -> InheritedContext:
    return (
        _decode_inherited_context(execution.inherited_context)
        if execution.inherited_context
        else EMPTY_INHERITED_CONTEXT
    )


@dataclass(slots=True)
class StartRequest:
    """A request to start an execution."""

    workflow: str
    input: Json
    trigger: dict[str, Json]
    actor: str
    version: int | None = None
    labels: dict[str, str] = field(default_factory=dict)
    key_id: UUID | None = None
    inherited_context: InheritedContext = EMPTY_INHERITED_CONTEXT
    parent_id: UUID | None = None
    parent_wait_key: str | None = None
    # A retry copies the labels of the original execution, and does not evaluate `labels` again.
    is_retry: bool = False


def create_child_request(
    parent: LockedExecution, workflow: str, input: Json, wait_key: str | None
) -> StartRequest:
    parent_context = get_inherited_context(parent)
    slots = (
        (*parent_context.slots, *(() if parent.concurrency_key is None else (parent.concurrency_key,)))
        if wait_key
        else ()
    )
    inherited_context = InheritedContext(
        parent_context.depth + 1, slots, parent_context.handles_failure, parent_context.traceparent
    )
    trigger = subflows.create_child_trigger(str(parent.id), parent.workflow)
    return StartRequest(
        workflow,
        input,
        trigger,
        parent.actor,
        inherited_context=inherited_context,
        parent_id=parent.id,
        parent_wait_key=wait_key,
    )


def create_execution(
    id: UUID, request: StartRequest, version: int, graph: Graph, idempotency_key: bytes | None = None
) -> NewExecution:
    """Build the row for `request`. Raises InvalidRequestError if its labels or concurrency key fail."""
    labels, slot, inherited_context = request.labels, None, request.inherited_context
    if graph.trigger_config.labels or graph.spec.concurrency:
        scope = triggers.TriggerScope(SYSTEM_ENVIRONMENT, request.input, request.trigger)
        if not request.is_retry:
            secrecy, secrets = inherited_context.input_secrecy, inherited_context.secrets
            labels = triggers.evaluate_labels(graph, scope, secrecy, secrets) | labels
        if graph.spec.concurrency:
            slot = compute_tag("slot", request.workflow, triggers.evaluate_concurrency_key(graph, scope))
    return NewExecution(
        id=id,
        created_at=_get_creation_time(id),
        workflow=request.workflow,
        version=version,
        actor=request.actor,
        key_id=request.key_id,
        parent_id=request.parent_id,
        parent_wait_key=request.parent_wait_key,
        concurrency_key=None if slot in inherited_context.slots else slot,
        concurrency_limit=graph.spec.concurrency.limit if graph.spec.concurrency else None,
        idempotency_key=idempotency_key,
        inherited_context=None if inherited_context == EMPTY_INHERITED_CONTEXT else encode(inherited_context),
        secret=generate_signing_secret(id, SYSTEM_ENVIRONMENT.random),
        threads=encode([name for name, _ in graph.threads]),
        labels=encode(labels),
        tags=format_array_literal([compute_label_tag(*label) for label in labels.items()]),
        trigger=encode(request.trigger),
        input=encode(request.input),
        first_message=PROCEED_MESSAGE,
    )


def _get_creation_time(id: UUID) -> datetime:
    """Return the current time, capped near the timestamp in `id`, which time range filters rely on."""
    return from_unix_seconds(min(time.time(), (id.int >> 80) / 1000 + ID_LAG_SECONDS / 2))

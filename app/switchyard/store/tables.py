"""Table definitions. User JSON is stored as bytes: `jsonb` would reorder its keys and reject `\\u0000`.

Every row that belongs to an execution has its id in the primary key. There are no foreign keys to executions:
their checks would add locks and cost to every turn, and one service writes all of these rows together.
"""

from datetime import datetime
from typing import Any
from uuid import UUID

from sqlalchemy import BigInteger, DateTime, Identity, Index, Integer, Text, func, text
from sqlalchemy.dialects.postgresql import ARRAY
from sqlmodel import Column, Field, SQLModel

from switchyard.store.pauses import READY, TO_PAUSE, TO_RESUME

# The predicate of the partial index `waits_for_approval`. A query must contain it to use that index.
IS_APPROVAL_WAIT = "type = 'approval'"


def _define_text(**options: Any) -> Any:
    return Field(sa_type=Text, **options)


def _define_bigint(**options: Any) -> Any:
    return Field(sa_type=BigInteger, **options)


def _define_timestamp(**options: Any) -> Any:
    return Field(sa_type=DateTime(timezone=True), **options)


def _define_timestamp_now(index: bool = False) -> Any:
    return _define_timestamp(
        default=None, nullable=False, index=index, sa_column_kwargs={"server_default": func.now()}
    )


def _define_default(value: bool | int) -> Any:
    return Field(default=value, sa_column_kwargs={"server_default": text(str(value).lower())})


def _define_array(item_type: type[BigInteger | Integer | Text]) -> Any:
    return Field(default=None, sa_column=Column(ARRAY(item_type)))


def _define_partial_index(name: str, *columns: str, where: str, **options: Any) -> Index:
    return Index(name, *columns, postgresql_where=text(where), **options)


def _define_pause_indexes(table: str) -> tuple[Index, Index]:
    return (
        _define_partial_index(f"{table}_to_pause", "workflow", where=TO_PAUSE),
        _define_partial_index(f"{table}_to_resume", "workflow", "position", where=TO_RESUME),
    )


class Workflow(SQLModel, table=True):
    __tablename__ = "workflows"
    __table_args__ = (Index("workflows_by_pause", "paused"),)

    key: str = _define_text(primary_key=True)
    version: int
    enabled: bool = _define_default(True)
    paused: bool = _define_default(False)
    # Disabled by `serve --workflows` because its file was removed, and not by an operator.
    disabled_by_removal: bool = _define_default(False)
    created_at: datetime = _define_timestamp_now()


class DirectoryFile(SQLModel, table=True):
    """The file that `serve --workflows` last published from a directory under a workflow's key."""

    __tablename__ = "directory_files"

    # The resolved path.
    directory: bytes = Field(primary_key=True)
    workflow: str = _define_text(primary_key=True, foreign_key="workflows.key")
    digest: bytes
    # Its removal has been applied, so a restart does not disable the workflow again.
    removed: bool


class WorkflowVersion(SQLModel, table=True):
    __tablename__ = "workflow_versions"

    workflow: str = _define_text(primary_key=True, foreign_key="workflows.key")
    version: int = Field(primary_key=True)
    definition: bytes
    # The YAML as it was published, with its comments.
    source: bytes | None = None
    # Its name, description and warnings, so that list queries need not read the definition.
    summary: bytes
    actor: str = _define_text()
    created_at: datetime = _define_timestamp_now()


class Execution(SQLModel, table=True):
    """An execution. Its `state` is derived from `status`, `held` and its inbox and outbox rows."""

    __tablename__ = "executions"
    __table_args__ = (
        # The predicate is always true. It stops a plan made on an empty table from using this index for ids.
        _define_partial_index(
            "executions_by_workflow", "workflow", "id", "version", "status", where="workflow IS NOT NULL"
        ),
        # Most executions complete, so a primary key scan finds completed ones quickly.
        _define_partial_index(
            "executions_by_status", "status", "id", "workflow", where="status <> 'completed'"
        ),
        _define_partial_index("executions_by_parent", "parent_id", "id", where="parent_id IS NOT NULL"),
        _define_partial_index(
            "executions_by_retry_root", "retry_root_id", "id", where="retry_root_id IS NOT NULL"
        ),
        _define_partial_index("executions_by_finished_at", "finished_at", where="finished_at IS NOT NULL"),
        _define_partial_index("executions_retried", "retried_by", where="retried_by IS NOT NULL"),
        _define_partial_index("executions_undo_failed", "id", where="undo_failed"),
    )

    # A UUIDv7, generated at `created_at` from the same clock.
    id: UUID = Field(primary_key=True)
    created_at: datetime = _define_timestamp()
    started_at: datetime | None = _define_timestamp(default=None)
    finished_at: datetime | None = _define_timestamp(default=None)
    version: int
    # The index of the current thread in `threads`.
    thread_index: int = _define_default(-1)
    history_length: int = _define_default(0)
    # The number of turns that started and never committed.
    crash_count: int = _define_default(0)
    # The hash of its concurrency key, and the maximum number of executions in progress with that key.
    concurrency_key: int | None = _define_bigint(default=None)
    concurrency_limit: int | None = None
    held: bool = _define_default(False)
    workflow: str = _define_text()
    status: str = _define_text(sa_column_kwargs={"server_default": "queued"})
    actor: str = _define_text()
    key_id: UUID | None = None
    parent_id: UUID | None = None
    # The parent's wait that this execution's result resolves.
    parent_wait_key: str | None = _define_text(default=None)
    retry_of: UUID | None = None
    retried_by: UUID | None = None
    # A compensation has failed, and no retry from `undo` has completed it.
    undo_failed: bool = _define_default(False)
    # The latest retry from `undo`.
    undo_retried_by: UUID | None = None
    # For a retry that resumes from a checkpoint: the execution whose id its wait tokens carry.
    retry_root_id: UUID | None = None
    # The parent's `retry_root_id`, by which retention finds the parent's retries after the parent is pruned.
    parent_retry_root_id: UUID | None = None
    idempotency_key: bytes | None = None
    # The context inherited from its trigger or ancestors, and passed on to its children.
    inherited_context: bytes | None = None
    secret: bytes
    threads: bytes
    labels: bytes
    # Its rows in `execution_tags`.
    tags: list[int] | None = _define_array(BigInteger)
    trigger: bytes
    input: bytes
    output: bytes | None = None
    error: bytes | None = None
    # After it has ended: the checkpoint, if a retry can resume from one, or else its failed compensations.
    snapshot: bytes | None = None


class ExecutionTag(SQLModel, table=True):
    """A search index entry for an execution: the hash of a label, or of its error's code or node."""

    __tablename__ = "execution_tags"

    tag: int = _define_bigint(primary_key=True)
    execution_id: UUID = Field(primary_key=True)


class InboxMessage(SQLModel, table=True):
    """A queued message. It is deleted in the commit of the turn that processes it."""

    __tablename__ = "inbox"
    __table_args__ = (
        _define_partial_index("inbox_ready", "position", where="parked_on IS NULL"),
        _define_partial_index("inbox_parked", "parked_on", "position", where="parked_on IS NOT NULL"),
    )

    execution_id: UUID = Field(primary_key=True)
    # Negative for an urgent message, which precedes all others.
    position: int = Field(sa_column=Column(BigInteger, Identity(), primary_key=True))
    queued_at: datetime = _define_timestamp_now()
    # While the message is parked: the tag of the pause or concurrency key that blocks it.
    parked_on: int | None = _define_bigint(default=None)
    body: bytes


class HistoryChunk(SQLModel, table=True):
    """Consecutive history entries of one turn."""

    __tablename__ = "history"

    execution_id: UUID = Field(primary_key=True)
    position: int = Field(primary_key=True)
    # The node runs that started in earlier chunks and are updated in this one.
    updated_runs: list[int] | None = _define_array(Integer)
    entries: bytes


class StoredValue(SQLModel, table=True):
    __tablename__ = "stored_values"

    execution_id: UUID = Field(primary_key=True)
    key: int = _define_bigint(primary_key=True)
    body: bytes


class Wait(SQLModel, table=True):
    """An open wait. The transaction that deletes its row resolves it."""

    __tablename__ = "waits"
    __table_args__ = (
        _define_partial_index("waits_by_deadline", "deadline", where="deadline IS NOT NULL"),
        _define_partial_index("waits_by_event", "event", where="event IS NOT NULL"),
        _define_partial_index("waits_for_approval", "execution_id", "key", where=IS_APPROVAL_WAIT),
        _define_partial_index(
            "waits_by_assignee", "assignees", where="assignees IS NOT NULL", postgresql_using="gin"
        ),
    )

    execution_id: UUID = Field(primary_key=True)
    key: str = _define_text(primary_key=True)
    opened_at: datetime = _define_timestamp_now()
    deadline: datetime | None = _define_timestamp(default=None)
    seq: int
    # Both null for an internal timer.
    node: str | None = _define_text(default=None)
    type: str | None = _define_text(default=None)
    iteration: list[int] | None = _define_array(Integer)
    # The message to enqueue at the deadline.
    timeout_message: bytes | None = None
    event: bytes | None = None
    assignees: list[int] | None = _define_array(BigInteger)
    details: bytes | None = None
    decisions: bytes | None = None


class ResolvedWait(SQLModel, table=True):
    """Records a wait's resolution, which may precede its opening. `digest` identifies a duplicate."""

    __tablename__ = "resolved_waits"

    execution_id: UUID = Field(primary_key=True)
    wait_key: str = _define_text(primary_key=True)
    digest: bytes


class BufferedEvent(SQLModel, table=True):
    """An event that matched no open wait, buffered for a later one."""

    __tablename__ = "buffered_events"

    event: bytes = Field(primary_key=True)
    position: int = Field(sa_column=Column(BigInteger, Identity(), primary_key=True))
    created_at: datetime = _define_timestamp_now(index=True)
    payload: bytes
    # The workflows that the sender's API key can access. Null for all.
    workflows: list[str] | None = _define_array(Text)
    # The redaction rules for a payload from an `emit` node, if any.
    redaction: bytes | None = None


class WebhookResponse(SQLModel, table=True):
    """An unredacted output, stored until the waiting webhook request reads it."""

    __tablename__ = "webhook_responses"

    execution_id: UUID = Field(primary_key=True)
    expires_at: datetime = _define_timestamp(index=True)
    body: bytes


class IdempotencyKey(SQLModel, table=True):
    __tablename__ = "idempotency_keys"

    key: bytes = Field(primary_key=True)
    created_at: datetime = _define_timestamp_now(index=True)
    # Null for an event.
    execution_id: UUID | None = None
    # The API key that started that execution. Null for the admin key and for a webhook.
    key_id: UUID | None = None
    digest: bytes
    # Copied from that execution when it is pruned.
    version: int | None = None
    final_status: str | None = _define_text(default=None)


class QueueState(SQLModel, table=True):
    """The queue's global pause flag, in a single row."""

    __tablename__ = "queue_state"

    id: bool = Field(primary_key=True)
    paused: bool


class OutboxEntry(SQLModel, table=True):
    """The outbox: an attempt of an effect node that has no result yet."""

    __tablename__ = "effect_outbox"
    __table_args__ = (
        _define_partial_index(
            "effect_outbox_ready", "partition_key", "position", where=f"{READY} AND rate_key IS NULL"
        ),
        _define_partial_index(
            "effect_outbox_rate_limited", "rate_key", "position", where=f"{READY} AND rate_key IS NOT NULL"
        ),
        _define_partial_index("effect_outbox_leased", "leased_until", where="leased_until IS NOT NULL"),
        *_define_pause_indexes("effect_outbox"),
    )

    execution_id: UUID = Field(primary_key=True)
    key: str = _define_text(primary_key=True)
    position: int = Field(sa_column=Column(BigInteger, Identity(), nullable=False))
    # The partition key that limits concurrency: the host and port, or the effect kind.
    partition_key: int = _define_bigint()
    # A fencing token: regenerated by each claim, so that a result from an older claim is rejected.
    lease: UUID | None = None
    leased_until: datetime | None = _define_timestamp(default=None)
    # The number of times that it has been claimed.
    delivery: int = _define_default(0)
    rate_key: int | None = _define_bigint(default=None)
    rate_limit: int | None = None
    rate_period_seconds: float | None = None
    # See `store.pauses`.
    execution_paused: bool = _define_default(False)
    workflow_paused: bool = _define_default(False)
    workflow: str = _define_text()
    # The encoded effect request.
    body: bytes


class RateLimitUsage(SQLModel, table=True):
    """Attempts started under a rate limit, which count against it until `expires_at`."""

    __tablename__ = "rate_limit_usage"

    rate_key: int = _define_bigint(primary_key=True)
    expires_at: datetime = _define_timestamp(primary_key=True)
    count: int


class Task(SQLModel, table=True):
    """An attempt of a `task` node. It also has a wait, and deleting that row resolves the task."""

    __tablename__ = "tasks"
    __table_args__ = (
        _define_partial_index("tasks_ready", "queue", "position", where=READY),
        _define_partial_index("tasks_leased", "leased_until", where="leased_until IS NOT NULL"),
        *_define_pause_indexes("tasks"),
    )

    execution_id: UUID = Field(primary_key=True)
    key: str = _define_text(primary_key=True)
    position: int = Field(sa_column=Column(BigInteger, Identity(), nullable=False))
    queue: int = _define_bigint()
    id: UUID
    lease: UUID | None = None
    leased_until: datetime | None = _define_timestamp(default=None)
    lease_seconds: float | None = None
    timeout: float | None = None
    attempt: int
    delivery: int = _define_default(0)
    max_deliveries: int
    # Its node run no longer needs the result, but a worker may still be running it.
    abandoned: bool = _define_default(False)
    # See `store.pauses`.
    execution_paused: bool = _define_default(False)
    workflow_paused: bool = _define_default(False)
    workflow: str = _define_text()
    input: bytes


class CronTick(SQLModel, table=True):
    """The next tick of a cron trigger of an enabled workflow's current version."""

    __tablename__ = "cron_ticks"

    workflow: str = _define_text(primary_key=True, foreign_key="workflows.key")
    schedule: bytes = Field(primary_key=True)
    due_at: datetime = _define_timestamp(index=True)


class ConcurrencySlot(SQLModel, table=True):
    """An execution that counts against a concurrency key."""

    __tablename__ = "concurrency_slots"

    concurrency_key: int = _define_bigint(primary_key=True)
    execution_id: UUID = Field(primary_key=True)


class ApiKey(SQLModel, table=True):
    __tablename__ = "api_keys"

    id: UUID = Field(primary_key=True)
    created_at: datetime = _define_timestamp_now()
    name: str = _define_text()
    # Keys are long and random, so an unsalted hash is sufficient.
    hash: bytes = Field(unique=True)
    # Its scopes, workflows and queues.
    grants: bytes


class CheckedRelation(SQLModel, table=True):
    """A table or sequence whose default privileges have been revoked. See `store.privileges`."""

    __tablename__ = "checked_relations"

    name: str = _define_text(primary_key=True)
    oid: int = _define_bigint()


class ConsoleSession(SQLModel, table=True):
    """A console session, or a one-time sign-in link."""

    __tablename__ = "console_sessions"

    # The hash of the token, which only the browser holds.
    digest: bytes = Field(primary_key=True)
    # Null for the admin key.
    key_id: UUID | None = None
    expires_at: datetime = _define_timestamp(index=True)

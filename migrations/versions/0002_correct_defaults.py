"""State for pauses, retention, directories, privileges, undo retries and redaction."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _add_pause_flags()
    _add_idempotency_key_owner()
    _add_parent_origin()
    _add_directory_state()
    _add_undo_retries()
    _add_redaction()
    _add_call_deliveries()
    op.create_table(
        "checked_relations",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("oid", sa.BigInteger(), nullable=False),
    )


def _add_flag(table: str, name: str) -> None:
    op.add_column(table, sa.Column(name, sa.Boolean(), server_default=sa.text("false"), nullable=False))


def _add_pause_flags() -> None:
    ready = "leased_until IS NULL AND NOT execution_paused AND NOT workflow_paused"
    claim_indexes = (
        ("calls_ready", "calls", "lane", f"{ready} AND rate IS NULL"),
        ("calls_rated", "calls", "rate", f"{ready} AND rate IS NOT NULL"),
        ("tasks_ready", "tasks", "queue", ready),
    )
    for name, *_ in claim_indexes:
        op.drop_index(name)
    op.add_column("calls", sa.Column("workflow", sa.Text(), server_default="", nullable=False))
    op.alter_column("calls", "workflow", server_default=None)
    op.execute("UPDATE calls SET workflow = executions.workflow FROM executions WHERE id = execution_id")
    for table in ("calls", "tasks"):
        _add_flag(table, "execution_paused")
        _add_flag(table, "workflow_paused")
        op.execute(
            f"""UPDATE {table} SET execution_paused = held, workflow_paused = paused
                FROM executions JOIN workflows ON workflows.key = executions.workflow
                WHERE executions.id = execution_id AND (held OR paused)"""
        )
        op.create_index(
            f"{table}_to_pause",
            table,
            ["workflow"],
            postgresql_where=sa.text("leased_until IS NULL AND NOT workflow_paused AND workflow <> ''"),
        )
        op.create_index(
            f"{table}_to_resume", table, ["workflow", "position"], postgresql_where=sa.text("workflow_paused")
        )
    for name, table, column, condition in claim_indexes:
        op.create_index(name, table, [column, "position"], postgresql_where=sa.text(condition))
    op.create_index("workflows_by_pause", "workflows", ["paused"])


def _add_idempotency_key_owner() -> None:
    op.add_column("idempotency_keys", sa.Column("key_id", sa.Uuid()))
    op.execute(
        """UPDATE idempotency_keys SET key_id = executions.key_id FROM executions
           WHERE id = execution_id AND executions.key_id IS NOT NULL"""
    )
    # Schema 0001 kept no record of who started a pruned execution. The nil UUID means unknown.
    op.execute(
        "UPDATE idempotency_keys SET key_id = '00000000-0000-0000-0000-000000000000' WHERE ended_as IS NOT NULL"
    )


def _add_parent_origin() -> None:
    op.add_column("executions", sa.Column("parent_origin", sa.Uuid()))
    op.execute(
        """UPDATE executions SET parent_origin = parent.origin FROM executions AS parent
           WHERE parent.id = executions.parent_id AND parent.origin IS NOT NULL"""
    )


def _add_directory_state() -> None:
    _add_flag("workflows", "disabled_by_removal")
    op.create_table(
        "directory_files",
        sa.Column("directory", sa.LargeBinary(), primary_key=True),
        sa.Column("workflow", sa.Text(), sa.ForeignKey("workflows.key"), primary_key=True),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("removed", sa.Boolean(), nullable=False),
    )


def _add_undo_retries() -> None:
    _add_flag("executions", "undo_failed")
    op.add_column("executions", sa.Column("undo_retried_by", sa.Uuid(), nullable=True))
    op.execute(
        """UPDATE executions SET undo_failed = true
           WHERE status <> 'completed' AND position(',"undo_failures":[{"node":' IN error) > 0"""
    )
    op.create_index("executions_undo_failed", "executions", ["id"], postgresql_where=sa.text("undo_failed"))


def _add_redaction() -> None:
    op.add_column("kept_events", sa.Column("redaction", sa.LargeBinary(), nullable=True))
    op.create_table(
        "webhook_responses",
        sa.Column("execution_id", sa.Uuid(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("execution_id"),
    )
    op.create_index("ix_webhook_responses_expires_at", "webhook_responses", ["expires_at"])


def _add_call_deliveries() -> None:
    op.add_column("calls", sa.Column("delivery", sa.Integer(), server_default=sa.text("0"), nullable=False))
    op.execute("UPDATE calls SET delivery = 1 WHERE lease IS NOT NULL")

"""The first schema."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0001"
down_revision = None


def upgrade() -> None:
    _create_tables()
    _tune_tables()
    op.execute("INSERT INTO queue VALUES (true, false)")


def _tune_tables() -> None:
    # Rows pass through these, so they are vacuumed by count and at full speed, and never locked to shrink.
    for table in ("inbox", "waits", "calls", "tasks", "slots", "rate_starts"):
        op.execute(
            f"""ALTER TABLE {table} SET (
                autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 1000,
                autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false
            )"""
        )
    # The default compression is slower than the turn that it saves. Not every build has lz4.
    has_lz4 = "SELECT 'lz4' = ANY(enumvals) FROM pg_settings WHERE name = 'default_toast_compression'"
    if op.get_bind().scalar(sa.text(has_lz4)):
        for table, columns in {
            "executions": ("input", "output", "error", "snapshot"),
            "history": ("entries",),
            "stored_values": ("body",),
            "inbox": ("body",),
            "calls": ("body",),
            "tasks": ("input",),
        }.items():
            op.execute(
                f"ALTER TABLE {table} " + ", ".join(f"ALTER {name} SET COMPRESSION lz4" for name in columns)
            )


def _create_tables() -> None:
    op.create_table(
        "api_keys",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("hash", sa.LargeBinary(), nullable=False),
        sa.Column("grants", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("hash"),
    )
    op.create_table(
        "calls",
        sa.Column("execution_id", sa.Uuid(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("lane", sa.BigInteger(), nullable=False),
        sa.Column("lease", sa.Uuid(), nullable=True),
        sa.Column("leased_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("rate", sa.BigInteger(), nullable=True),
        sa.Column("rate_limit", sa.Integer(), nullable=True),
        sa.Column("rate_per", sa.Float(), nullable=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("execution_id", "key"),
    )
    op.create_index(
        "calls_leased", "calls", ["leased_until"], postgresql_where=sa.text("leased_until IS NOT NULL")
    )
    op.create_index(
        "calls_rated",
        "calls",
        ["rate", "position"],
        postgresql_where=sa.text("leased_until IS NULL AND rate IS NOT NULL"),
    )
    op.create_index(
        "calls_ready",
        "calls",
        ["lane", "position"],
        postgresql_where=sa.text("leased_until IS NULL AND rate IS NULL"),
    )
    op.create_table(
        "console_sessions",
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("key_id", sa.Uuid(), nullable=True),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index("ix_console_sessions_expires_at", "console_sessions", ["expires_at"])
    op.create_table(
        "executions",
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("thread", sa.Integer(), server_default=sa.text("-1"), nullable=False),
        sa.Column("entries", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("strikes", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("slot", sa.BigInteger(), nullable=True),
        sa.Column("slot_limit", sa.Integer(), nullable=True),
        sa.Column("held", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("workflow", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), server_default="queued", nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Uuid(), nullable=True),
        sa.Column("parent_id", sa.Uuid(), nullable=True),
        sa.Column("parent_wait", sa.Text(), nullable=True),
        sa.Column("retry_of", sa.Uuid(), nullable=True),
        sa.Column("retried_by", sa.Uuid(), nullable=True),
        sa.Column("origin", sa.Uuid(), nullable=True),
        sa.Column("idempotency_key", sa.LargeBinary(), nullable=True),
        sa.Column("heritage", sa.LargeBinary(), nullable=True),
        sa.Column("secret", sa.LargeBinary(), nullable=False),
        sa.Column("threads", sa.LargeBinary(), nullable=False),
        sa.Column("labels", sa.LargeBinary(), nullable=False),
        sa.Column("tags", ARRAY(sa.BigInteger()), nullable=True),
        sa.Column("trigger", sa.LargeBinary(), nullable=False),
        sa.Column("input", sa.LargeBinary(), nullable=False),
        sa.Column("output", sa.LargeBinary(), nullable=True),
        sa.Column("error", sa.LargeBinary(), nullable=True),
        sa.Column("snapshot", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "executions_by_finish",
        "executions",
        ["finished_at"],
        postgresql_where=sa.text("finished_at IS NOT NULL"),
    )
    op.create_index(
        "executions_by_origin", "executions", ["origin", "id"], postgresql_where=sa.text("origin IS NOT NULL")
    )
    op.create_index(
        "executions_by_parent",
        "executions",
        ["parent_id", "id"],
        postgresql_where=sa.text("parent_id IS NOT NULL"),
    )
    op.create_index(
        "executions_by_status",
        "executions",
        ["status", "id", "workflow"],
        postgresql_where=sa.text("status <> 'completed'"),
    )
    op.create_index(
        "executions_retried",
        "executions",
        ["retried_by"],
        postgresql_where=sa.text("retried_by IS NOT NULL"),
    )
    op.create_index(
        "executions_by_workflow",
        "executions",
        ["workflow", "id", "version", "status"],
        postgresql_where=sa.text("workflow IS NOT NULL"),
    )
    op.create_table(
        "history",
        sa.Column("execution_id", sa.Uuid(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("moved", ARRAY(sa.Integer()), nullable=True),
        sa.Column("entries", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("execution_id", "position"),
    )
    op.create_table(
        "idempotency_keys",
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("execution_id", sa.Uuid(), nullable=True),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.Column("ended_as", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index("ix_idempotency_keys_created_at", "idempotency_keys", ["created_at"])
    op.create_table(
        "inbox",
        sa.Column("execution_id", sa.Uuid(), nullable=False),
        sa.Column("position", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("queued_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("parked_on", sa.BigInteger(), nullable=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("execution_id", "position"),
    )
    op.create_index("inbox_in_order", "inbox", ["position"], postgresql_where=sa.text("parked_on IS NULL"))
    op.create_index(
        "inbox_parked", "inbox", ["parked_on", "position"], postgresql_where=sa.text("parked_on IS NOT NULL")
    )
    op.create_table(
        "kept_events",
        sa.Column("event", sa.LargeBinary(), nullable=False),
        sa.Column("position", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("payload", sa.LargeBinary(), nullable=False),
        sa.Column("workflows", ARRAY(sa.Text()), nullable=True),
        sa.PrimaryKeyConstraint("event", "position"),
    )
    op.create_index("ix_kept_events_created_at", "kept_events", ["created_at"])
    op.create_table(
        "queue",
        sa.Column("id", sa.Boolean(), nullable=False),
        sa.Column("paused", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "rate_starts",
        sa.Column("rate", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("count", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("rate", "expires_at"),
    )
    op.create_table(
        "receipts",
        sa.Column("execution_id", sa.Uuid(), nullable=False),
        sa.Column("wait", sa.Text(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("execution_id", "wait"),
    )
    op.create_table(
        "slots",
        sa.Column("slot", sa.BigInteger(), nullable=False),
        sa.Column("execution_id", sa.Uuid(), nullable=False),
        sa.PrimaryKeyConstraint("slot", "execution_id"),
    )
    op.create_table(
        "stored_values",
        sa.Column("execution_id", sa.Uuid(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("execution_id", "key"),
    )
    op.create_table(
        "tags",
        sa.Column("tag", sa.BigInteger(), nullable=False),
        sa.Column("execution_id", sa.Uuid(), nullable=False),
        sa.PrimaryKeyConstraint("tag", "execution_id"),
    )
    op.create_table(
        "tasks",
        sa.Column("execution_id", sa.Uuid(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("position", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("queue", sa.BigInteger(), nullable=False),
        sa.Column("id", sa.Uuid(), nullable=False),
        sa.Column("lease", sa.Uuid(), nullable=True),
        sa.Column("leased_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("lease_seconds", sa.Float(), nullable=True),
        sa.Column("timeout", sa.Float(), nullable=True),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("delivery", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("max_deliveries", sa.Integer(), nullable=False),
        sa.Column("abandoned", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("workflow", sa.Text(), nullable=False),
        sa.Column("input", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("execution_id", "key"),
    )
    op.create_index(
        "tasks_leased", "tasks", ["leased_until"], postgresql_where=sa.text("leased_until IS NOT NULL")
    )
    op.create_index(
        "tasks_ready", "tasks", ["queue", "position"], postgresql_where=sa.text("leased_until IS NULL")
    )
    op.create_table(
        "waits",
        sa.Column("execution_id", sa.Uuid(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("opened_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("deadline", sa.DateTime(timezone=True), nullable=True),
        sa.Column("seq", sa.Integer(), nullable=False),
        sa.Column("node", sa.Text(), nullable=True),
        sa.Column("type", sa.Text(), nullable=True),
        sa.Column("iteration", ARRAY(sa.Integer()), nullable=True),
        sa.Column("when_due", sa.LargeBinary(), nullable=True),
        sa.Column("event", sa.LargeBinary(), nullable=True),
        sa.Column("assignees", ARRAY(sa.BigInteger()), nullable=True),
        sa.Column("details", sa.LargeBinary(), nullable=True),
        sa.Column("decisions", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("execution_id", "key"),
    )
    op.create_index(
        "waits_by_assignee",
        "waits",
        ["assignees"],
        postgresql_where=sa.text("assignees IS NOT NULL"),
        postgresql_using="gin",
    )
    op.create_index(
        "waits_by_deadline", "waits", ["deadline"], postgresql_where=sa.text("deadline IS NOT NULL")
    )
    op.create_index("waits_by_event", "waits", ["event"], postgresql_where=sa.text("event IS NOT NULL"))
    op.create_index(
        "waits_for_approval", "waits", ["execution_id", "key"], postgresql_where=sa.text("type = 'approval'")
    )
    op.create_table(
        "workflows",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("enabled", sa.Boolean(), server_default=sa.text("true"), nullable=False),
        sa.Column("paused", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "cron_ticks",
        sa.Column("workflow", sa.Text(), nullable=False),
        sa.Column("schedule", sa.LargeBinary(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["workflow"],
            ["workflows.key"],
        ),
        sa.PrimaryKeyConstraint("workflow", "schedule"),
    )
    op.create_index("ix_cron_ticks_at", "cron_ticks", ["at"])
    op.create_table(
        "workflow_versions",
        sa.Column("workflow", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("definition", sa.LargeBinary(), nullable=False),
        sa.Column("source", sa.LargeBinary(), nullable=True),
        sa.Column("about", sa.LargeBinary(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(
            ["workflow"],
            ["workflows.key"],
        ),
        sa.PrimaryKeyConstraint("workflow", "version"),
    )

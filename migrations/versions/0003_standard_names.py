"""Renames tables, columns, indexes and sequences. No row of those tables is rewritten.

No old name is given a new meaning, so a statement of an older release either fails or does what it did before.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_TABLES = {
    "calls": "effect_outbox",
    "kept_events": "buffered_events",
    "queue": "queue_state",
    "rate_starts": "rate_limit_usage",
    "receipts": "resolved_waits",
    "slots": "concurrency_slots",
    "tags": "execution_tags",
}

# By the new name of their table.
_COLUMNS = {
    "concurrency_slots": {"slot": "concurrency_key"},
    "cron_ticks": {"at": "due_at"},
    "executions": {
        "entries": "history_length",
        "heritage": "inherited_context",
        "origin": "retry_root_id",
        "parent_origin": "parent_retry_root_id",
        "parent_wait": "parent_wait_key",
        "slot": "concurrency_key",
        "slot_limit": "concurrency_limit",
        "strikes": "crash_count",
        "thread": "thread_index",
    },
    "history": {"moved": "updated_runs"},
    "idempotency_keys": {"ended_as": "final_status"},
    "effect_outbox": {"lane": "partition_key", "rate": "rate_key", "rate_per": "rate_period_seconds"},
    "rate_limit_usage": {"rate": "rate_key"},
    "resolved_waits": {"wait": "wait_key"},
    "waits": {"when_due": "timeout_message"},
    "workflow_versions": {"about": "summary"},
}

# Renaming the index of a primary key also renames its constraint.
_INDEXES = {
    **{f"{old}_pkey": f"{new}_pkey" for old, new in _TABLES.items()},
    "calls_leased": "effect_outbox_leased",
    "calls_rated": "effect_outbox_rate_limited",
    "calls_ready": "effect_outbox_ready",
    "calls_to_pause": "effect_outbox_to_pause",
    "calls_to_resume": "effect_outbox_to_resume",
    "executions_by_finish": "executions_by_finished_at",
    "executions_by_origin": "executions_by_retry_root",
    "inbox_in_order": "inbox_ready",
    "ix_cron_ticks_at": "ix_cron_ticks_due_at",
    "ix_kept_events_created_at": "ix_buffered_events_created_at",
}

_SEQUENCES = {
    "calls_position_seq": "effect_outbox_position_seq",
    "kept_events_position_seq": "buffered_events_position_seq",
}


def upgrade() -> None:
    for kind, names in (("TABLE", _TABLES), ("INDEX", _INDEXES), ("SEQUENCE", _SEQUENCES)):
        for old, new in names.items():
            op.execute(f"ALTER {kind} {old} RENAME TO {new}")
    for table, names in _COLUMNS.items():
        for old, new in names.items():
            op.alter_column(table, old, new_column_name=new)
    # A relation that is not recorded under its name counts as new, and could lose an operator's explicit grants.
    for old, new in (_TABLES | _SEQUENCES).items():
        op.execute(
            sa.text("UPDATE checked_relations SET name = :new WHERE name = :old").bindparams(old=old, new=new)
        )

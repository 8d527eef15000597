"""Seeds a database with a month of executions: a few real ones, copied many times in SQL."""

from datetime import UTC, datetime, timedelta

from tests.support.api import assert_status
from tests.support.nodes import chain, node, value

MONTH = timedelta(days=30)
_CHILD_TABLES = ("history", "waits", "stored_values", "execution_tags")


def format_days_ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).strftime("%Y-%m-%dT%H:%M:%SZ")


def seed_database(service, ended_count, paused_count):
    """Requires the standard workloads to be published."""
    api = service.api
    count = value("count", "{{ 10 / input.n }}")
    api.publish(count, key="orders")
    old = api.run_workflow("orders", {"n": 1})["id"]
    api.publish(*chain(count, value("label", "{{ prev }} each")), key="orders")
    api.publish(
        node("sign", "approval", {"title": "Sign", "assignees": ["finance"]}, timeout="90d"), key="signing"
    )
    api.publish(value("done", True), key="rare")
    waiting, signing, cancelled = (
        api.start_execution(key, {"n": 1}) for key in ("resumes", "signing", "resumes")
    )
    for id in (waiting, signing, cancelled):
        api.wait_until_waiting(id)
    assert_status(api.post(f"/executions/{cancelled}/cancel"), 200)
    # The execution to copy, the number of copies, and the fraction of the month where they start and end.
    templates = [
        (api.run_workflow("steps", {"n": 1, "note": "x" * 180})["id"], 0.56 * ended_count, 0, 1),
        (old, 0.1 * ended_count, 0, 0.25),
        (api.run_workflow("orders", {"n": 1}, labels={"shop": "north"})["id"], 0.3 * ended_count, 0.25, 1),
        (api.run_workflow("orders", {"n": 0}, labels={"shop": "south"})["id"], 0.03 * ended_count, 0.25, 1),
        (cancelled, 0.01 * ended_count, 0, 1),
        (api.run_workflow("rare", labels={"shop": "closed"})["id"], 10, 0, 0.1),
        (waiting, 0.9 * paused_count, 0, 1),
        (signing, 0.1 * paused_count, 0, 1),
    ]
    service.query("CREATE UNLOGGED TABLE copies (id uuid, original uuid, at timestamptz)")
    for id, copy_count, begin, end in templates:
        service.query(
            """INSERT INTO copies
               SELECT (lpad(to_hex((extract(epoch FROM at) * 1000)::int8), 12, '0') || '7'
                       || left(md5(random()::text), 19))::uuid, $1, at
               FROM (SELECT now() - $3::interval * (1 - $4::float8 - ($5::float8 - $4) * random()) AS at
                     FROM generate_series(1, $2)) AS times""",
            id, round(copy_count), MONTH, begin, end,
        )  # fmt: skip
    shifted = {
        f"{event}_at": f"at + ({event}_at - created_at)" for event in ("created", "started", "finished")
    }
    _copy_rows(service, "executions", "id", shifted)
    for table in _CHILD_TABLES:
        _copy_rows(service, table, "execution_id", {"opened_at": "at"})
    service.query("DROP TABLE copies")
    # What autovacuum and the checkpointer would have done in the course of that month.
    service.query("VACUUM ANALYZE")
    service.query("CHECKPOINT")


def _copy_rows(service, table, key, overrides):
    columns = service.query(
        "SELECT attname FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 ORDER BY attnum",
        table,
    )
    overrides = overrides | {key: "copies.id"}
    values = ", ".join(overrides.get(name, f'{table}."{name}"') for (name,) in columns)
    service.query(
        f"INSERT INTO {table} SELECT {values} FROM copies JOIN {table} ON {table}.{key} = original ORDER BY at"
    )

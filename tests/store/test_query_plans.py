"""Query plans of the hot-path statements.

A plan is cached, often while the queue tables are empty and every plan has a low estimated cost. It must
remain efficient when the tables are large.
"""

import json
import re

from tests.support.api import assert_status
from tests.support.executions import post_action
from tests.support.nodes import chain, node, value
from tests.support.postgres import query
from tests.support.waiting import wait_until

AUTO_EXPLAIN_SETTINGS = {
    "session_preload_libraries": "auto_explain",
    "auto_explain.log_min_duration": 0,
    "auto_explain.log_format": "json",
    "auto_explain.log_settings": "on",
}
EXECUTION_ID_FILTER = re.compile(r"\b(execution_id|id) =|= \w+\.(execution_id|id)\b")
# Contains only starts within a rate limit window. Only the retention job scans all of it.
SMALL_INDEX = "rate_limit_usage_pkey"
# Plan nodes that consume all their input before they return a row.
BLOCKING_NODE_TYPES = ("Sort", "Aggregate", "Hash", "Bitmap Heap Scan")


def exercise_all_tables(service):
    api, large_text = service.api, "x" * 2000
    http_config = {"url": f"{service.url}/healthz"}
    workflow = api.publish(
        *chain(
            value("large", large_text),
            node("call", "http", http_config),
            node("rated", "http", http_config, rate={"limit": 5, "per": "1s"}),
            node("nap", "delay", {"duration": "1ms"}),
            node("child", "subflow", {"workflow": api.publish(node("nap", "delay", {"duration": "1ms"}))}),
            node("send", "emit", {"name": "go", "key": "{{ execution.id }}"}),
            node("listen", "wait", {"event": {"name": "go", "key": "{{ execution.id }}"}}, timeout="1h"),
            node("paid", "wait"),
            node("sign", "approval", {"title": "Sign", "assignees": ["a", "b"], "mode": "all"}),
            node("work", "task", {"queue": "work"}, timeout="1h"),
            node("stop", "fail", {"message": "{{ nodes.large | length }}"}),
        ),
        concurrency={"limit": 1},
    )
    first = assert_status(
        api.post(f"/workflows/{workflow}/executions", headers={"Idempotency-Key": "a"}), 202
    )["id"]
    second = api.start_execution(workflow)
    url = api.wait_until_waiting(first, "paid")["callback_url"]
    post_action(api, first, "pause", 200)
    assert_status(api.post(url), 202)
    post_action(api, first, "resume", 202)
    for paused in (True, False):
        assert_status(api.patch(f"/workflows/{workflow}", json={"paused": paused}), 200)
    approval = api.wait_until_waiting(first, "sign")["id"]
    for assignee in "ab":
        decision = {"assignee": assignee, "decision": "approve"}
        assert_status(api.post(f"/approvals/{approval}/decisions", json=decision), 202)
    for lease in ("1s", "1m"):  # The first lease expires.
        (task,) = assert_status(
            api.post("/tasks/claim", json={"queue": "work", "lease": lease, "wait": 30}), 200
        )["items"]
    assert_status(api.post(f"/tasks/{task['token']}/heartbeat"), 200)
    assert_status(api.post(f"/tasks/{task['token']}/complete", json={}), 202)
    assert api.wait_until_ended(first)["error"]["node"] == "stop"
    api.list_events(first)
    api.list_node_runs(first)
    retry = post_action(api, first, "retry", 202)["id"]
    api.wait_until_waiting(second, "paid")
    assert assert_status(api.post("/executions/cancel", params={"workflow": workflow}), 200)["count"] == 2
    api.wait_until_ended(retry)
    cron_workflow = api.publish(value("tick", 1), triggers=[{"type": "cron", "expression": "* * * * * *"}])
    wait_until(lambda: api.list_items("/executions", workflow=cron_workflow), "a tick")
    assert_status(api.patch(f"/workflows/{cron_workflow}", json={"enabled": False}), 200)


def parse_hot_path_plans(log):
    """Yield `(statement, plan)` for hot-path statements: only they run with `enable_seqscan` set."""
    for match in re.finditer(r"plan:\n\t", log):
        explained, _ = json.JSONDecoder().raw_decode(log, match.end())
        if "enable_seqscan" in explained.get("Settings", {}) and "pg_catalog" not in explained["Query Text"]:
            yield explained["Query Text"], explained["Plan"]


def find_full_scans(plan_node, first_columns, is_limited=False):
    """Yield the scans under `plan_node` whose cost grows with the table size."""
    if plan_node["Node Type"] == "Seq Scan":
        yield f"all of {plan_node['Relation Name']}"
    elif index := plan_node.get("Index Name"):
        uses_first_column = re.search(rf'\("?{first_columns[index]}"? ', plan_node.get("Index Cond", ""))
        filters_by_id = not index.endswith("_pkey") and EXECUTION_ID_FILTER.search(
            plan_node.get("Filter", "")
        )
        if filters_by_id or not (uses_first_column or is_limited or index == SMALL_INDEX):
            yield f"all of {index}"
    is_limited = plan_node["Node Type"] == "Limit" or (
        is_limited and plan_node["Node Type"] not in BLOCKING_NODE_TYPES
    )
    for child_node in plan_node.get("Plans", ()):
        yield from find_full_scans(
            child_node, first_columns, is_limited and child_node["Parent Relationship"] == "Outer"
        )


def test_plans_cached_on_empty_tables_use_index_lookups(postgres, start_service):
    service = start_service()
    service.stop()
    database = service.query("SELECT current_database()")[0][0]
    service.query("VACUUM ANALYZE")
    first_columns = dict(
        service.query(
            "SELECT indexrelid::regclass::text, trim(pg_get_indexdef(indexrelid, 1, true), '\"') FROM pg_index"
        )
    )
    for name, setting in AUTO_EXPLAIN_SETTINGS.items():
        query(postgres.url, f"ALTER DATABASE {database} SET {name} = '{setting}'")
    log_start = postgres.log.stat().st_size

    exercise_all_tables(service.start(retention="1h"))
    service.stop()

    plans = list(parse_hot_path_plans(postgres.log.read_bytes()[log_start:].decode()))
    assert len({statement for statement, _ in plans}) > 40
    full_scans = {
        (scan, statement) for statement, plan in plans for scan in find_full_scans(plan, first_columns)
    }
    assert not full_scans, "\n\n".join(f"{scan}:\n{statement}" for scan, statement in sorted(full_scans))

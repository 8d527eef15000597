"""Helpers that operate on executions and inspect their rows."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.api import assert_status
from tests.support.nodes import node, value
from tests.support.waiting import wait_until

# Loops until it is stopped, or until it exceeds the node run limit after many seconds.
BUSY_LOOP_NODES = (
    node("spin", "loop", {"while": "{{ true }}"}, next={"body": "work"}),
    value("work", "{{ range(2000) | sum }}"),
)


def run_concurrently(*functions):
    """Call all `functions` concurrently and return their results in order."""
    with ThreadPoolExecutor(min(len(functions), 32)) as pool:
        return list(pool.map(lambda function: function(), functions))


def count_status_codes(responses):
    return Counter(response.status_code for response in responses)


def post_action(api, id, action, status, /, **body):
    """POST an operator `action`, assert that the response has `status`, and return its body."""
    return assert_status(api.post(f"/executions/{id}/{action}", json=body or None), status)


def drain_queue(api):
    """Block until every message that is currently queued has been processed."""
    api.run_workflow(api.publish(value("last", None)))


def wait_until_started(api, id):
    wait_until(lambda: api.get_execution(id)["started_at"], "the execution to start")
    return id


def list_tables_with_live_rows(service, *ids):
    """Return the tables that still have rows for `ids`. Only live executions should have any."""
    return [
        table
        for table in ("inbox", "waits", "stored_values")
        if service.query(f"SELECT FROM {table} WHERE execution_id = ANY($1) LIMIT 1", ids)
    ]

"""The examples in the OpenAPI document, all based on one refund workflow."""

from typing import Final

from switchyard.values.json import Json

_ID: Final = "01a2e30d-d01e-7550-9cbe-1d68811ee090"
_OTHER_ID: Final = "01a2e311-4c2a-7d13-8f60-53b7a90c41de"
_STARTED_AT, _FINISHED_AT = "2027-03-01T09:30:00Z", "2027-03-01T09:41:12Z"
_ORDER: Final = {"order": "A-17", "amount": 140}
_TOKEN: Final = "AaLjDdAedVCcvh1ogR7gkGFzay4wLjA"
_APPROVAL_ID: Final = f"{_ID}.ask.0.0"
_ACCEPTED: Final = {"accepted": True}
_HTML_PAGE: Final = "<!doctype html><title>Refund 140?</title>"

_APPROVAL_CONFIG: Final = {"title": "Refund 140?", "assignees": ["finance"]}
_DEFINITION: Final = {
    "name": "Refund",
    "nodes": [
        {
            "id": "ask",
            "type": "approval",
            "config": _APPROVAL_CONFIG | {"title": "Refund {{ input.amount }}?"},
        }
    ],
    "output": {"refunded": "{{ input.amount }}"},
}
_LISTED_VERSION: Final[Json] = {
    "key": "refund",
    "version": 3,
    "name": "Refund",
    "description": None,
    "warnings": [],
    "actor": "admin",
    "created_at": _STARTED_AT,
}
_LISTED_WORKFLOW: Final = _LISTED_VERSION | {"enabled": True, "paused": False}
_WORKFLOW: Final = _LISTED_WORKFLOW | {"definition": _DEFINITION}


def _build_status_fields(status: str, state: str, status_id: int) -> Json:
    lifecycle = {"state": state, "status_id": status_id}
    return {"status": status, **lifecycle, "threads": [{"name": "main", **lifecycle}]}


_LISTED_EXECUTION: Final[Json] = {
    "id": _ID,
    "workflow": "refund",
    "version": 3,
    **_build_status_fields("in_progress", "paused", 2),
    "held": False,
    "undo_failed": False,
    "error": None,
    "labels": {"shop": "north"},
    "actor": "shop",
    "parent_id": None,
    "retry_of": None,
    "retried_by": None,
    "waiting": [
        {
            "id": _APPROVAL_ID,
            "node": "ask",
            "type": "approval",
            "iteration": [],
            "callback_url": None,
            "deadline": None,
        }
    ],
    "created_at": _STARTED_AT,
    "started_at": _STARTED_AT,
    "finished_at": None,
}
_WAITING: Final = _LISTED_EXECUTION | {"input": _ORDER, "output": None}
_QUEUED: Final = _WAITING | _build_status_fields("queued", "idle", 0) | {"waiting": [], "started_at": None}
_RUNNING: Final = _WAITING | _build_status_fields("in_progress", "running", 1) | {"waiting": []}
_FINISHED: Final = _WAITING | {"waiting": [], "finished_at": _FINISHED_AT}
_COMPLETED: Final = (
    _FINISHED | _build_status_fields("completed", "completed", 3) | {"output": {"refunded": 140}}
)
_CANCELLATION_ERROR: Final = {
    "node": None,
    "status": "cancelled",
    "code": "cancelled",
    "message": "Ordered twice",
}
_CANCELLED: Final = (
    _FINISHED
    | _build_status_fields("cancelled", "cancelled", 5)
    | {"error": _CANCELLATION_ERROR | {"stage": None, "details": None}}
)
_RETRY: Final = _QUEUED | {"id": _OTHER_ID, "retry_of": _ID}
_NODE_RUN: Final[Json] = {
    "seq": 1,
    "node": "ask",
    "type": "approval",
    "thread": "main",
    "iteration": [],
    "status": "waiting",
    "stage": "process",
    "port": "waiting",
    "attempts": 1,
    "input": _APPROVAL_CONFIG,
    "output": None,
    "error": None,
    "started_at": _STARTED_AT,
    "finished_at": None,
}
_APPROVAL: Final[Json] = {
    "id": _APPROVAL_ID,
    "execution_id": _ID,
    "workflow": "refund",
    "node": "ask",
    "iteration": [],
    **_APPROVAL_CONFIG,
    "mode": "first",
    "form": None,
    "details": None,
    "decisions": [],
    "links": {"finance": f"https://flows.example.com/v1/approval-links/{_TOKEN}"},
    "created_at": _STARTED_AT,
    "deadline": None,
}
_TASK: Final = {
    "id": _OTHER_ID,
    "token": _TOKEN,
    "execution_id": _ID,
    "node": "restock",
    "input": _ORDER,
    "attempt": 1,
    "delivery": 1,
}
_GRANTS: Final = {"name": "shop", "scopes": ["trigger"], "workflows": ["refund"]}
_KEY: Final[Json] = {"id": _OTHER_ID, **_GRANTS, "queues": None, "created_at": _STARTED_AT}
_NODE_TYPE: Final = {
    "type": "transform",
    "description": "Computes a value, which is its output.",
    "config_schema": {"type": "object", "properties": {"value": {}}, "required": ["value"]},
    "ports": ["success", "error"],
}
_EVENT_IN_STREAM: Final = {"id": "17", "event": "stage", "data": '{"seq":1,"node":"ask","stage":"initiated"}'}


def _build_page(item: Json) -> Json:
    return {"items": [item], "next_cursor": None}


# By path parameter name.
PARAMETERS: Final[dict[str, Json]] = {"key": "refund", "id": _ID, "version": 3, "token": _TOKEN}

# By operation.
REQUESTS: Final[dict[str, Json]] = {
    "publish_workflow": _DEFINITION,
    "validate_workflow": _DEFINITION,
    "switch_workflow": {"enabled": False},
    "start_execution": {"input": _ORDER, "labels": {"shop": "north"}},
    "receive_webhook": _ORDER,
    "send_callback": {"paid": 140},
    "send_event": {"name": "payment.settled", "key": "A-17", "payload": {"paid": 140}},
    "cancel_execution": {"reason": "Ordered twice"},
    "cancel_executions": {"reason": "The shop has closed", "dry_run": True},
    "resume_execution": {"node": "paid", "output": {"paid": 140}},
    "retry_execution": {"from": "stopped"},
    "retry_executions": {"from": "stopped", "dry_run": True},
    "decide_approval": {"assignee": "finance", "decision": "approve", "comment": "Within budget"},
    "decide_by_link": {"decision": "approve", "comment": "Within budget"},
    "claim_tasks": {"queue": "warehouse", "limit": 5, "lease": "60s", "wait": "20s"},
    "complete_task": {"output": {"shelf": "C4"}},
    "fail_task": {"message": "The scanner is offline", "retryable": True},
    "create_key": _GRANTS,
}

# By operation and status.
RESPONSES: Final[dict[str, dict[int, Json]]] = {
    "publish_workflow": {201: _WORKFLOW, 200: _WORKFLOW},
    "validate_workflow": {
        200: {"warnings": [{"pointer": "/nodes/1", "message": "nothing leads to 'notify'"}]}
    },
    "list_workflows": {200: _build_page(_LISTED_WORKFLOW)},
    "get_workflow": {200: _WORKFLOW},
    "switch_workflow": {200: _WORKFLOW | {"enabled": False}},
    "list_versions": {200: _build_page(_LISTED_VERSION)},
    "get_version": {200: _LISTED_VERSION | {"definition": _DEFINITION}},
    "list_node_types": {200: _build_page(_NODE_TYPE)},
    "start_execution": {202: _QUEUED, 200: _COMPLETED},
    "receive_webhook": {202: {"id": _ID}, 200: {"refunded": 140}},
    "send_callback": {202: _ACCEPTED, 200: {"ignored": True}},
    "send_event": {202: _ACCEPTED, 200: _ACCEPTED},
    "get_execution": {200: _WAITING},
    "list_executions": {200: _build_page(_LISTED_EXECUTION)},
    "list_node_runs": {200: _build_page(_NODE_RUN)},
    "list_actions": {
        200: _build_page({"action": "approve", "actor": "admin", "node": "ask", "at": _FINISHED_AT})
    },
    "stream_events": {200: _EVENT_IN_STREAM},
    "cancel_execution": {200: _CANCELLED, 202: _RUNNING},
    "cancel_executions": {200: {"count": 12, "skipped": {"already_ended": 3}}},
    "pause_execution": {200: _WAITING | {"held": True}},
    "resume_execution": {202: _RUNNING},
    "retry_execution": {202: _RETRY, 200: _RETRY},
    "retry_executions": {200: {"count": 12, "skipped": {"already_retried": 2, "not_resumable": 1}}},
    "get_queue": {200: {"paused": False, "depth": 4}},
    "pause_queue": {200: {"paused": True, "depth": 4}},
    "resume_queue": {200: {"paused": False, "depth": 4}},
    "list_approvals": {200: _build_page(_APPROVAL)},
    "decide_approval": {202: _ACCEPTED},
    "show_approval_page": {200: _HTML_PAGE},
    "decide_by_link": {202: _ACCEPTED, 200: _HTML_PAGE},
    "claim_tasks": {200: _build_page(_TASK)},
    "complete_task": {202: _ACCEPTED, 200: _ACCEPTED},
    "fail_task": {202: _ACCEPTED, 200: _ACCEPTED},
    "renew_task": {200: _ACCEPTED},
    "create_key": {201: _KEY | {"key": "sw_an-example-and-not-a-key"}},
    "list_keys": {200: _build_page(_KEY)},
    "check_health": {200: {"status": "ok"}},
    "check_readiness": {200: {"status": "ok"}},
    "get_metrics": {200: "# TYPE switchyard_queue_depth gauge\nswitchyard_queue_depth 4.0\n"},
}

# The code and detail of each error, by status, for errors that are the same for all operations.
ERRORS: Final = {
    400: ("malformed_body", "not valid JSON in UTF-8: invalid character (byte 1)"),
    401: ("unauthorized", "send an API key, as 'Authorization: Bearer <key>'"),
    403: ("forbidden", "this needs a key with another scope"),
    404: ("not_found", "there is nothing with this name"),
    410: ("wait_gone", "this wait is over: it timed out, was cancelled or was settled another way"),
    413: ("too_large", "the body is over the limit"),
    422: ("invalid_request", "unknown field 'colour'"),
    502: ("not_completed", f"the execution {_ID} ended as failed"),
    503: (
        "unavailable",
        "the database is unavailable; send the request again, with the same Idempotency-Key",
    ),
}
_DISABLED: Final = ("workflow_disabled", "the workflow 'refund' is disabled")
_ALREADY_ENDED: Final = ("already_ended", "the execution has already ended as completed")
_ALREADY_DECIDED: Final = ("already_decided", "'finance' has already decided")
_LEASE_LOST: Final = (
    "lease_lost",
    "this task has been answered, claimed again or abandoned; stop working on it",
)
_COUNT_CHANGED: Final = (
    "count_changed",
    "the count is now 14, above the expected count of 12; nothing was changed",
)
# The code and detail of the 409 response, by operation.
CONFLICTS: Final = {
    "publish_workflow": ("version_conflict", "the workflow 'refund' is now at version 4"),
    "start_execution": _DISABLED,
    "receive_webhook": _DISABLED,
    "send_callback": ("already_answered", "this wait has already been answered, with another body"),
    "cancel_execution": _ALREADY_ENDED,
    "cancel_executions": _COUNT_CHANGED,
    "retry_executions": _COUNT_CHANGED,
    "pause_execution": _ALREADY_ENDED,
    "resume_execution": ("not_waiting", "the execution is not waiting at 'paid'"),
    "retry_execution": ("not_retryable", "the execution is completed, so there is nothing to retry"),
    "decide_approval": _ALREADY_DECIDED,
    "decide_by_link": _ALREADY_DECIDED,
    "show_approval_page": ("not_open", "this approval is not open yet"),
    "complete_task": _LEASE_LOST,
    "fail_task": _LEASE_LOST,
    "renew_task": _LEASE_LOST,
}

"""Requests generated from the OpenAPI document get no 5xx and no undocumented response.

Set EXAMPLES to search for longer, and to try every boundary value as well.
"""

import os
import re
from copy import deepcopy
from itertools import product

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from switchyard.api.app import create_app
from tests.support.api import assert_status
from tests.support.nodes import node
from tests.support.service import ADMIN_KEY, run_service

EXAMPLES = os.environ.get("EXAMPLES")
CONFIG = schemathesis.Config.from_dict({"seed": 1, "phases": {"coverage": {"enabled": bool(EXAMPLES)}}})
# A copy, since schemathesis changes what it is given.
SCHEMA = schemathesis.openapi.from_dict(deepcopy(create_app(None).openapi()), config=CONFIG)
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def fuzzed_service(postgres):
    with run_service(postgres.create_database()) as service:
        yield service
        assert "Traceback" not in service.log


@pytest.fixture(scope="module")
def existing_ids(fuzzed_service):
    """Valid ids for each path segment: a generated id would only ever get a 404."""
    api = fuzzed_service.api
    workflow = api.publish(
        node("all", "parallel", next={"lanes": ["paid", "ask", "do"]}),
        node("paid", "wait"),
        node("ask", "approval", {"title": "Well?", "assignees": ["finance", "legal"], "mode": "all"}),
        node("do", "task", {"queue": "work"}),
        triggers=[{"type": "webhook", "auth": {"scheme": "none"}}],
    )
    callback = api.wait_until_waiting(api.start_execution(workflow), "paid")["callback_url"]
    [approval] = api.list_items("/approvals")
    [task] = assert_status(api.post("/tasks/claim", json={"queue": "work", "lease": "1h"}), 200)["items"]
    live = api.start_execution(workflow)
    api.wait_until_waiting(live)
    failed = api.run_workflow(api.publish(node("no", "fail", {"message": "no"})))["id"]
    key = assert_status(api.post("/keys", json={"name": "spare", "scopes": ["read"]}), 201)["id"]
    # With the scheduler off, no generated definition can make an outbound call.
    fuzzed_service.stop()
    fuzzed_service.start(scheduler="off")
    return {
        "workflows": [workflow],
        "hooks": [workflow],
        "versions": [1],
        "executions": [failed, live],
        "approvals": [approval["id"]],
        "callbacks": [callback.rpartition("/")[2]],
        "approval-links": [approval["links"]["finance"].rpartition("/")[2]],
        "tasks": [task["token"]],
        "keys": [key],
    }


@SCHEMA.parametrize()
@settings(
    max_examples=int(EXAMPLES or 5),
    derandomize=True,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
def test_every_response_matches_openapi(fuzzed_service, existing_ids, case):
    def send():
        case.call_and_validate(
            fuzzed_service.url, headers={"Authorization": f"Bearer {ADMIN_KEY}"}, checks=CHECKS
        )

    for fields in (case.query, case.body):
        if isinstance(fields, dict) and "wait" in fields and "/resume" not in case.path:
            fields["wait"] = 0.01
    send()
    if parameters := re.findall(r"([^/]+)/\{(\w+)\}", case.path):
        for values in product(*(existing_ids[segment] for segment, _ in parameters)):
            case.path_parameters = {name: value for (_, name), value in zip(parameters, values, strict=True)}
            send()
            if case.path.endswith("/events"):  # The stream of the live execution would never end.
                break

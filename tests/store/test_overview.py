"""The overview groups failures by a prefix of each error, and reads a few longer errors in full."""

import asyncio
import json
from datetime import UTC, datetime

from switchyard.store import overview
from switchyard.store.database import Database
from tests.support.nodes import node

LONG_CODE = "x" * 2000


def list_failure_groups(service, workflow):
    async def run():
        async with Database(service.database_url) as database:
            since = datetime.fromtimestamp(0, UTC)
            return await database.run(overview.list_failure_groups, [workflow], since, 10)

    groups, is_sampled = asyncio.run(run())
    return [(json.loads(group.cause), group.failures) for group in groups], is_sampled


def test_cause_past_the_prefix_is_read_in_full_up_to_a_limit(start_service):
    service = start_service()
    workflow = service.api.publish(node("stop", "fail", {"code": "{{ input }}"}))
    expected_groups = [({"node": "stop", "status": "failed", "code": LONG_CODE}, 10)]
    for _ in range(10):
        service.api.run_workflow(workflow, LONG_CODE)

    assert list_failure_groups(service, workflow) == (expected_groups, False)

    service.api.run_workflow(workflow, LONG_CODE)

    assert list_failure_groups(service, workflow) == (expected_groups, True)

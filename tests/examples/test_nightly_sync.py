from datetime import UTC, datetime, timedelta

from tests.examples.integrations import publish_integration
from tests.support.api import assert_status
from tests.support.waiting import wait_until

FETCH = "GET /crm.example/contacts"
STORE = "POST /warehouse.example/contacts/upsert"
PAGES = [
    (200, {"items": [{"id": 1}, {"id": 2}], "next_cursor": "b"}),
    (200, {"items": [{"id": 3}], "next_cursor": "c"}),
    (200, {"items": [{"id": 4}], "next_cursor": None}),
]


def test_cron_tick_copies_all_pages_within_rate_limit(integration_service, remote_services):
    remote_services.set_responses(FETCH, *PAGES)
    remote_services.set_responses(STORE, (200, {}))
    tick_time = datetime.now(UTC) + timedelta(seconds=3)
    # Once a minute, so that a tick comes even if publishing takes longer than that.
    key = publish_integration(
        integration_service, "nightly-sync", remote_services, {"30 2 * * *": f"{tick_time.second} * * * * *"}
    )

    started = wait_until(lambda: integration_service.api.list_items("/executions", workflow=key), "the tick")[
        -1
    ]
    assert_status(integration_service.api.patch(f"/workflows/{key}", json={"enabled": False}), 200)
    ended = integration_service.api.wait_until_ended(started["id"])

    assert (ended["actor"], ended["output"]) == ("cron", {"pages": 3, "contacts": 4})
    assert [request.query.get("cursor") for request in remote_services.get_requests(FETCH)] == [
        None,
        "b",
        "c",
    ]
    assert [contact["id"] for request in remote_services.get_requests(STORE) for contact in request.body] == [
        1,
        2,
        3,
        4,
    ]
    # The rate limit is two per second, so the third request is delayed.
    duration = datetime.fromisoformat(ended["finished_at"]) - datetime.fromisoformat(ended["started_at"])
    assert duration >= timedelta(seconds=1)


def test_retry_resumes_at_failed_page(integration_service, remote_services):
    remote_services.set_responses(FETCH, PAGES[0], (403, {}), *PAGES[1:])
    remote_services.set_responses(STORE, (200, {}))
    failed = integration_service.api.run_workflow(
        publish_integration(integration_service, "nightly-sync", remote_services)
    )

    retry = assert_status(integration_service.api.post(f"/executions/{failed['id']}/retry"), 202)

    assert integration_service.api.wait_until_ended(retry["id"])["output"] == {"pages": 3, "contacts": 4}
    assert [request.query.get("cursor") for request in remote_services.get_requests(FETCH)] == [
        None,
        "b",
        "b",
        "c",
    ]

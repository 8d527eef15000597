import json
import time

import pytest

from tests.examples.integrations import SECRETS, compute_signature, post_unauthenticated, publish_integration
from tests.support.api import assert_status

CAPTURE = "POST /api.stripe.com/v1/payment_intents/pi_1/capture"
REFUND = "POST /api.stripe.com/v1/refunds"
BOOK = "POST /carrier.example/shipments"
RECALL = "DELETE /carrier.example/shipments/parcel-1"


@pytest.fixture
def send_stripe_event(integration_service, remote_services):
    key = publish_integration(integration_service, "paid-order", remote_services)
    remote_services.set_responses(CAPTURE, (200, {"id": "pi_1"}))
    remote_services.set_responses(REFUND, (200, {"id": "re_1"}))
    remote_services.set_responses(BOOK, (201, {"id": "parcel-1"}))
    remote_services.set_responses(RECALL, (200, {}))

    def send(type="payment_intent.amount_capturable_updated", secret="STRIPE_WEBHOOK"):
        payment = {"id": "pi_1", "metadata": {"order": "A-7"}, "shipping": {"name": "Reception"}}
        body, now = json.dumps({"id": "evt_1", "type": type, "data": {"object": payment}}), int(time.time())
        signature = f"t={now},v1={compute_signature(secret, f'{now}.{body}')}"
        headers = {"Stripe-Signature": signature, "Content-Type": "application/json"}
        return post_unauthenticated(
            f"{integration_service.url}/v1/hooks/{key}", content=body, headers=headers
        )

    return send


def list_requested_routes(remote_services):
    return [request.route for request in remote_services.requests]


def send_delivery_status(remote_services, status):
    return post_unauthenticated(remote_services.get_requests(BOOK)[0].body["notify"], json={"status": status})


def test_duplicate_event_is_charged_and_shipped_once(integration_service, remote_services, send_stripe_event):
    id = assert_status(send_stripe_event(), 202)["id"]
    assert assert_status(send_stripe_event(), 200) == {"id": id}

    integration_service.api.wait_until_waiting(id, "delivery")
    assert assert_status(send_delivery_status(remote_services, "in_transit"), 200) == {"ignored": True}
    assert_status(send_delivery_status(remote_services, "delivered"), 202)

    assert integration_service.api.wait_until_ended(id)["output"] == {
        "payment": "pi_1",
        "shipment": "parcel-1",
    }
    assert list_requested_routes(remote_services) == [CAPTURE, BOOK]
    assert (
        remote_services.get_requests(CAPTURE)[0].headers["Authorization"] == f"Bearer {SECRETS['STRIPE_KEY']}"
    )


def test_a_lost_parcel_is_recalled_and_then_refunded(integration_service, remote_services, send_stripe_event):
    id = assert_status(send_stripe_event(), 202)["id"]
    integration_service.api.wait_until_waiting(id, "delivery")

    assert_status(send_delivery_status(remote_services, "lost"), 202)

    assert integration_service.api.wait_until_ended(id)["error"]["message"] == "The parcel was lost."
    assert list_requested_routes(remote_services) == [CAPTURE, BOOK, RECALL, REFUND]
    assert remote_services.get_requests(REFUND)[0].body == {"payment_intent": "pi_1"}


def test_refund_retries_reuse_idempotency_key(integration_service, remote_services, send_stripe_event):
    remote_services.set_responses(BOOK, (422, {"error": "no such address"}))
    remote_services.set_responses(REFUND, (503, {}), (200, {"id": "re_1"}))

    ended = integration_service.api.wait_until_ended(assert_status(send_stripe_event(), 202)["id"])

    assert (ended["status"], ended["error"]["node"]) == ("failed", "book")
    assert list_requested_routes(remote_services) == [CAPTURE, BOOK, REFUND, REFUND]
    assert len({request.headers["Idempotency-Key"] for request in remote_services.get_requests(REFUND)}) == 1


def test_other_events_and_wrong_signatures_start_nothing(send_stripe_event):
    assert assert_status(send_stripe_event(type="customer.created"), 200) == {"ignored": True}
    assert assert_status(send_stripe_event(secret="CRM_KEY"), 401)["code"] == "bad_signature"

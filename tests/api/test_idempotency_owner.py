"""A repeated Idempotency-Key returns the original execution only to a principal that may read it."""

import pytest

from tests.support.api import assert_status
from tests.support.api_keys import create_client_with_key
from tests.support.nodes import value
from tests.support.service import run_service
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def service(postgres):
    with run_service(postgres.create_database(), retention="1h") as own_service:
        yield own_service


@pytest.mark.parametrize("is_pruned", [False, True], ids=["retained", "pruned"])
@pytest.mark.parametrize("owner_kind", ["scoped", "admin"])
def test_key_of_other_principal_conflicts_without_read_access(service, owner_kind, is_pruned):
    api = service.api
    path = f"/workflows/{api.publish(value('echo', '{{ input }}'))}/executions?wait=30"
    owner = api if owner_kind == "admin" else create_client_with_key(service, "trigger")
    reader, other = (
        create_client_with_key(service, "trigger", "read"),
        create_client_with_key(service, "trigger"),
    )

    def send_trigger(client, input="private"):
        return client.post(path, json={"input": input}, headers={"Idempotency-Key": "order-1"})

    id = assert_status(send_trigger(owner), 200)["id"]
    if is_pruned:
        service.query("UPDATE executions SET finished_at = now() - interval '2 hours' WHERE id = $1", id)
        wait_until(lambda: api.get(f"/executions/{id}").status_code == 404, "pruning")

    for client in (owner, reader, api):
        assert assert_status(send_trigger(client), 200)["id"] == id
        assert assert_status(send_trigger(client, "different"), 422)["code"] == "idempotency_mismatch"
    for input in ("private", "different"):
        response = send_trigger(other, input)
        assert assert_status(response, 409)["code"] == "idempotency_conflict"
        assert id not in response.text

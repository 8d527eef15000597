"""An httpx client for `/v1`, with helpers for the common requests."""

import json
import uuid
from typing import NamedTuple

import httpx

from tests.support.waiting import TIMEOUT_SECONDS, wait_until

# Shared, since loading the CA certificates takes 50 ms for each client.
SSL_CONTEXT = httpx.create_ssl_context()


def generate_name(prefix="flow"):
    """Return a name that no other test on the shared service uses."""
    return f"{prefix}-{uuid.uuid4().hex[:12]}"


def assert_status(response, *statuses):
    """Assert that `response` has one of `statuses`, and return its JSON."""
    assert response.status_code in statuses, f"{response.status_code}: {response.text[:2000]}"
    return response.json()


class Event(NamedTuple):
    id: str
    kind: str
    data: dict


def read_events(response):
    """Yield the server-sent events of `response` as they arrive."""
    fields = {}
    for line in response.iter_lines():
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        elif "data" in fields:
            yield Event(fields["id"], fields["event"], json.loads(fields.pop("data")))


class ApiClient(httpx.Client):
    """Paths are relative to `/v1`. An absolute URL, such as a callback's, is taken as it is."""

    def __init__(self, url, key):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(
            base_url=f"{url}/v1",
            headers=headers,
            timeout=TIMEOUT_SECONDS + 10,
            trust_env=False,
            verify=SSL_CONTEXT,
        )

    def publish(self, *nodes, key=None, **fields):
        """Publish these nodes and other top-level fields, under a new key unless one is given."""
        key = key or generate_name()
        assert_status(self.put(f"/workflows/{key}", json={"nodes": nodes, **fields}), 200, 201)
        return key

    def start_execution(self, workflow, input=None, **fields):
        """Return the id of the new execution."""
        body = fields if input is None else {"input": input, **fields}
        return assert_status(self.post(f"/workflows/{workflow}/executions", json=body), 202)["id"]

    def run_workflow(self, workflow, input=None, **fields):
        """Start an execution, and return it once it has ended."""
        return self.wait_until_ended(self.start_execution(workflow, input, **fields))

    def get_execution(self, id):
        return assert_status(self.get(f"/executions/{id}"), 200)

    def wait_until_ended(self, id):
        execution = assert_status(self.get(f"/executions/{id}", params={"wait": TIMEOUT_SECONDS}), 200)
        assert execution["finished_at"], f"the execution has not ended: {execution}"
        return execution

    def wait_until_waiting(self, id, node=None):
        """Return the execution's first open wait, or that of `node`, once there is one."""

        def find_wait():
            execution = self.get_execution(id)
            assert not execution["finished_at"], f"the execution has ended: {execution}"
            return next((wait for wait in execution["waiting"] if node in (None, wait["node"])), None)

        return wait_until(find_wait, f"a wait at {node or 'any node'}")

    def list_items(self, path, **params):
        """Return the items of all pages."""
        items = []
        while True:
            page = assert_status(self.get(path, params=params), 200)
            items += page["items"]
            if page["next_cursor"] is None:
                return items
            params["cursor"] = page["next_cursor"]

    def list_node_runs(self, id, **params):
        return self.list_items(f"/executions/{id}/nodes", **{"limit": 1000} | params)

    def list_events(self, id, after=None):
        """Read the execution's event stream to its end."""
        headers = {} if after is None else {"Last-Event-ID": after}
        return list(read_events(self.get(f"/executions/{id}/events", headers=headers).raise_for_status()))

"""The load generator: concurrent HTTP clients that use little CPU."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
import msgspec

from tests.support.service import ADMIN_KEY

CLIENT_COUNT = 32
_POLL_SECONDS = 0.02


class Driver:
    def __init__(self, session, url):
        self.session, self.url = session, url

    async def send_request(self, method, path, body=None):
        """Return the JSON of a 2xx response. `path` is relative to `/v1`, unless it is an absolute URL."""
        url = path if "://" in path else f"{self.url}/v1{path}"
        data = None if body is None else msgspec.json.encode(body)
        async with self.session.request(method, url, data=data) as response:
            content = await response.read()
            assert response.ok, f"{method} {path}: {response.status} {content[:500]}"
            return msgspec.json.decode(content)

    async def start_execution(self, workflow, input):
        return (await self.send_request("POST", f"/workflows/{workflow}/executions", {"input": input}))["id"]

    async def run_workflow(self, workflow, input):
        """Return the output of a new execution, from one long-polling request."""
        execution = await self.send_request(
            "POST", f"/workflows/{workflow}/executions?wait=60", {"input": input}
        )
        assert execution["status"] == "completed", execution
        return execution["output"]

    async def get_execution(self, id):
        return await self.send_request("GET", f"/executions/{id}")

    async def wait_until_empty(self, *filters):
        """Wait until no execution matches each of `filters`, in order."""
        for filter in filters:
            while (await self.send_request("GET", f"/executions?limit=1&{filter}"))["items"]:
                await asyncio.sleep(_POLL_SECONDS)


@asynccontextmanager
async def open_driver(url):
    headers = {"Authorization": f"Bearer {ADMIN_KEY}", "Content-Type": "application/json"}
    async with aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0)) as session:
        yield Driver(session, url)


async def map_concurrently(function, items, client_count=CLIENT_COUNT):
    """Return the results of `function` for `items`, in order, with `client_count` calls in flight."""
    results, pending = {}, enumerate(items)

    async def run_client():
        for index, item in pending:
            results[index] = await function(item)

    await asyncio.gather(*(run_client() for _ in range(client_count)))
    return [results[index] for index in range(len(results))]

"""A client that follows the docs: it retries a request that got a 503 or no response."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import aiohttp

from tests.faults.cluster import PUBLIC_URL
from tests.support.service import ADMIN_KEY

# A frozen replica still receives the request, and handles it when it resumes, long after the retry.
_TIMEOUT = aiohttp.ClientTimeout(total=3)


class Response(NamedTuple):
    status: int
    body: Any
    # An earlier attempt got no response, and may have taken effect.
    was_retried: bool


class UnexpectedResponseError(Exception):
    pass


@asynccontextmanager
async def open_client(replicas, random):
    async with aiohttp.ClientSession(
        headers={"Authorization": f"Bearer {ADMIN_KEY}"},
        timeout=_TIMEOUT,
        connector=aiohttp.TCPConnector(limit=0),
    ) as session:
        yield Client(session, [replica.url for replica in replicas], random)


class Client:
    def __init__(self, session, urls, random):
        self._session, self._urls, self._random = session, urls, random
        self.retried_request_count = 0

    async def get(self, path, **params):
        return (await self.send("GET", path, (200,), params=params)).body

    async def list_items(self, path):
        page = await self.get(path, limit=1000)
        items = page["items"]
        while page["next_cursor"]:
            page = await self.get(path, limit=1000, cursor=page["next_cursor"])
            items += page["items"]
        return items

    async def post(self, path, body, *statuses, key=None):
        headers = {"Idempotency-Key": key} if key else {}
        return await self.send("POST", path, statuses, json=body, headers=headers)

    async def send(self, method, path, statuses, **options):
        """Alternate between the replicas until one responds. `path` is under `/v1`, or is a signed URL."""
        path = path.removeprefix(f"{PUBLIC_URL}/v1")
        first_index, attempt = self._random.randrange(len(self._urls)), 0
        while True:
            url = self._urls[(first_index + attempt) % len(self._urls)]
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self._session.request(method, f"{url}/v1{path}", **options) as response:
                    status, body = response.status, await response.text()
                if status in statuses:
                    return Response(status, json.loads(body), was_retried=attempt > 0)
                if status != 503:
                    raise UnexpectedResponseError(f"{method} {path}: {status} {body[:300]}")
            self.retried_request_count += attempt == 0
            attempt += 1
            await asyncio.sleep(min(0.05 * attempt**2, 1))

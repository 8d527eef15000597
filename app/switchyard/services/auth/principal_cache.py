"""Caches the principals of API keys, so that most requests are authenticated without a query."""

import time
from collections.abc import Awaitable, Callable
from typing import Final
from uuid import UUID

from switchyard.services.auth.authorization import Principal

# Also the maximum time for which another replica accepts a revoked key.
_TTL_SECONDS: Final = 2


class PrincipalCache:
    def __init__(self) -> None:
        # (principal, expiry time), by API key hash or id.
        self._entries: dict[bytes | UUID, tuple[Principal, float]] = {}

    async def get_or_load(
        self, hash_or_id: bytes | UUID, load: Callable[[], Awaitable[Principal]]
    ) -> Principal:
        # Bind the entries before loading: a concurrent `clear` replaces them, which discards a stale result.
        entries, now = self._entries, time.monotonic()
        if (cached := entries.get(hash_or_id)) and now < cached[1]:
            return cached[0]
        principal = await load()
        entries[hash_or_id] = principal, now + _TTL_SECONDS
        return principal

    def clear(self) -> None:
        self._entries = {}

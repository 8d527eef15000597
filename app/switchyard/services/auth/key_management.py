"""Creates, revokes and authenticates API keys."""

import hashlib
import hmac
import secrets
from datetime import datetime
from typing import Annotated
from uuid import UUID

import msgspec
import structlog
from msgspec import UNSET, Meta, Struct, UnsetType
from uuid_utils.compat import uuid7

from switchyard.services import paging
from switchyard.services.auth.authorization import ADMIN, Principal, Scope, expand_scopes
from switchyard.services.context import AppContext
from switchyard.services.schemas import Page
from switchyard.store import keys
from switchyard.store.tables import ApiKey
from switchyard.values.errors import NotFoundError, UnauthorizedError
from switchyard.values.json import encode

log = structlog.get_logger()


class Grants(Struct):
    scopes: list[Scope]
    workflows: Annotated[list[str] | None, Meta(description="The workflows it can access. Null for all.")] = (
        None
    )
    queues: Annotated[list[str] | None, Meta(description="The task queues it can access. Null for all.")] = (
        None
    )


class Key(Grants, kw_only=True):
    id: UUID
    name: str
    key: Annotated[str | UnsetType, Meta(description="Returned only when the key is created.")] = UNSET
    created_at: datetime


def generate_key() -> str:
    return f"sw_{secrets.token_urlsafe(32)}"


async def authenticate_key(context: AppContext, key: str) -> Principal:
    if hmac.compare_digest(key.encode(), context.admin_key.encode()):
        return ADMIN
    return await _load_principal(context, _hash_key(key))


async def get_principal_by_key_id(context: AppContext, key_id: UUID) -> Principal:
    """Return the principal of `key_id`. Raises UnauthorizedError if the key has been revoked."""
    return await _load_principal(context, key_id)


async def require_active_key(context: AppContext, principal: Principal) -> None:
    """Raise UnauthorizedError if the key of `principal` was revoked during a long-lived request."""
    if key_id := principal.key_id:
        await _load_principal(context, key_id)


async def create_key(context: AppContext, principal: Principal, name: str, grants: Grants) -> Key:
    principal.require_scope("admin")
    principal.require_unrestricted_access()
    key = generate_key()
    row = ApiKey(id=uuid7(), name=name, hash=_hash_key(key), grants=encode(grants))
    async with context.database.open_session() as session:
        session.add(row)
    log.info("API key created", key_id=str(row.id), name=name, actor=principal.name)
    return _to_response(row, key)


async def list_keys(context: AppContext, principal: Principal, cursor: str | None, limit: int) -> Page[Key]:
    principal.require_scope("admin")
    principal.require_unrestricted_access()
    async with context.database.open_session() as session:
        rows = await keys.list_keys(session, paging.parse_cursor(cursor, UUID), limit + 1)
    return paging.build_page(rows, limit, lambda row: row.id, _to_response)


async def revoke_key(context: AppContext, principal: Principal, id: UUID) -> None:
    principal.require_scope("admin")
    principal.require_unrestricted_access()
    async with context.database.open_session() as session:
        if (row := await session.get(ApiKey, id)) is None:
            raise NotFoundError(f"there is no key {id}")
        await session.delete(row)
    context.principal_cache.clear()
    log.info("API key revoked", key_id=str(id), name=row.name, actor=principal.name)


async def _load_principal(context: AppContext, hash_or_id: bytes | UUID) -> Principal:
    return await context.principal_cache.get_or_load(
        hash_or_id, lambda: _query_principal(context, hash_or_id)
    )


async def _query_principal(context: AppContext, hash_or_id: bytes | UUID) -> Principal:
    row = await context.database.run_grouped(keys.find_keys, hash_or_id)
    if row is None:
        raise UnauthorizedError("this key is not known, or has been revoked")
    id, name, encoded_grants = row
    grants = msgspec.json.decode(encoded_grants, type=Grants)
    workflows, queues = (
        None if names is None else frozenset(names) for names in (grants.workflows, grants.queues)
    )
    return Principal("api_key", id, name, expand_scopes(grants.scopes), workflows, queues)


def _hash_key(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def _to_response(row: ApiKey, key: str | UnsetType = UNSET) -> Key:
    grants = msgspec.json.decode(row.grants, type=Grants)
    return Key(
        grants.scopes,
        grants.workflows,
        grants.queues,
        id=row.id,
        name=row.name,
        key=key,
        created_at=row.created_at,
    )

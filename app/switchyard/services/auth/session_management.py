"""Console sessions. A session token is random: it refers to an API key, and does not contain it."""

import hmac
import secrets
from datetime import timedelta
from typing import Final, Literal

from switchyard.services.auth import key_management
from switchyard.services.auth.authorization import ADMIN, Principal
from switchyard.services.context import AppContext
from switchyard.store import sessions
from switchyard.values.errors import UnauthorizedError

TokenPurpose = Literal["session", "link"]

# A link token only needs to stay valid until it is copied from the terminal.
TOKEN_LIFETIMES: Final[dict[TokenPurpose, timedelta]] = {
    "session": timedelta(hours=12),
    "link": timedelta(minutes=15),
}


async def sign_in_with_key(context: AppContext, key: str) -> str:
    return await _issue_token(context, "session", await key_management.authenticate_key(context, key))


async def create_link_token(context: AppContext, principal: Principal) -> str:
    """Create a single-use token that signs in as the admin."""
    principal.require_kind("system")
    return await _issue_token(context, "link", ADMIN)


async def sign_in_with_link(context: AppContext, token: str) -> str:
    if not await context.database.run(sessions.consume_session, _hash_token(context, "link", token)):
        raise UnauthorizedError("this link has been used or has expired; sign in with a key instead")
    return await _issue_token(context, "session", ADMIN)


async def authenticate_session(context: AppContext, token: str) -> Principal:
    """Return the principal of `token`. Checked on every request, so revoking a key ends its sessions."""
    session_owner = await context.database.run(
        sessions.get_session_owner, _hash_token(context, "session", token)
    )
    if session_owner is None:
        raise UnauthorizedError("sign in to continue")
    return (
        ADMIN
        if session_owner.key_id is None
        else await key_management.get_principal_by_key_id(context, session_owner.key_id)
    )


async def sign_out(context: AppContext, token: str) -> None:
    await context.database.run(sessions.consume_session, _hash_token(context, "session", token))


async def _issue_token(context: AppContext, purpose: TokenPurpose, principal: Principal) -> str:
    # A session row stores an API key's id, or NULL for the admin key, so no other kind may have one.
    principal.require_kind("api_key", "admin_key")
    token = secrets.token_urlsafe(32)
    await context.database.run(
        sessions.create_session,
        _hash_token(context, purpose, token),
        principal.key_id,
        TOKEN_LIFETIMES[purpose],
    )
    return token


def _hash_token(context: AppContext, purpose: TokenPurpose, token: str) -> bytes:
    # Keyed with the admin key, so that rotating it invalidates every session and link.
    return hmac.digest(context.admin_key.encode(), f"{purpose}:{token}".encode(), "sha256")

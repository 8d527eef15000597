"""Authenticates the holder of a callback URL or an approval link by the signature of its token."""

from switchyard.engine.wait_tokens import TokenKind, create_invalid_link_error, parse_token
from switchyard.services.auth.authorization import LinkPrincipal, create_link_principal
from switchyard.services.context import AppContext
from switchyard.store import waits


async def authenticate_link(context: AppContext, kind: TokenKind, token: str) -> LinkPrincipal:
    if parsed_token := parse_token(kind, token):
        execution_id, link = parsed_token
        signer = await context.database.run_grouped(waits.find_signing_executions, execution_id)
        if signer and link.is_valid_token(token, signer.secret):
            return create_link_principal(signer, link)
    raise create_invalid_link_error()

"""Wait identities, and the signed tokens and URLs that refer to them."""

import base64
import hashlib
import hmac
from typing import Final, Literal, NamedTuple
from uuid import UUID

from switchyard.engine.environment import RandomSource
from switchyard.values.errors import NotFoundError

TokenKind = Literal["callback", "approval"]

# The prefix makes a token detectable in any text, so that it can be masked.
TOKEN_PREFIXES: Final[dict[TokenKind, str]] = {"callback": "swcb_", "approval": "swap_"}
_URL_PATHS: Final[dict[TokenKind, str]] = {"callback": "/v1/callbacks/", "approval": "/v1/approval-links/"}
_ID_BYTES: Final = 16
_SECRET_BYTES: Final = 16
_SIGNATURE_BYTES: Final = 16


class WaitIdentity(NamedTuple):
    """Identifies one run of a `wait` or `approval` node. It can be computed before the wait opens."""

    node: str
    # The branch of the enclosing iteration, or the root.
    scope_branch_id: int
    run_index: int

    @property
    def key(self) -> str:
        return f"{self.node}.{self.scope_branch_id}.{self.run_index}"

    @classmethod
    def parse(cls, key: str) -> "WaitIdentity":
        node, scope_branch_id, run_index = key.split(".")
        return cls(node, int(scope_branch_id), int(run_index))


def parse_identity(key: str) -> WaitIdentity | None:
    """Return None unless `key` is that of a `wait` or an `approval`."""
    try:
        return WaitIdentity.parse(key)
    except ValueError:
        return None


def get_node_id(key: str) -> str:
    """Return the node id with which every wait key starts."""
    return key.partition(".")[0]


def generate_signing_secret(execution_id: UUID, random: RandomSource) -> bytes:
    """Return a secret for signing tokens. It starts with `execution_id`, so a retry's tokens keep that id."""
    return execution_id.bytes + random.generate_secret(_SECRET_BYTES)


def get_token_execution_id(secret: bytes) -> UUID:
    """Return the execution id in the links that `secret` signs."""
    return UUID(bytes=secret[:_ID_BYTES])


class WaitLink(NamedTuple):
    kind: TokenKind
    wait_key: str
    assignee: str = ""

    def create_token(self, secret: bytes) -> str:
        claim = f"{self.wait_key} {self.assignee}".encode()
        signature = hashlib.blake2b(
            claim, key=secret, person=self.kind.encode(), digest_size=_SIGNATURE_BYTES
        )
        signed = base64.urlsafe_b64encode(secret[:_ID_BYTES] + claim + signature.digest())
        return TOKEN_PREFIXES[self.kind] + signed.rstrip(b"=").decode()

    def is_valid_token(self, token: str, secret: bytes) -> bool:
        return hmac.compare_digest(self.create_token(secret).encode(), token.encode())

    def create_url(self, base_url: str, secret: bytes) -> str:
        return base_url + _URL_PATHS[self.kind] + self.create_token(secret)


def parse_token(kind: TokenKind, token: str) -> tuple[UUID, WaitLink] | None:
    """Return the unverified claims of `token`. To verify it, sign them with the execution's secret."""
    try:
        signed = base64.urlsafe_b64decode(token.removeprefix(TOKEN_PREFIXES[kind]) + "==")
        wait_key, _, assignee = signed[_ID_BYTES:-_SIGNATURE_BYTES].decode().partition(" ")
        return UUID(bytes=signed[:_ID_BYTES]), WaitLink(kind, wait_key, assignee)
    except ValueError:
        return None


def create_invalid_link_error() -> NotFoundError:
    return NotFoundError("this link is not valid")

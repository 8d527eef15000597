"""The authorization policy: the kinds of principal, their scopes and their resource restrictions."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final, Literal, get_args
from uuid import UUID

from switchyard.engine.wait_tokens import TOKEN_PREFIXES, WaitLink
from switchyard.store.waits import SigningExecution
from switchyard.values.errors import (
    ForbiddenError,
    create_execution_not_found_error,
    create_workflow_not_found_error,
)

Scope = Literal["admin", "operate", "read", "trigger", "approve", "work"]
PrincipalKind = Literal[
    "admin_key", "api_key", "approval_link", "callback_link", "webhook", "system", "anonymous"
]

# With `trigger` alone, an API key can read only the executions that it started.
EXECUTION_READ_SCOPES: Final[tuple[Scope, ...]] = ("read", "trigger")
_IMPLIED_SCOPES: Final[dict[Scope, tuple[Scope, ...]]] = {"admin": get_args(Scope), "operate": ("read",)}
# These are bearer tokens, so each is shown only to principals whose scope permits the same operation.
_TOKEN_PATTERNS: Final[dict[Scope, re.Pattern[bytes]]] = {
    "operate": re.compile(TOKEN_PREFIXES["callback"].encode() + rb"[\w-]{40,}"),
    "approve": re.compile(TOKEN_PREFIXES["approval"].encode() + rb"[\w-]{40,}"),
}


def expand_scopes(scopes: Iterable[Scope]) -> frozenset[Scope]:
    return frozenset(
        implied_scope for scope in scopes for implied_scope in (scope, *_IMPLIED_SCOPES.get(scope, ()))
    )


@dataclass(frozen=True, slots=True)
class Principal:
    """The authenticated caller of a use case."""

    kind: PrincipalKind
    # Identifies it among principals of its kind: an API key's id, a link's execution id or a workflow key.
    id: UUID | str
    # Recorded as the actor of its actions.
    name: str
    scopes: frozenset[Scope] = frozenset()
    # None means unrestricted.
    workflows: frozenset[str] | None = None
    queues: frozenset[str] | None = None

    @property
    def key_id(self) -> UUID | None:
        """The API key id to record as the owner of created resources. None for other kinds."""
        return self.id if self.kind == "api_key" and isinstance(self.id, UUID) else None

    def require_kind(self, *any_of: PrincipalKind) -> None:
        if self.kind not in any_of:
            raise ForbiddenError(
                f"this operation requires a principal of kind '{any_of[0]}', not '{self.kind}'"
            )

    def require_scope(self, *any_of: Scope) -> None:
        if self.scopes.isdisjoint(any_of):
            raise ForbiddenError(f"this operation requires an API key with the scope '{any_of[0]}'")

    def can_access_workflow(self, workflow: str) -> bool:
        return self.workflows is None or workflow in self.workflows

    def require_workflow_access(self, workflow: str) -> None:
        if not self.can_access_workflow(workflow):
            raise create_workflow_not_found_error(workflow)

    def can_access_queue(self, queue: str) -> bool:
        return self.queues is None or queue in self.queues

    def require_unrestricted_access(self) -> None:
        if self.workflows is not None or self.queues is not None:
            raise ForbiddenError("this operation requires an API key with no workflow or queue restriction")

    def get_owner_filter(self) -> UUID | None:
        """Return the API key whose executions it can list, or None if it can list those of any owner."""
        if "read" in self.scopes:
            return None
        self.require_kind("api_key")
        return self.key_id

    def can_read_execution(self, workflow: str, key_id: UUID | None) -> bool:
        is_owner = self.kind == "api_key" and self.id == key_id
        return self.can_access_workflow(workflow) and ("read" in self.scopes or is_owner)

    def can_repeat_trigger(self, workflow: str, key_id: UUID | None) -> bool:
        """Return whether it may get the response to a trigger that `key_id` sent with the same idempotency key."""
        # A webhook's idempotency keys are in a namespace of their own.
        return self.kind == "webhook" or self.can_read_execution(workflow, key_id)

    def require_execution_access(self, id: UUID, workflow: str, key_id: UUID | None) -> None:
        if not self.can_read_execution(workflow, key_id):
            raise create_execution_not_found_error(id)

    def mask_tokens(self, response_body: bytes) -> bytes:
        for scope, pattern in _TOKEN_PATTERNS.items():
            if scope not in self.scopes:
                response_body = pattern.sub(b"***", response_body)
        return response_body


@dataclass(frozen=True, slots=True, kw_only=True)
class LinkPrincipal(Principal):
    """The holder of a callback URL or an approval link. It has no scopes, and can resolve only that wait."""

    execution: SigningExecution
    link: WaitLink


def create_link_principal(execution: SigningExecution, link: WaitLink) -> LinkPrincipal:
    if link.kind == "approval":
        return LinkPrincipal(
            "approval_link", execution.id, f"link:{link.assignee}", execution=execution, link=link
        )
    return LinkPrincipal("callback_link", execution.id, "callback", execution=execution, link=link)


def create_webhook_principal(workflow: str) -> Principal:
    return Principal("webhook", workflow, "webhook", workflows=frozenset([workflow]))


ADMIN: Final = Principal("admin_key", "admin", "admin", expand_scopes(["admin"]))
# The server itself, such as when it publishes a directory. Its actions are recorded as the admin's.
SYSTEM: Final = Principal("system", "system", "admin", expand_scopes(["admin"]))
ANONYMOUS: Final = Principal("anonymous", "", "")

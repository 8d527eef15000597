"""The interface through which an expression reads its environment."""

from enum import Enum
from typing import Final, Protocol

from switchyard.values.json import Json


class _Missing(Enum):
    MISSING = "missing"


MISSING: Final = _Missing.MISSING

# Each member of these is stored separately, and loaded only if an expression references it.
NAMESPACES: Final = frozenset({"nodes", "vars", "loop", "loops", "secrets"})


class Scope(Protocol):
    """Exceptions from these methods propagate unchanged to the caller of `Template.evaluate`."""

    def read_name(self, name: str) -> Json:
        """Return the value of the top-level `name`, or MISSING."""

    def read_member(self, name: str, key: str) -> Json:
        """Return the member `key` of the namespace `name`, or MISSING."""

    def call_function(self, function: str, arguments: list[Json]) -> Json:
        """Call `now`, `uuid`, `callback_url` or `approval_url`. All `arguments` are strings."""

"""The protocol that an effect node type implements. CONTRIBUTING.md has a complete example."""

from abc import abstractmethod
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias, TypeVar

from switchyard.effects.stub import StubFunction, StubT
from switchyard.nodes.base import NodeType
from switchyard.nodes.deferred_config import DeferredConfig
from switchyard.values.json import Json, create_decoder
from switchyard.values.limits import Limits
from switchyard.values.secrecy import Secrecy

if TYPE_CHECKING:
    from msgspec import Raw

    from switchyard.effects.secrets.resolver import SecretResolver
    from switchyard.settings import Settings

ClientT = TypeVar("ClientT")

_decode_deferred_config = create_decoder(DeferredConfig)


class AttemptContext(NamedTuple):
    """The input of one attempt."""

    # The JSON of the `EffectRequest.request` that the node type returned.
    request: "Raw"
    # The same for every attempt of a node run.
    idempotency_key: str
    timeout: float
    trace_headers: Mapping[str, str]
    secrets: "SecretResolver"

    def decode_deferred_config(self) -> DeferredConfig:
        """Return the request of an outbound node type, for `secrets.resolve_config`."""
        return _decode_deferred_config(self.request)


class EffectHandler(Protocol[ClientT, StubT]):
    """Performs the attempts of one node type. It is stateless: its state is the client from `lifespan`.

    Every command that compiles a definition imports every handler, so a handler imports its I/O library
    only inside the methods that use it.
    """

    # `node_type.run` returns an `EffectRequest`, whose `target` is the concurrency key.
    node_type: NodeType
    stub_model: type[StubT]

    @property
    def kind(self) -> str:
        """The `EffectRequest.kind` that this handler executes. Outbox rows store it."""
        return self.node_type.name

    def get_concurrency_limits(self, settings: "Settings") -> Mapping[str, int]:
        """Return the limits per replica, by concurrency key. Any other key has `max_calls_per_host`."""
        return {}

    @abstractmethod
    def lifespan(self, settings: "Settings") -> AbstractAsyncContextManager[ClientT]:
        """Open the client that all attempts share, and close it when the server stops."""

    @abstractmethod
    async def execute(self, client: ClientT, attempt: AttemptContext) -> Json:
        """Return the node's output, or raise AttemptError. May be cancelled at any `await`."""

    def get_secrecy(self, output: Json) -> Secrecy:
        """Return the sensitive parts of `output`, excluding echoed secrets."""
        return 0

    def get_failure_secrecy(self) -> Secrecy:
        """Return the sensitive parts of `AttemptError.details`, excluding echoed secrets."""
        return 0

    @abstractmethod
    def create_stub(self, limits: Limits, exit_stack: ExitStack) -> StubFunction[StubT]:
        """Return the stub of `execute` for `switchyard test`. `exit_stack` closes after the last case."""


AnyEffectHandler: TypeAlias = EffectHandler[Any, Any]

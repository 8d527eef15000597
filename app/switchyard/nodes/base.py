"""The components of a node type: a config model, ports and a handler function."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated, Any, ClassVar, Final, Protocol, TypeAlias, TypedDict, TypeVar, Unpack, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema

from switchyard.nodes.awaited import EXTERNAL_INPUTS, Awaited, get_awaited
from switchyard.nodes.deferred_config import DeferredConfig
from switchyard.nodes.outcomes import Failed, Outcome
from switchyard.values.json import REDACTED, Json, Path, to_text
from switchyard.values.labels import parse_key
from switchyard.values.limits import Limits
from switchyard.values.redaction import Secret
from switchyard.values.secrecy import Secrecy
from switchyard.values.validation_issues import ValidationIssue
from switchyard.values.value_store import LazyValue, ValueStore


class FieldMarker(Enum):
    """Marks a config field that deviates from the default handling: evaluate, then validate."""

    FIXED = auto()  # defines the graph structure, so it cannot contain an expression
    SCHEMA = auto()  # a JSON Schema, never a template
    VERBATIM = auto()  # never a template
    URL = auto()  # interpolated values are percent-encoded
    HTML = auto()  # interpolated values are HTML-escaped
    CHECK = auto()  # must evaluate to a boolean
    LAZY = auto()  # evaluated only when the handler requests it


Check = Annotated[bool, FieldMarker.CHECK]
LazyCheck = Annotated[bool | str, FieldMarker.CHECK, FieldMarker.LAZY]
JsonSchema = Annotated[Any, FieldMarker.SCHEMA, WithJsonSchema({"type": ["object", "boolean"]})]
Key = Annotated[Any, AfterValidator(parse_key), WithJsonSchema({"type": ["string", "number"]})]
Text = Annotated[Any, AfterValidator(to_text), WithJsonSchema({"type": "string"})]


def allow_secret_placeholder(substitute: Json) -> BeforeValidator:
    """Validate `substitute` in place of a list or object whose expression reads a secret and is deferred."""
    return BeforeValidator(lambda value: substitute if value == REDACTED else value)


class NodeConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)

    # Field group constraints, validated at publish time, when the set of present fields is already known.
    exactly_one_of: ClassVar[tuple[str, ...]] = ()
    at_least_one_of: ClassVar[tuple[str, ...]] = ()
    exclusive: ClassVar[tuple[tuple[str, ...], ...]] = ()
    # The fields whose scalars are sent as text, so that an unquoted `01067` in YAML keeps its leading zero.
    text_fields: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def find_publish_problems(cls, raw_config: Mapping[str, Json]) -> Iterable[ValidationIssue]:
        """Return the errors that reject a new definition but not a stored one, by path in `raw_config`."""
        return ()

    @classmethod
    def redact_for_history(cls, evaluated: Json) -> Json:
        """Return the `evaluated` config as it is recorded in the execution history."""
        return evaluated

    @classmethod
    def iter_markers(cls, raw_config: Json, base_path: Path = ()) -> Iterator[tuple[Path, FieldMarker]]:
        """Yield `(path, marker)` for each marked field that is present in `raw_config`."""
        for name, field in cls.model_fields.items():
            name = field.alias or name
            if not isinstance(raw_config, dict) or name not in raw_config:
                continue
            yield from (
                ((*base_path, name), marker) for marker in field.metadata if isinstance(marker, FieldMarker)
            )
            for item_type in get_args(field.annotation):
                if isinstance(item_type, type) and issubclass(item_type, NodeConfig):
                    for index, item in enumerate(
                        raw_config[name] if isinstance(raw_config[name], list) else ()
                    ):
                        yield from item_type.iter_markers(item, (*base_path, name, index))


class NoConfig(NodeConfig):
    pass


class Context(Protocol):
    """A handler's read-only view of its execution. A handler changes state only by returning an outcome."""

    prev: LazyValue
    now: float
    value_store: ValueStore
    limits: Limits
    # The secrecy of the node's result.
    sensitive: Secrecy
    # For outbound nodes: the config as it is stored until the request is sent.
    deferred_config: DeferredConfig

    def evaluate_check(self, path: Path, condition: bool | str, *, iteration: int | None = None) -> bool:
        """Evaluate the lazy check at `path` in the config."""

    def read_as_result(self, lazy_value: LazyValue) -> Json:
        """Read a value that becomes the node's result, and propagate its secrecy to the result."""

    def collect_values(self, lazy_values: list[LazyValue]) -> list[Json]:
        """Read values that become parts of the node's result. If one is sensitive, the whole result is."""

    def get_child_input_secrecy(self) -> Secrecy:
        """Return the secrecy of the config's `input`, as a child execution receives it."""

    def find_secrets(self, value: Json) -> tuple[Secret, ...]:
        """Return the secrets that have reached the execution as data and occur in `value`."""

    def generate_execution_id(self) -> str: ...

    def get_targets(self, port: str) -> tuple[str, ...]: ...

    def resolve_child_version(self, workflow: str, version: int | None, input: Json) -> int | Failed:
        """Return the version of `workflow` to start with `input`, or the validation failure."""


DEFAULT_ICON: Final = "box"

PortsFunction: TypeAlias = Callable[[Mapping[str, Json]], tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class NodeType:
    """A node type. Code outside its own module reads these traits, and never compares `name`."""

    name: str
    description: str
    config: type[NodeConfig]
    run: Callable[[Any, Context], Outcome]
    awaits: Awaited | None
    # The ports whose targets run as a branch inside the node.
    get_branch_ports: PortsFunction
    # In addition to `error`. If the ports depend on the config, `get_ports` overrides these.
    ports: tuple[str, ...] = ("success",)
    get_ports: PortsFunction | None = None
    # The name of an icon of the console.
    icon: str = DEFAULT_ICON
    supports_retry: bool = False
    # Whether it may read secrets and have a `rate`. Its request is `Context.deferred_config`.
    is_outbound: bool = False
    # Whether its failures have an HTTP status, which `retry.on` can list.
    has_response_status: bool = False
    # The config field that the result is derived from, and inherits its secrecy from.
    result_field: str | None = None
    # Whether it forks parallel branches that merge at its config's `join`, and whether it is a join node.
    is_fork: bool = False
    is_join: bool = False
    # Whether it is valid only in the body of a loop.
    requires_loop: bool = False

    @property
    def is_loop(self) -> bool:
        return self.awaits is Awaited.ITERATIONS

    @property
    def is_addressable(self) -> bool:
        """Whether its wait has a key, and so a URL, that is known before the node runs."""
        return self.awaits in EXTERNAL_INPUTS

    @property
    def is_deduplicated(self) -> bool:
        """Whether the receiver deduplicates by idempotency key, so a retry must send the same request."""
        return self.is_outbound or self.awaits is Awaited.WORKER


NodeTypes: TypeAlias = Mapping[str, NodeType]


class _Traits(TypedDict, total=False):
    ports: tuple[str, ...]
    get_ports: PortsFunction
    icon: str
    supports_retry: bool
    is_outbound: bool
    has_response_status: bool
    result_field: str
    is_fork: bool
    is_join: bool
    requires_loop: bool


C = TypeVar("C", bound=NodeConfig)


def node_type(
    name: str,
    config: type[C],
    *,
    branch_ports: tuple[str, ...] | PortsFunction = (),
    **traits: Unpack[_Traits],
) -> Callable[[Callable[[C, Context], Outcome]], NodeType]:
    """Return a decorator that creates a NodeType from a handler. Its docstring is the user description."""

    def create_node_type(run: Callable[[C, Context], Outcome]) -> NodeType:
        description = " ".join((run.__doc__ or "").split())
        get_branch_ports = branch_ports if callable(branch_ports) else lambda _: branch_ports
        return NodeType(name, description, config, run, get_awaited(name), get_branch_ports, **traits)

    return create_node_type

"""The context of a node run: the variables of its expressions, and the services that its node type uses."""

from switchyard.definition.graph import Node
from switchyard.engine import waits
from switchyard.engine.execution_state import ExecutionState
from switchyard.engine.rules import subflows
from switchyard.engine.snapshot import ROOT_BRANCH_ID, Branch, LoopFrame
from switchyard.engine.standalone_evaluation import require_boolean
from switchyard.engine.wait_tokens import TokenKind, WaitLink
from switchyard.expressions import MISSING, ExpressionError, Template
from switchyard.nodes.deferred_config import DeferredConfig
from switchyard.nodes.outcomes import Failed
from switchyard.nodes.registry import NODE_TYPE_BY_URL_FUNCTION
from switchyard.values.json import Json, Path, decode, encode, to_text
from switchyard.values.redaction import Secret, find_secrets
from switchyard.values.secrecy import (
    FULLY_SENSITIVE,
    Secrecy,
    create_secrecy,
    get_credentials_flag,
    is_sensitive,
    merge_secrecy,
    select_secrecy,
)
from switchyard.values.times import format_time, from_unix_seconds
from switchyard.values.value_store import LazyValue


class NodeRunContext:
    """Reused across node runs: `bind` resets it for each one."""

    _branch: Branch
    _frames: tuple[LoopFrame, ...]
    _node: Node | None
    prev: LazyValue
    now: float
    # While the node's `output` and `guards.post` are evaluated: its raw result and its assignments.
    result: Json
    pending_assignments: dict[str, Json] | None
    # The secrecy of the node's result, and of its evaluated config.
    sensitive: Secrecy
    config_secrecy: Secrecy
    # Whether the node is marked sensitive, or has read a value that has a sensitive part.
    has_read_sensitive: bool
    deferred_config: DeferredConfig

    def __init__(self, state: ExecutionState) -> None:
        self._state = state
        self.value_store = state.value_store
        self.secrets = state.snapshot.secrets
        self.limits = state.environment.limits

    def bind(self, branch: Branch, node: Node | None, prev: LazyValue) -> None:
        self._branch, self._frames = branch, branch.frames
        self._node, self.prev, self.now = node, prev, self._state.now
        self.result, self.pending_assignments = MISSING, None
        self.has_read_sensitive = node is not None and node.spec.sensitive is True
        self.sensitive = FULLY_SENSITIVE if self.has_read_sensitive else 0
        self.config_secrecy = 0

    # Interface for expressions

    def read_name(self, name: str) -> Json:
        state = self._state
        match name:
            case "prev":
                return self._read_value(self.prev)
            case "input":
                return self._read_value(state.input)
            case "result":
                return self.result
            case "error":
                return self._read_value(self._branch.error) if self._branch.error else MISSING
            case "nodes":
                return self._read_values(
                    {
                        node_id: lazy_value
                        for node_id, lazy_value in self.get_visible_outputs().items()
                        if lazy_value
                    }
                )
            case "vars":
                return (
                    state.graph.spec.variables
                    | self._read_values(state.snapshot.vars)
                    | (self.pending_assignments or {})
                )
            case "loop":
                return self._read_iteration(self._frames[-1]) if self._frames else MISSING
            case "loops":
                return {frame.loop: self._read_iteration(frame) for frame in self._frames}
            case "execution":
                return {"id": state.info.id, "workflow": state.info.workflow, "version": state.info.version}
            case "trigger":
                return decode(state.info.trigger)
        return MISSING

    def read_member(self, name: str, key: str) -> Json:
        match name:
            case "nodes":
                lazy_value = self.get_node_output(key)
                return self._read_value(lazy_value) if lazy_value else MISSING
            case "vars":
                if self.pending_assignments and key in self.pending_assignments:
                    return self.pending_assignments[key]
                lazy_value = self._state.snapshot.vars.get(key)
                return (
                    self._read_value(lazy_value)
                    if lazy_value
                    else self._state.graph.spec.variables.get(key, MISSING)
                )
            case "loop" if self._frames and key == "item":
                return self._read_value(self._frames[-1].item)
            case "loop" if self._frames:
                return self._frames[-1].index if key == "index" else MISSING
            case "loops":
                return next(
                    (self._read_iteration(frame) for frame in reversed(self._frames) if frame.loop == key),
                    MISSING,
                )
        return MISSING

    def call_function(self, function: str, arguments: list[Json]) -> Json:
        match function:
            case "now":
                return format_time(from_unix_seconds(self.now))
            case "uuid":
                return self._state.environment.random.generate_uuid()
            case "callback_url":
                return self._create_wait_url(function, "callback", arguments[0])
        return self._create_wait_url(function, "approval", arguments[0], to_text(arguments[1]))

    # Interface for node types

    def evaluate_check(self, path: Path, condition: bool | str, *, iteration: int | None = None) -> bool:
        assert self._node
        if isinstance(condition, bool):
            return condition
        if iteration is not None:
            self._frames += (LoopFrame(self._node.id, iteration, LazyValue.of(iteration), ROOT_BRANCH_ID),)
        try:
            return self.evaluate_boolean(self._node.lazy_templates[path], str(path[-1]))
        finally:
            self._frames = self._branch.frames

    def read_as_result(self, lazy_value: LazyValue) -> Json:
        if lazy_value.sensitive:
            self.add_result_secrecy(lazy_value.sensitive)
        return lazy_value.get()

    def collect_values(self, lazy_values: list[LazyValue]) -> list[Json]:
        for secrecy in {lazy_value.sensitive for lazy_value in lazy_values}:
            self.add_result_secrecy(FULLY_SENSITIVE if is_sensitive(secrecy) else secrecy)
        return self.value_store.read_all(lazy_values)

    def find_secrets(self, value: Json) -> tuple[Secret, ...]:
        return find_secrets(encode(value), self.secrets) if self.secrets else ()

    def get_child_input_secrecy(self) -> Secrecy:
        assert self._node
        return (
            FULLY_SENSITIVE
            if self._node.spec.sensitive
            else self._apply_sensitive_flag(select_secrecy(self.config_secrecy, ("input",)))
        )

    def get_targets(self, port: str) -> tuple[str, ...]:
        assert self._node
        return self._node.next.get(port, ())

    def resolve_child_version(self, workflow: str, version: int | None, input: Json) -> int | Failed:
        state = self._state
        return subflows.resolve_child_version(state.environment, state.info, workflow, version, input)

    def generate_execution_id(self) -> str:
        return self._state.environment.random.generate_execution_id()

    # Interface for the engine

    def evaluate_boolean(self, check: Template, field: str) -> bool:
        return require_boolean(check.evaluate(self), field)

    def add_result_secrecy(self, secrecy: Secrecy) -> None:
        self.has_read_sensitive |= is_sensitive(secrecy)
        self.sensitive = merge_secrecy(self.sensitive, self._apply_sensitive_flag(secrecy))

    def get_secrecy(self, template: Template) -> Secrecy:
        """Return the secrecy of the result of `template`: the paths whose expressions read a sensitive value."""
        if not self.has_read_sensitive:
            return 0
        is_marked = self._node is not None and self._node.spec.sensitive
        return create_secrecy(
            path
            for path, name, members in template.references
            if is_marked or self._is_sensitive(name, members)
        )

    def get_output_secrecy(self, template: Template) -> Secrecy:
        if self._node and self._node.spec.sensitive:
            return FULLY_SENSITIVE
        return merge_secrecy(
            self._apply_sensitive_flag(self.get_secrecy(template)), get_credentials_flag(self.sensitive)
        )

    def get_node_output(self, node_id: str) -> LazyValue | None:
        branch = self._branch
        while node_id not in branch.nodes:
            if branch.parent is None or branch.role == "undo":
                return None
            branch = self._state.get_parent(branch)
        return branch.nodes[node_id]

    def get_visible_outputs(self) -> dict[str, LazyValue | None]:
        visible: dict[str, LazyValue | None] = {}
        for branch in self._state.get_ancestry(self._branch):
            visible = branch.nodes | visible
            if branch.role == "undo":
                break
        return visible

    def _apply_sensitive_flag(self, secrecy: Secrecy) -> Secrecy:
        """Return `secrecy`, or only its credentials flag if the node has `sensitive: false`."""
        return get_credentials_flag(secrecy) if self._node and self._node.spec.sensitive is False else secrecy

    def _is_sensitive(self, name: str, members: tuple[str, ...]) -> bool:
        """Whether the value that `name` and the constant keys `members` select has a sensitive part."""
        # The secrecy of each stored value under `name`, by its path.
        secrecies: dict[Path, Secrecy] = {}
        match name:
            case "prev":
                secrecies = {(): self.prev.sensitive}
            case "input":
                secrecies = {(): self._state.input.sensitive}
            case "result":
                secrecies = {(): self.sensitive}
            case "error" if self._branch.error:
                secrecies = {(): self._branch.error.sensitive}
            case "nodes":
                outputs = (
                    {members[0]: self.get_node_output(members[0])} if members else self.get_visible_outputs()
                )
                secrecies = {
                    (node_id,): lazy_value.sensitive for node_id, lazy_value in outputs.items() if lazy_value
                }
            case "vars":
                secrecies = {
                    (key,): lazy_value.sensitive for key, lazy_value in self._state.snapshot.vars.items()
                }
                secrecies |= {
                    (key,): select_secrecy(self.sensitive, (key,)) for key in self.pending_assignments or ()
                }
            case "loop" if self._frames:
                secrecies = {("item",): self._frames[-1].item.sensitive}
            case "loops":
                secrecies = {(frame.loop, "item"): frame.item.sensitive for frame in self._frames}
        return any(
            is_sensitive(select_secrecy(secrecy, members[len(path) :]))
            for path, secrecy in secrecies.items()
            if members[: len(path)] == path[: len(members)]
        )

    def _read_value(self, lazy_value: LazyValue) -> Json:
        if lazy_value.sensitive and is_sensitive(lazy_value.sensitive):
            self.has_read_sensitive = True
        return lazy_value.get()

    def _read_iteration(self, frame: LoopFrame) -> dict[str, Json]:
        return {"item": self._read_value(frame.item), "index": frame.index}

    def _read_values(self, lazy_values: dict[str, LazyValue]) -> dict[str, Json]:
        self.has_read_sensitive |= any(
            is_sensitive(lazy_value.sensitive) for lazy_value in lazy_values.values()
        )
        return dict(zip(lazy_values, self.value_store.read_all(list(lazy_values.values())), strict=True))

    def _create_wait_url(
        self, function: str, token_kind: TokenKind, node_id: Json, assignee: str = ""
    ) -> str:
        state = self._state
        node = state.graph.nodes.get(node_id) if isinstance(node_id, str) else None
        node_type = NODE_TYPE_BY_URL_FUNCTION[function]
        if node is None or node.type is not node_type:
            raise ExpressionError(
                f"{function} needs a node of type '{node_type.name}', and '{to_text(node_id)[:60]}' is not one",
                f"{function} needs a node of type '{node_type.name}'",
            )
        wait_key = waits.get_current_or_next_key(state, self._branch, node)
        return WaitLink(token_kind, wait_key, assignee).create_url(
            state.environment.public_url, state.info.signing_secret
        )

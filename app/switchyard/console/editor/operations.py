"""Edits made in the diagram and forms. Each changes the parsed definition; the YAML is then patched."""

from itertools import count
from typing import Annotated, Literal

from pydantic import Field

from switchyard.console.diagram.model import JOIN, get_node_config, get_port_targets, is_join_port
from switchyard.console.editor import node_form
from switchyard.console.editor.state import parse_source
from switchyard.console.editor.yaml_patch import patch_yaml
from switchyard.values.errors import ConflictError
from switchyard.values.json import Json, MalformedError, compute_fingerprint, decode
from switchyard.values.limits import Limits
from switchyard.web.body_reader import RequestBody


class AddNode(RequestBody):
    do: Literal["add"]
    type: str

    def apply(self, definition: Json, limits: Limits) -> str | None:
        existing_ids = [node.get("id") for node in _list_nodes(definition)]
        candidate_ids = (self.type if suffix == 1 else f"{self.type}_{suffix}" for suffix in count(1))
        id = next(name for name in candidate_ids if name not in existing_ids)
        definition["nodes"] = [*(definition.get("nodes") or []), {"id": id, "type": self.type}]
        return id


class RemoveNode(RequestBody):
    do: Literal["remove"]
    node: str

    def apply(self, definition: Json, limits: Limits) -> str | None:
        node = _get_node(definition, self.node)
        definition["nodes"].remove(node)
        _replace_references(definition, self.node, [])
        return None


class EditEdge(RequestBody):
    do: Literal["connect", "disconnect"]
    node: str
    port: str
    target: str

    def apply(self, definition: Json, limits: Limits) -> str | None:
        node = _get_node(definition, self.node)
        targets = get_port_targets(node).get(self.port, [])
        if self.do == "disconnect":
            _set_port_targets(node, self.port, [target for target in targets if target != self.target])
        elif self.target not in targets:
            _set_port_targets(node, self.port, [*targets, self.target])
        return self.node


class SetField(RequestBody):
    do: Literal["set"]
    node: str
    field: str
    text: str

    def apply(self, definition: Json, limits: Limits) -> str | None:
        node = _get_node(definition, self.node)
        if self.field == "id":
            if not self.text or any(other.get("id") == self.text for other in _list_nodes(definition)):
                raise ConflictError("a node's 'id' must be non-empty and unique")
            node["id"] = self.text
            _replace_references(definition, self.node, [self.text])
            return self.text
        name = self.field.removeprefix("config.")
        mapping = node if name == self.field else get_node_config(node)
        if self.text.strip():
            mapping[name] = node_form.parse_field(node, self.field, self.text, limits)
        else:
            mapping.pop(name, None)
        if mapping is not node:
            _set_or_remove(node, "config", mapping)
        return self.node


Edit = Annotated[AddNode | RemoveNode | EditEdge | SetField, Field(discriminator="do")]


def apply_edit(source: str, edit: Edit, limits: Limits) -> tuple[str, str | None]:
    """Return the new source and the node id to select. Raises MalformedError if `source` is not YAML."""
    old = decode(parse_source(source, limits))
    new = {} if old is None else decode(parse_source(source, limits))
    if not isinstance(new, dict) or not isinstance(new.get("nodes") or [], list):
        raise ConflictError("the YAML must be a mapping in which 'nodes' is a list")
    selected_id = edit.apply(new, limits)
    text = patch_yaml(source, old, new)
    try:
        value = decode(parse_source(text, limits))
    except MalformedError:
        value = None
    if compute_fingerprint(value) != compute_fingerprint(new):
        raise ConflictError(
            "this edit would also change other values, such as those that share an anchor; edit the YAML directly"
        )
    return text, selected_id


def _list_nodes(definition: Json) -> list[Json]:
    return [node for node in definition.get("nodes") or [] if isinstance(node, dict)]


def _get_node(definition: Json, id: str) -> Json:
    for node in _list_nodes(definition):
        if node.get("id") == id:
            return node
    raise ConflictError(f"node '{id[:200]}' no longer exists in the YAML")


def _replace_references(definition: Json, id: str, replacement_ids: list[str]) -> None:
    """Point all references to node `id` at `replacement_ids`. An empty list removes the edges."""
    for node in _list_nodes(definition):
        for port, targets in get_port_targets(node).items():
            if id in targets:
                _set_port_targets(
                    node,
                    port,
                    [
                        new_target
                        for target in targets
                        for new_target in (replacement_ids if target == id else [target])
                    ],
                )
    threads = definition.get("threads")
    for thread in threads if replacement_ids and isinstance(threads, list) else ():
        if isinstance(thread, dict) and thread.get("start") == id:
            thread["start"] = replacement_ids[0]


def _set_port_targets(node: Json, port: str, targets: list[str]) -> None:
    """Set the targets of `port`, in the shortest syntax unless the source already uses a longer one."""
    if is_join_port(node, port):
        config = get_node_config(node)
        _set_or_remove(config, JOIN, targets[-1] if targets else None)
        _set_or_remove(node, "config", config)
        return
    current_next = node.get("next")
    ports = (
        current_next if isinstance(current_next, dict) else {"success": current_next} if current_next else {}
    )
    _set_or_remove(
        ports, port, targets[0] if len(targets) == 1 and not isinstance(ports.get(port), list) else targets
    )
    is_shorthand = list(ports) == ["success"] and ports is not current_next
    _set_or_remove(node, "next", ports["success"] if is_shorthand else ports)


def _set_or_remove(mapping: Json, key: str, value: Json) -> None:
    """Set `key` to `value`, or remove `key` if `value` is empty."""
    if value:
        mapping[key] = value
    else:
        mapping.pop(key, None)

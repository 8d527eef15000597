"""Validates the names, nodes and URL functions that a definition's expressions reference."""

from collections.abc import Collection, Iterator, Mapping
from typing import Final

from switchyard.definition.graph import Graph, Node, TemplateSite
from switchyard.definition.nesting_analysis import Nesting
from switchyard.definition.node_compiler import PAYLOAD_NAMES
from switchyard.definition.trigger_compiler import TRIGGER_NAMES
from switchyard.expressions import Reference, UrlCall
from switchyard.nodes.base import NodeTypes
from switchyard.nodes.registry import NODE_TYPE_BY_URL_FUNCTION
from switchyard.values.validation_issues import ValidationIssue, format_suggestion

_FIELDS_BY_NAME: Final = {
    "loop": ("item", "index"),
    "execution": ("id", "workflow", "version"),
    "error": ("node", "status", "code", "message", "stage", "details", "undo_failures"),
}
_RESTRICTED_NAME_LOCATIONS: Final = {
    "result": "a node's 'output' and 'guards.post'",
    "payload": "the 'when' of a wait",
    "loop": "a loop",
    "loops": "a loop",
}
_RESTRICTED_SCOPE_MESSAGES: Final = {
    PAYLOAD_NAMES: "the 'when' of a wait can read only 'payload'",
    TRIGGER_NAMES: "this field is evaluated when a trigger is accepted, so it can read only 'input' and 'trigger'",
}


class ReferenceChecker:
    def __init__(
        self,
        graph: Graph,
        node_types: NodeTypes,
        node_ids: Collection[str],
        nesting_by_node: Mapping[str, Nesting],
    ) -> None:
        self._graph, self._node_ids, self._nesting_by_node = graph, node_ids, nesting_by_node
        outbound_names = " or ".join(f"'{name}'" for name, type in node_types.items() if type.is_outbound)
        self._locations_by_name = _RESTRICTED_NAME_LOCATIONS | {
            "secrets": f"the config of an {outbound_names} node"
        }

    def find_problems(self, site: TemplateSite, node: Node | None) -> Iterator[ValidationIssue]:
        template = site.template
        # An unreachable node has no nesting information.
        nesting = self._nesting_by_node.get(node.id) if node else Nesting()
        loops = nesting.possible_loops if nesting else None
        if node and loops is not None and site.template is node.lazy_templates.get(("while",)):
            loops |= {node.id}
        messages = [
            *template.problems,
            *(
                (reference.path, self._check_reference(reference, site, loops))
                for reference in template.references
            ),
            *((call.path, self._check_url_call(call, site, nesting)) for call in template.calls),
        ]
        return (ValidationIssue((*site.path, *path), message) for path, message in messages if message)

    def _check_reference(
        self, reference: Reference, site: TemplateSite, loops: frozenset[str] | None
    ) -> str | None:
        name, member = reference.name, next(iter(reference.members), None)
        if name not in site.allowed_names or (name in ("loop", "loops") and loops == frozenset()):
            if site.allowed_names in _RESTRICTED_SCOPE_MESSAGES:
                return f"{_RESTRICTED_SCOPE_MESSAGES[site.allowed_names]}, not '{name}'"
            if name in self._locations_by_name:
                return f"'{name}' can be read only in {self._locations_by_name[name]}"
            return f"unknown name '{name}'{format_suggestion(name, site.allowed_names)}"
        if member is None:
            # With a computed key, input data could select which secret is sent.
            return "a secret must be named, as in secrets.NAME" if name == "secrets" else None
        if name in _FIELDS_BY_NAME and member not in _FIELDS_BY_NAME[name]:
            return f"'{name}' has no field '{member}'; it has {', '.join(_FIELDS_BY_NAME[name])}"
        if name in ("nodes", "loops") and member not in self._node_ids:
            return f"there is no node '{member}'{format_suggestion(member, self._node_ids)}"
        if name == "loops" and loops is not None and member not in loops:
            return f"'{member}' is not a loop that encloses this node"
        if (
            name == "nodes"
            and reference.members[1:2] == ("results",)
            and self._is_loop_without_results(member)
        ):
            return f"the loop '{member}' has no 'results' without 'collect: true'"
        return None

    def _is_loop_without_results(self, node_id: str) -> bool:
        node = self._graph.nodes.get(node_id)
        return bool(node and node.type.is_loop and not node.output and not node.spec.config.get("collect"))

    def _check_url_call(self, call: UrlCall, site: TemplateSite, nesting: Nesting | None) -> str | None:
        if site.allowed_names in _RESTRICTED_SCOPE_MESSAGES:
            return f"{_RESTRICTED_SCOPE_MESSAGES[site.allowed_names]}, and cannot call {call.function}"
        if call.node is None:
            return None
        target, expected_type = self._graph.nodes.get(call.node), NODE_TYPE_BY_URL_FUNCTION[call.function]
        if target is None or target.type is not expected_type:
            return (
                f"{call.function} requires a node of type '{expected_type.name}', "
                f"and '{call.node}' is not one"
            )
        target_nesting = self._nesting_by_node.get(call.node)
        if nesting is None or target_nesting is None:
            return None
        if unshared_loops := target_nesting.guaranteed_loops - nesting.possible_loops:
            return (
                f"'{call.node}' is inside the loop '{min(unshared_loops)}', "
                "so its URL is available only in that loop"
            )
        if (
            target_nesting.guaranteed_loops
            and target_nesting.is_always_compensating
            and not nesting.is_always_compensating
        ):
            return f"'{call.node}' is in an 'undo' inside a loop, so its URL is available only in that 'undo'"
        return None

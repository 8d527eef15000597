"""Compiles a definition to a graph, or reports all of its validation errors."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from switchyard.definition.edges import connect_edges
from switchyard.definition.field_validation import validate_fields, validate_triggers
from switchyard.definition.graph import Graph, Node, TemplateSite
from switchyard.definition.input_defaults import apply_input_schema
from switchyard.definition.models import CronSpec, DefinitionSpec, NodeSpec
from switchyard.definition.nesting_analysis import analyze_nesting, find_nesting_errors, find_nesting_warnings
from switchyard.definition.node_compiler import EXECUTION_NAMES, NodeCompiler, compile_schema
from switchyard.definition.references import ReferenceChecker
from switchyard.definition.trigger_compiler import compile_triggers
from switchyard.expressions import compile_template
from switchyard.nodes.base import NodeTypes
from switchyard.values.json import Json, encode
from switchyard.values.validation_issues import ValidationIssue, format_suggestion


class InvalidDefinitionError(Exception):
    def __init__(self, problems: list[ValidationIssue]) -> None:
        super().__init__(problems)
        self.problems = problems


def compile_definition(document: Json, node_types: NodeTypes, max_nodes: int | None = None) -> Graph:
    """Compile `document` to a graph, or raise InvalidDefinitionError.

    Pass `max_nodes` for a new definition. Without it, `document` is a stored version, which must load under
    any limits and sandbox version, so its node count and `find_publish_problems` are not checked.
    """
    if not isinstance(document, dict):
        raise InvalidDefinitionError(
            [ValidationIssue((), "a definition must be an object with a list of 'nodes'")]
        )
    if max_nodes and isinstance(document.get("nodes"), list) and len(document["nodes"]) > max_nodes:
        raise InvalidDefinitionError(
            [ValidationIssue(("nodes",), f"a definition may have at most {max_nodes:,} nodes")]
        )

    problems: list[ValidationIssue] = []
    spec, node_specs = validate_fields(document, problems)
    node_ids = {node.id for node in spec.nodes}
    nodes = _compile_nodes(node_specs, node_types, problems)
    for node in nodes.values():
        problems += connect_edges(node, nodes, node_ids)
    if max_nodes is not None:
        problems += _find_publish_problems(nodes.values())
    problems += _find_thread_problems(spec, node_ids)
    input_schema = compile_schema(spec.input_schema, ("input_schema",), problems)
    triggers = validate_triggers(document, spec, problems)
    graph = Graph(
        spec=spec,
        nodes=nodes,
        threads=tuple((thread.name, thread.start) for thread in spec.threads)
        or tuple(("main", node.id) for node in spec.nodes[:1]),
        output=compile_template(spec.output) if "output" in spec.model_fields_set else None,
        input_schema=input_schema,
        trigger_config=compile_triggers(spec, triggers, problems),
        warnings=[],
        has_input_defaults=input_schema is not None and b'"default":' in encode(spec.input_schema),
    )
    for index, trigger in triggers.items():
        if isinstance(trigger, CronSpec):
            problems += apply_input_schema(graph, trigger.input, ("triggers", index, "input"))[1]

    nesting_by_node = analyze_nesting(graph)
    problems += find_nesting_errors(graph, nesting_by_node)
    reference_checker = ReferenceChecker(graph, node_types, node_ids, nesting_by_node)
    for node in nodes.values():
        node.enclosing_loops = (
            nesting_by_node[node.id].possible_loops if node.id in nesting_by_node else frozenset()
        )
        for site in node.template_sites:
            problems += reference_checker.find_problems(site, node)
    for site in graph.trigger_config.template_sites:
        problems += reference_checker.find_problems(site, None)
    if graph.output:
        problems += reference_checker.find_problems(
            TemplateSite(graph.output, ("output",), EXECUTION_NAMES), None
        )
    if problems:
        raise InvalidDefinitionError(sorted(dict.fromkeys(problems), key=_get_node_index))
    graph.warnings += find_nesting_warnings(graph, nesting_by_node)
    return graph


def _compile_nodes(
    specs: dict[int, NodeSpec], node_types: NodeTypes, problems: list[ValidationIssue]
) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    seen_ids = set()
    for index, spec in specs.items():
        path, node_id = ("nodes", index), spec.id
        if node_id in seen_ids:
            problems.append(ValidationIssue((*path, "id"), f"the id '{node_id}' is used twice"))
            node_id = f"{node_id} {index}"  # Unreachable under this id, but still validated.
        seen_ids.add(node_id)
        if spec.type in node_types:
            nodes[node_id] = NodeCompiler(spec, node_types[spec.type], path, problems).compile()
        elif not any(problem.path == (*path, "type") for problem in problems):
            problems.append(
                ValidationIssue(
                    (*path, "type"),
                    f"unknown node type '{spec.type}'{format_suggestion(spec.type, node_types)}",
                )
            )
    return nodes


def _find_publish_problems(nodes: Iterable[Node]) -> Iterator[ValidationIssue]:
    for node in nodes:
        for path, message in node.type.config.find_publish_problems(node.spec.config):
            yield ValidationIssue((*node.path, "config", *path), message)


def _find_thread_problems(spec: DefinitionSpec, node_ids: Collection[str]) -> Iterator[ValidationIssue]:
    name_counts: Counter[str] = Counter()
    for index, thread in enumerate(spec.threads):
        name_counts[thread.name] += 1
        if name_counts[thread.name] > 1:
            yield ValidationIssue(
                ("threads", index, "name"), f"the thread name '{thread.name}' is used twice"
            )
        if thread.start not in node_ids:
            yield ValidationIssue(
                ("threads", index, "start"),
                f"there is no node '{thread.start}'{format_suggestion(thread.start, node_ids)}",
            )


def _get_node_index(problem: ValidationIssue) -> int:
    index = problem.path[1] if problem.path[:1] == ("nodes",) and len(problem.path) > 1 else -1
    return index if isinstance(index, int) else -1

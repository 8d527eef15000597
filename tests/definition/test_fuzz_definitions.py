"""Property tests: any document compiles or reports problems, and a compiled graph always runs."""

import copy

from hypothesis import given
from hypothesis import strategies as st

from switchyard.definition.compiler import InvalidDefinitionError, compile_definition
from switchyard.effects.registry import NODE_TYPES
from switchyard.testing.simulation import Simulation
from switchyard.values.limits import Limits
from tests.engine.random_workflows import workflows
from tests.support.seeded import seeded
from tests.support.simulation import publish_workflow

FIELDS = [
    "nodes",
    "id",
    "type",
    "config",
    "next",
    "output",
    "guards",
    "timeout",
    "retry",
    "threads",
    "start",
    "check",
]
CONFIG_FIELDS = sorted(
    {
        field.alias or name
        for node_type in NODE_TYPES.values()
        for name, field in node_type.config.model_fields.items()
    }
)
PORTS = ["success", "error", "undo", "body", "lanes", "meanwhile", "port"]
EXPRESSIONS = ["{{ input }}", "{{ loop }}", "{{ callback_url('node1') }}", "{{ nodes[1] }}", "{{", "a{{ 1 }}"]

keywords = st.sampled_from(
    [*FIELDS, *CONFIG_FIELDS, *PORTS, *NODE_TYPES, *EXPRESSIONS, "node0", "node1", "node2", "", "[key]"]
)
scalars = (
    keywords | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
)
values = st.recursive(
    scalars | st.just(10**400) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keywords, inner, max_size=4),
    max_leaves=8,
)


def iter_containers(value):
    if isinstance(value, dict | list):
        yield value
        for child in value.values() if isinstance(value, dict) else value:
            yield from iter_containers(child)


def mutate_document(document, seed, key, value):
    """Replace, remove or add one member of `document`, selected by `seed`."""
    candidates = list(iter_containers(document))
    container = candidates[seed % len(candidates)]
    keys = list(container) if isinstance(container, dict) else range(len(container))
    if keys and seed % 3 == 0:
        container[keys[seed % 11 % len(keys)]] = value
    elif keys and seed % 3 == 1:
        del container[keys[seed % 11 % len(keys)]]
    elif isinstance(container, dict):
        container[key] = value
    else:
        container.append(value)


def is_accepted(document):
    try:
        compile_definition(document, NODE_TYPES)
    except InvalidDefinitionError as error:
        problems = error.problems
    else:
        return True
    assert problems
    return False


@seeded
@given(values, st.sampled_from(list(NODE_TYPES)))
def test_arbitrary_value_compiles_or_reports_problems(value, type_name):
    is_accepted(value)
    is_accepted({"nodes": [value]})
    is_accepted({"nodes": [{"id": "node0", "type": type_name, "config": value}]})


@seeded
@given(workflows(), st.lists(st.tuples(st.integers(0, 10**6), keywords, values), min_size=1, max_size=3))
def test_mutated_definition_is_rejected_or_runs(workflow, mutations):
    document = workflow.definition
    for mutation in copy.deepcopy(mutations):
        mutate_document(document, *mutation)

    if is_accepted(document) and "input_schema" not in document:
        simulation = Simulation(Limits(node_runs=200))
        publish_workflow(simulation, "main", document)
        run = simulation.start_execution("main", {})
        assert run.status != "in_progress" or run.open_waits

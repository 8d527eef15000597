import pytest

from switchyard.definition.compiler import InvalidDefinitionError, compile_definition
from switchyard.effects.registry import NODE_TYPES
from switchyard.values.json import format_pointer
from tests.engine.support import make_node, make_transform, make_wait


def collect_problems(*nodes, **fields):
    with pytest.raises(InvalidDefinitionError) as exc_info:
        compile_definition({"nodes": list(nodes), **fields}, NODE_TYPES, max_nodes=5)
    return [(format_pointer(problem.path), problem.message) for problem in exc_info.value.problems]


def build_loop(**fields):
    return make_node("each", "loop", {"items": 1}, **fields)


def build_switch(port, mode="route"):
    return make_node("a", "switch", {"mode": mode, "cases": [{"when": "{{ true }}", "port": port}]})


@pytest.mark.parametrize(
    ("nodes", "json_pointer", "expected_message"),
    [
        ([], "", "at least one node"),
        ([make_transform(f"n{n}") for n in range(6)], "", "at most 5 nodes"),
        (["a"], "/0", "should be an object"),
        ([{"type": "wait"}], "/0/id", "'id' is required"),
        ([make_transform("1st")], "/0/id", "'1st'"),
        ([make_transform("a"), make_transform("a")], "/1/id", "'a' is used twice"),
        ([make_node("a", "wiat")], "/0/type", "'wiat'; did you mean 'wait'?"),
        ([make_wait("a") | {"nxet": "a"}], "/0/nxet", "'nxet'; did you mean 'next'?"),
        ([make_wait("a", {"shema": {}})], "/0/config/shema", "did you mean 'schema'?"),
        ([make_wait("a", {"schema": {"type": 1}})], "/0/config/schema", "JSON Schema"),
        ([make_wait("a", {"when": "{{ input }}"})], "/0/config/when", "only 'payload'"),
        ([make_wait("a", node_timeout="later")], "/0/timeout", "'later'"),
        ([make_wait("a", retry={})], "/0/retry", "cannot have 'retry'"),
        ([make_wait("a", pending="a")], "/0/next/pending", "'pending'"),
        ([make_wait("a", done="a")], "/0/next/done", "no port 'done'"),
        ([make_wait("a", success="b")], "/0/next/success", "no node 'b'"),
        ([build_loop(timeout="each")], "/0/next/timeout", "no port 'timeout'"),
        ([make_node("a", "transform")], "/0/config/value", "'value' is required"),
        ([make_transform("a", {"x": ["{{ 1 + }}"]})], "/0/config/value/x/0", "1 +"),
        ([make_transform("a", "{{ 1 | lenght }}")], "/0/config/value", "lenght"),
        ([make_transform("a", "{{ imput }}")], "/0/config/value", "'imput'; did you mean 'input'?"),
        ([make_transform("a", "{{ nodes.b }}")], "/0/config/value", "no node 'b'"),
        ([make_transform("a", "{{ result }}")], "/0/config/value", "'result'"),
        ([make_transform("a", "{{ loop.item }}")], "/0/config/value", "only in a loop"),
        ([make_transform("a", "{{ error.mesage }}")], "/0/config/value", "'mesage'"),
        ([make_transform("a", "{{ callback_url('a') }}")], "/0/config/value", "'a' is not one"),
        ([make_transform("a", guards={"pre": [{"check": "x > 1"}]})], "/0/guards/pre/0/check", "plain text"),
        ([make_node("a", "condition", {"when": "x > 1"})], "/0/config/when", "plain text"),
        ([make_node("a", "condition", {"when": "{{ 1 }} > 1"})], "/0/config/when", "exactly one"),
        (
            [make_node("a", "condition", {"when": True, "mode": "{{ input }}"})],
            "/0/config/mode",
            "defines the graph structure",
        ),
        *(
            ([build_switch(port)], "/0/config/cases/0/port", f"'{port}'")
            for port in ("waiting", "pending", "error", "undo")
        ),
        ([build_switch("success", "branch")], "/0/config/cases", "'success'"),
        ([make_node("a", "delay")], "/0/config", "'duration' or 'until' is required"),
        ([make_node("a", "loop", {"items": 1, "while": True})], "/0/config", "'items' and 'while'"),
        (
            [make_node("a", "loop", {"while": True, "concurrency": 2})],
            "/0/config",
            "'while' and 'concurrency'",
        ),
        ([make_node("a", "loop", {"items": 1, "concurrency": 1001})], "/0/config/concurrency", "1000"),
        (
            [build_loop(success="a"), make_transform("a", "{{ nodes.each.results }}")],
            "/1/config/value",
            "'collect: true'",
        ),
        ([build_loop(success="a"), make_node("a", "break")], "/1", "outside a loop"),
        (
            [build_loop(body="a"), make_transform("a", undo="b"), make_node("b", "continue")],
            "/2",
            "outside a loop",
        ),
        (
            [
                build_loop(body="w", success="a"),
                make_wait("w"),
                make_transform("a", "{{ callback_url('w') }}"),
            ],
            "/2/config/value",
            "inside the loop 'each'",
        ),
        ([make_node("a", "join")], "/0", "no parallel references the join 'a'"),
        ([make_node("a", "parallel")], "/0/next/lanes", "at least one target in 'lanes'"),
        ([make_node("a", "parallel", lanes=["b", "b"]), make_transform("b")], "/0/next/lanes", "'b'"),
        (
            [make_node("a", "parallel", {"join": "b"}, lanes="b"), make_transform("b")],
            "/0/config/join",
            "'b'",
        ),
        (
            [
                make_transform("a", success=["p", "j"]),
                make_node("p", "parallel", {"join": "j"}, lanes="b"),
                make_transform("b"),
                make_node("j", "join"),
            ],
            "/0/next/success",
            "join 'j'",
        ),
    ],
)
def test_node_problem_is_reported_once_with_path(nodes, json_pointer, expected_message):
    ((actual_pointer, message),) = collect_problems(*nodes)

    assert actual_pointer == f"/nodes{json_pointer}"
    assert expected_message in message


@pytest.mark.parametrize(
    ("fields", "json_pointer", "expected_message"),
    [
        ({"varables": {}}, "/varables", "did you mean 'variables'?"),
        ({"timeout": "never"}, "/timeout", "'never'"),
        ({"output": "{{ nodes.b }}"}, "/output", "'b'"),
        ({"input_schema": {"$ref": "other.json"}}, "/input_schema", "JSON Schema"),
        ({"threads": [{"name": "t", "start": "b"}]}, "/threads/0/start", "'b'"),
        ({"threads": [{"name": "t", "start": "a"}] * 2}, "/threads/1/name", "'t' is used twice"),
    ],
)
def test_top_level_problem_is_reported_once_with_path(fields, json_pointer, expected_message):
    ((actual_pointer, message),) = collect_problems(make_transform("a"), **fields)

    assert actual_pointer == json_pointer
    assert expected_message in message


def test_all_problems_are_reported_in_node_order():
    reported = collect_problems(
        make_transform("a", "{{ x }}", success="z") | {"extra": 1}, make_node("b", "?"), name=1
    )

    assert [json_pointer for json_pointer, _ in reported] == [
        "/name",
        "/nodes/0/extra",
        "/nodes/0/next/success",
        "/nodes/0/config/value",
        "/nodes/1/type",
    ]


def test_cycle_is_valid_and_unreachable_node_warns():
    graph = compile_definition({"nodes": [make_transform("a", success="a"), make_transform("b")]}, NODE_TYPES)

    assert graph.warnings == [(("nodes", 1), "the node 'b' is unreachable")]


def test_schema_is_not_compiled_as_template():
    assert (
        compile_definition({"nodes": [make_wait("a", {"schema": {"const": "{{ ( }}"}})]}, NODE_TYPES).warnings
        == []
    )

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from switchyard.console.editor import node_form, yaml_emitter
from switchyard.console.editor.operations import AddNode, EditEdge, RemoveNode, SetField, apply_edit
from switchyard.definition.parser import parse_definition
from switchyard.effects.registry import NODE_TYPES
from switchyard.values.errors import ConflictError
from switchyard.values.json import decode, encode
from switchyard.values.limits import Limits

LIMITS = Limits()
# The same workflow in different YAML styles.
SOURCE_STYLES = [
    """\
# note 1
nodes:  # note 2
  # note 3
  - id: a  # note 4
    type: condition
    config:
      when: "{{ input.x }} # no comment"  # note 5
    next:
      true: b  # note 6
      # note 7
      false: [b, c]

  - id: b
    type: script
    config:
      code: |  # note 8
        1  # Python's own
    next:
      - c  # note 9
  - {id: c, type: end}  # note 10
# note 11
output: 1
""",
    """\
nodes:
- type: condition # note 1
  id: a
  next: {True: b, false: [b, c]} # note 2
  config:
-
  id: b
  type: script
  next: c
- id: c
  type: end # note 3""",
    """\
--- # note 1
{"nodes": [  # note 2
  {"id": "a", "type": "condition", "next": {"true": "b", "false": ["b", "c"]}},  # note 3
  {"id": "b", "type": "script", "next": "c"},
  {"id": "c", "type": "end"}
]}
""",
]

json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False).map(
        lambda number: decode(encode(number))
    )
    | st.decimals(allow_nan=False, allow_infinity=False, places=2, min_value=-999, max_value=999)
    | st.text()
    | st.text("a1 #:-\n'\"{}é😀")
    | st.sampled_from(["true", "null", "<<", "1e3", "{{ a }}", "a\nb\n", "a\n  \nb"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=8,
)


def parse_yaml(source):
    return parse_definition(source.encode(), "yaml", LIMITS, NODE_TYPES)


def find_comments(source):
    return sorted(re.findall(r"# note \d+", source))


def create_edit_strategy(ids):
    nodes, ports = st.sampled_from(ids), st.sampled_from(["success", "true", "false", "error"])
    fields = st.sampled_from(["output", "config.value", "config.inputs"])
    return st.one_of(
        st.builds(AddNode, type=st.sampled_from(list(NODE_TYPES))),
        st.builds(RemoveNode, node=nodes),
        st.builds(EditEdge, node=nodes, port=ports, target=nodes),
        st.builds(
            SetField, node=nodes, field=fields, text=st.just("") | json_values.map(yaml_emitter.emit_flow)
        ),
        st.builds(
            SetField, node=nodes, field=st.just("config.code"), text=st.sampled_from(["", "1", "a\nb\n"])
        ),
        st.builds(SetField, node=nodes, field=st.just("id"), text=st.just("_".join([*ids, "x"]))),
    )


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(SOURCE_STYLES), st.data())
def test_edits_produce_expected_value_and_preserve_comments(source, data):
    for _ in range(4):
        expected = parse_yaml(source)
        ids = [node["id"] for node in expected["nodes"]]
        edit = data.draw(create_edit_strategy(ids) if ids else st.just(AddNode(do="add", type="end")))
        edit.apply(expected, LIMITS)

        text, _ = apply_edit(source, edit, LIMITS)

        assert parse_yaml(text) == expected
        assert find_comments(text) == find_comments(source)
        source = text


@settings(derandomize=True, deadline=None, max_examples=200)
@given(json_values)
def test_emitted_yaml_round_trips(value):
    assert encode(parse_yaml(yaml_emitter.emit_document({"value": value}))) == encode({"value": value})


@settings(derandomize=True, deadline=None, max_examples=200)
@given(json_values)
def test_form_field_text_round_trips(value):
    node = {"type": "transform", "config": {"value": value}}
    (text,) = [text for field, text in node_form.get_fields_with_text(node) if field.name == "config.value"]
    assert encode(node_form.parse_field(node, "config.value", text, LIMITS)) == encode(value)


def test_edit_changes_only_affected_lines():
    text, _ = apply_edit(SOURCE_STYLES[0], EditEdge(do="connect", node="a", port="error", target="c"), LIMITS)
    assert text == SOURCE_STYLES[0].replace("[b, c]\n", "[b, c]\n      error: c\n")


def test_edit_preserves_whitespace_and_scalar_literals():
    source = (
        "nodes:\n"
        "  - id: a\t# note 1\n    type: script\n    config:\n      code: |\t# note 2\n  \n        1\n    next\t:\n"
        "  - id: b\n    type: http\n    config: {query: {postcode: 01067, version: 2.10}}\n"
    )
    text, _ = apply_edit(source, EditEdge(do="connect", node="a", port="success", target="b"), LIMITS)
    assert text == source.replace("next\t:", "next: b")

    text, _ = apply_edit(text, SetField(do="set", node="b", field="config.json", text="10.50"), LIMITS)
    assert (
        encode(parse_yaml(text)["nodes"][1]["config"])
        == b'{"query":{"postcode":"01067","version":2.10},"json":10.50}'
    )


def test_node_rename_updates_edges_joins_and_threads():
    source = """\
nodes:
  - {id: fan, type: parallel, config: {join: old}, next: {lanes: [a]}}
  - {id: a, type: transform, next: old}
  - {id: old, type: join}
threads: [{name: main, start: old}]
"""
    edit = SetField(do="set", node="old", field="id", text="new")
    assert apply_edit(source, edit, LIMITS) == (source.replace("old", "new"), "new")


def test_edit_of_anchored_value_is_rejected():
    source = (
        "nodes:\n- {id: a, type: delay, config: &nap {duration: 1}}\n- {id: b, type: delay, config: *nap}\n"
    )
    with pytest.raises(ConflictError, match="anchor"):
        apply_edit(source, SetField(do="set", node="a", field="config.duration", text="2"), LIMITS)


@pytest.mark.parametrize("type", NODE_TYPES)
def test_form_covers_all_config_fields(type):
    names = {field.name for field, _ in node_form.get_fields_with_text({"type": type})}
    config = NODE_TYPES[type].config.model_json_schema().get("properties", {})
    assert {name for name in names if "." in name} == {f"config.{name}" for name in config}
    assert ("retry" in names) == NODE_TYPES[type].supports_retry


@pytest.mark.parametrize(
    "source",
    [
        "",
        "7",
        "nodes:",
        "nodes: {a: 1}",
        "nodes: [1, null, {id: 5}, {id: a}, {id: a}]\nthreads: [1, {start: a}]",
        "nodes: [{id: a, type: [x], config: 3, next: {x: {y: 1}}}]",
        "nodes: [{id: a, type: switch, config: {cases: [1, {port: [2]}, {port: ''}], mode: {}}, next: a}]",
        "nodes: [{id: a, type: switch, config: {cases: 1}}]",
        "nodes: [{id: a, type: parallel, config: {join: [a]}, next: {join: a, '': [a, a, gone]}}]",
        "nodes: [{id: '', type: end}]",
        "\t\x00",
        "a: 1\n---\nb: 2",
    ],
)
def test_incomplete_source_renders_diagram_or_diagnostics(console, source):
    draft = {"key": "", "source": source, "selected": "a"}
    assert 'id="diagnostics"' in console.post("/editor/draft", json=draft).raise_for_status().json()["html"]
    for edit in (
        {"do": "add", "type": "end"},
        {"do": "remove", "node": "a"},
        {"do": "connect", "node": "a", "port": "join", "target": "a"},
        {"do": "set", "node": "a", "field": "config.mode", "text": "x"},
    ):
        assert console.post("/editor/draft", json=draft | {"edit": edit}).status_code in (200, 400, 409)


@pytest.mark.parametrize("config", ["", "    config: {code: x}\n"])
def test_short_multiline_script_uses_literal_style(config):
    start = "nodes:\n  - id: a\n    type: script\n"
    edit = SetField(do="set", node="a", field="config.code", text="x = 1\nx + 1")

    text, _ = apply_edit(start + config, edit, LIMITS)

    assert text == f"{start}    config:\n      code: |-\n        x = 1\n        x + 1\n"


def test_query_field_preserves_scalar_literals():
    edit = SetField(do="set", node="a", field="config.query", text="{postcode: 01067, phone: +15550100}")
    text, _ = apply_edit("nodes: [{id: a, type: http}]", edit, LIMITS)
    assert parse_yaml(text)["nodes"][0]["config"]["query"] == {"postcode": "01067", "phone": "+15550100"}

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from switchyard.definition.parser import parse_definition
from switchyard.definition.source_map import SourceMap, locate_syntax_error
from switchyard.effects.registry import NODE_TYPES
from switchyard.values.json import MalformedError
from switchyard.values.limits import Limits

YAML = b"""\
# A comment
nodes:
  - id: a
    config: &shared {when: yes}
    next: {True: b, false: [b, c]}
  - {id: b, config: *shared, next: c}
"""
JSON = '\ufeff{\r\n\t"nodes": [\r\n\t\t{"é\\"{": "]", "\\u0069d": [1, null]}\r\n\t]\r\n}'.encode()


@pytest.mark.parametrize(
    ("path", "position"),
    [
        ((), (2, 1)),
        (("nodes", 0), (3, 5)),
        (("nodes", 0, "next", "true"), (5, 12)),
        (("nodes", 0, "next", "false", 1), (5, 32)),
        (("nodes", 0, "type"), (3, 5)),
        (("nodes", 1, "config", "when"), (6, 13)),
        (("nodes", 1, "next", "success", 0), (6, 30)),
    ],
)
def test_yaml_path_maps_to_node_or_nearest_ancestor(path, position):
    assert SourceMap(YAML, "yaml").get_position(path) == position


def test_json_with_bom_tabs_and_escapes():
    source_map = SourceMap(JSON, "json")

    assert source_map.get_position(("nodes", 0, 'é"{')) == (3, 4)
    assert source_map.get_position(("nodes", 0, "id", 1)) == (3, 32)


@pytest.mark.parametrize(
    ("source", "syntax", "position", "expected_message"),
    [
        (b"a: 1\na: 2", "yaml", (2, 1), "twice"),
        (b"a:\n\t- 1", "yaml", (2, 1), "not valid YAML"),
        (b'{"a": 1,\n  "b" 2}', "json", (2, 7), "expecting ':'"),
        (b'{"a": 1,\n "a": 2}', "json", (2, 2), "twice"),
        ('{"a": 1,\n "é": NaN}'.encode(), "json", (2, 7), "invalid character"),
        (b"[" * 5000, "json", (1, 1), "nested"),
    ],
)
def test_syntax_error_has_position(source, syntax, position, expected_message):
    with pytest.raises(MalformedError) as exc_info:
        parse_definition(source, syntax, Limits(), NODE_TYPES)

    actual_position, message = locate_syntax_error(source, syntax, exc_info.value)

    assert actual_position == position
    assert expected_message in message


@settings(derandomize=True, database=None, deadline=None)
@given(st.text('{}[]",:\\\n a1-&*?').map(str.encode) | st.binary(), st.sampled_from(["json", "yaml"]))
def test_arbitrary_source_yields_position(source, syntax):
    assert min(SourceMap(source, syntax).get_position(("a", 0))) >= 1


def test_positions_account_for_tabs_and_blank_lines():
    source = b"a: |\t# note\n \n    text\nb:\t{c: 1}\t# note\n"
    assert SourceMap(source, "yaml").get_position(("b", "c")) == (4, 5)

import json
import subprocess
import sys

import jsonschema_rs
import pytest

from scripts.generate_files import ROOT
from switchyard.definition.json_schema import build_definition_schema
from switchyard.definition.parser import SYNTAX_BY_EXTENSION, parse_definition
from switchyard.effects.registry import NODE_TYPES
from switchyard.values.limits import Limits
from tests.support.api import assert_status, generate_name
from tests.support.nodes import node, value

VALID_DEFINITION = "nodes:\n  - {id: a, type: transform, config: {value: 1}}\n"
INVALID_DEFINITION = """\
nodes:
  - id: first
    type: transfrom
  - id: second
    type: delay
    config: {duration: 1s}
    next: frist
"""
EXPECTED_DIAGNOSTICS = [
    "bad.yaml:3:5: unknown node type 'transfrom'; did you mean 'transform'?",
    "bad.yaml:7:5: there is no node 'frist'; did you mean 'first'?",
]


def test_validate_reports_error_positions_offline(offline_cli):
    result = offline_cli(
        "validate",
        offline_cli.write_file("good.yaml", VALID_DEFINITION),
        offline_cli.write_file("bad.yaml", INVALID_DEFINITION),
        code=1,
    )

    assert result.stdout.splitlines() == EXPECTED_DIAGNOSTICS
    assert "2 problems in 2 files" in result.stderr


def test_validate_warns_about_invalid_file_name(offline_cli):
    result = offline_cli("validate", offline_cli.write_file("My Flow.yaml", VALID_DEFINITION))

    assert result.stdout.startswith("My Flow.yaml:1:1: warning: it cannot be published under the file's name")


def test_validate_accepts_directory_with_only_warnings(offline_cli):
    offline_cli.write_file("flows/a.json", {"nodes": [value("a", 1), value("lost", 2)]})

    [diagnostic] = offline_cli("validate", "flows", "--json").json

    assert diagnostic | {"message": ""} == {
        "file": "flows/a.json", "line": 10, "column": 3, "pointer": "/nodes/1", "message": "", "severity": "warning"
    }  # fmt: skip


@pytest.mark.parametrize(
    ("name", "text", "start"),
    [
        ("a.yaml", "nodes:\n  - id: [\n", "a.yaml:3:1: not valid YAML"),
        ("a.json", '{"nodes":\n  [}', "a.json:2:4: not valid JSON"),
        ("a.yaml", "", "a.yaml:1:1: a definition must be an object"),
    ],
)
def test_validate_and_publish_report_syntax_error_position(cli, name, text, start):
    cli.write_file(name, text)

    assert cli("validate", name, code=1).stdout.startswith(start)
    assert cli.run_expecting_error("publish", name).startswith(start)


def test_publish_creates_version_only_on_change(cli):
    key = generate_name()
    file = cli.write_file(f"{key}.yaml", VALID_DEFINITION)

    assert cli("publish", file).stdout == f"✓ {key} v1 published\n"
    assert cli("publish", file).stdout == f"✓ {key} v1 unchanged\n"
    cli.write_file(file, VALID_DEFINITION + "description: Second thoughts\n")
    assert [
        (workflow["version"], workflow["changed"]) for workflow in cli("publish", file, "--json").json
    ] == [(2, True)]

    [row] = [line for line in cli("workflows").stdout.splitlines() if key in line]
    assert row.split()[:3] == [key, "2", "enabled"]
    assert row.endswith("Second thoughts")
    assert key in [workflow["key"] for workflow in cli("workflows", "--json").json]


def test_publish_is_all_or_nothing(cli, api):
    key = generate_name()

    result = cli(
        "publish",
        cli.write_file(f"{key}.yaml", VALID_DEFINITION),
        cli.write_file("bad.yaml", INVALID_DEFINITION),
        code=1,
    )

    assert result.stderr.splitlines() == EXPECTED_DIAGNOSTICS
    assert_status(api.get(f"/workflows/{key}"), 404)


def test_publish_rejects_invalid_and_duplicate_keys(cli):
    assert "not a workflow key" in cli.run_expecting_error(
        "publish", cli.write_file("my flow.yaml", VALID_DEFINITION)
    )
    assert "Rename one" in cli.run_expecting_error(
        "publish", cli.write_file("a.yaml", VALID_DEFINITION), cli.write_file("b/a.yml", VALID_DEFINITION)
    )


def test_schema_prints_a_valid_json_schema(offline_cli):
    schema = offline_cli("schema").json

    assert jsonschema_rs.meta.is_valid(schema)
    assert schema == json.loads(json.dumps(build_definition_schema(NODE_TYPES)))


@pytest.mark.parametrize(
    ("node_spec", "is_valid"),
    [
        (node("a", "loop", {"items": "{{ input.all }}", "concurrency": "{{ input.n }}"}), True),
        (node("a", "switch", {"cases": [{"when": "{{ true }}", "port": "x"}]}, next={"x": None}), True),
        (node("a", "break"), True),
        (node("a", "loop", {"items": 3, "concurrency": "many"}), False),
        (node("a", "delay", {"duraton": "1s"}), False),
        (node("a", "delay"), False),
        (node("a", "dealy"), False),
        (value("a", 1, nxet="b"), False),
    ],
)
def test_schema_validates_node_config_and_allows_expressions(node_spec, is_valid):
    assert jsonschema_rs.is_valid(build_definition_schema(NODE_TYPES), {"nodes": [node_spec]}) == is_valid


def test_schema_accepts_all_examples():
    for path in (ROOT / "examples").rglob("*"):
        if path.suffix in SYNTAX_BY_EXTENSION and path.parent.name != "tests":
            document = parse_definition(
                path.read_bytes(), SYNTAX_BY_EXTENSION[path.suffix], Limits(), NODE_TYPES
            )
            jsonschema_rs.validate(build_definition_schema(NODE_TYPES), document)


def test_help_imports_no_heavy_modules():
    script = (
        "import sys; from switchyard.cli.main import app\n"
        "for words in ([], ['run'], ['cancel'], ['keys', 'create']):\n"
        "    app([*words, '--help'], standalone_mode=False)\n"
        "print(*sys.modules, file=sys.stderr)"
    )

    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)

    assert "Write workflows:" in result.stdout
    assert not {"rich", "httpx", "msgspec", "fastapi", "switchyard.definition"} & set(result.stderr.split())


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("va", "validate"), ("executions --status in", "in_progress"), ("keys re", "revoke")],
)
def test_shell_completion_of_commands_and_values(offline_cli, typed, expected):
    offline_cli.environment |= {
        "_SWITCHYARD_COMPLETE": "complete_bash",
        "COMP_WORDS": f"switchyard {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }

    assert offline_cli().stdout.split() == [expected]


def test_validate_rejects_import_missing_from_sandbox(offline_cli):
    offline_cli.write_file(
        "flow.yaml",
        "nodes:\n  - id: a\n    type: script\n    config:\n      code: |\n  \n        import pandas\n",
    )

    result = offline_cli("validate", "flow.yaml", code=1)

    assert (
        "flow.yaml:5:7: line 2 of 'code': the sandbox has no module 'pandas'" in result.stdout + result.stderr
    )

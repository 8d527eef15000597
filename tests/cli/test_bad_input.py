"""Each usage error prints one line with a hint, and exits with code 1."""

from uuid import uuid4

import pytest

from tests.support.nodes import node, value
from tests.support.service import find_free_port


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (("validate", "gone.yaml"), "Cannot read gone.yaml: No such file or directory. Check the path."),
        (("validate", "."), "contains no .yaml"),
        (("publish", "gone.yaml"), "Cannot read gone.yaml"),
        (("run", "gone.yaml"), "Cannot read gone.yaml"),
        (("run", "x", "--input", "@gone.json"), "Cannot read gone.json"),
        (("run", "x", "--input", "{name: 1}"), "--input is not valid JSON"),
        (("run", "x", "--input", "NaN"), "--input is not valid JSON"),
        (("run", "x", "--input", b'"caf\xe9"'), "--input is not valid UTF-8"),
        (("run", "x", "--input", "-"), "Standard input is not valid JSON"),
        (("run", "x", "--label", "a"), "Write NAME:VALUE"),
        (("run", "no-such-flow"), "'switchyard workflows' lists them"),
        (("show", str(uuid4())), "'switchyard executions' lists them"),
        (("show", "../queue"), "'switchyard executions' lists them"),
        (("watch", "12"), "'switchyard executions' lists them"),
        (("executions", "--status", "done"), "'completed'"),
        (("executions", "--created-after", "tuesday"), "Pass an ISO timestamp"),
        (("emit", b"\xff", "1"), "not valid UTF-8"),
        (("keys", "revoke", "no-such-key"), "'switchyard keys' lists them"),
        (("cancel",), "Pass either"),
        (("retry", "12", "--workflow", "x"), "Pass either"),
        (("cancel", "12", "--dry-run"), "--dry-run requires filters"),
        (("work", "q", "--", "no-such-program"), "Check that it exists"),
    ],
)
def test_invalid_argument_prints_hint(cli, arguments, hint):
    assert hint in cli.run_expecting_error(*arguments)


def test_input_file_syntax_error_has_line_and_column(offline_cli):
    offline_cli.write_file("in.json", '{\n  "né": NaN\n}')

    line = offline_cli.run_expecting_error("run", "x", "--input", "@in.json")

    assert line == "in.json is not valid JSON at line 2, column 9: invalid character."


def test_input_schema_violations_are_listed(cli, api):
    key = api.publish(
        value("a", 1), input_schema={"properties": {"n": {"type": "number"}}, "required": ["m"]}
    )

    line = cli.run_expecting_error("run", key, "--input", '{"n": "x"}')

    assert '/n: "x" is not of type "number"' in line
    assert '"m" is a required property' in line


@pytest.mark.parametrize(
    ("settings", "hint"),
    [
        ({"url": None, "key": None}, "Start one with 'switchyard serve'"),
        ({"key": None}, "Set SWITCHYARD_KEY"),
        ({"key": "wrong"}, "rejected the API key. Check SWITCHYARD_KEY"),
        ({"key": "clé"}, "Check SWITCHYARD_KEY"),
        ({"url": "localhost:8080"}, "should be an address such as"),
        ({"url": "http://127.0.0.1:99999"}, "should be an address such as"),
    ],
)
def test_invalid_setting_prints_hint(cli, settings, hint):
    cli.configure(**settings)

    assert hint in cli.run_expecting_error("workflows")


@pytest.mark.parametrize("command", [("executions",), ("run", "x"), ("watch", "x", "--json")])
def test_unreachable_server_prints_hint(cli, command):
    cli.configure(url=f"http://127.0.0.1:{find_free_port()}")

    assert "Check that the server is running" in cli.run_expecting_error(*command)


def test_url_with_v1_suffix_prints_hint(cli, service):
    cli.configure(url=f"{service.url}/v1")

    assert "without /v1" in cli.run_expecting_error("workflows")


def test_hints_name_cli_options(cli, api):
    id = api.start_execution(api.publish(node("paid", "wait", {})))
    api.wait_until_waiting(id)
    assert "add --node" in cli.run_expecting_error("resume", id)

    cli("cancel", id)
    assert "--from start" in cli.run_expecting_error("retry", id)

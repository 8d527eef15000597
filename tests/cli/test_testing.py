"""`switchyard test`. The files in `cases/` cover stub behaviour; these tests cover failure reporting."""

from pathlib import Path

import psutil
import pytest

from tests.support.waiting import wait_until

CASES = Path(__file__).with_name("cases")

DOUBLING_DEFINITION = """\
nodes:
  - {id: ask, type: wait, config: {schema: {type: integer}}, next: double}
  - {id: double, type: transform, config: {value: {twice: "{{ prev * 2 }}", ok: true}}}
"""


@pytest.fixture
def run_failing_case(offline_cli):
    """Return a function that runs one failing case and returns its diagnostic lines."""

    def run(case, definition=DOUBLING_DEFINITION):
        offline_cli.write_file("flow.yaml", definition)
        offline_cli.write_file("tests/flow.yaml", f"cases:\n  - name: one\n    {case}\n")
        result = offline_cli("test", "flow.yaml", code=1)
        return [line.strip() for line in result.stdout.splitlines()[2:] or result.stderr.splitlines()]

    return run


def test_cases_for_every_stub_type_pass(offline_cli):
    results = offline_cli("test", CASES, "--json").json

    case_count = sum(path.read_text().count("- name:") for path in CASES.glob("tests/*"))
    assert [result["passed"] for result in results] == [True] * case_count
    seconds = {result["name"]: result["simulated_seconds"] for result in results}
    assert seconds["a month passes at once"] == 30 * 86_400
    assert seconds["a rate spaces calls out"] == 120
    assert seconds["Retry-After is honoured"] == 600


def test_case_option_filters_by_name(offline_cli):
    result = offline_cli("test", CASES, "--case", "A MONTH")

    assert result.stdout.splitlines()[1:] == ["  ✓ a month passes at once  30d simulated"]
    assert result.stderr == "✓ 1 case passed\n"
    assert "Check --case" in offline_cli.run_expecting_error("test", CASES, "--case", "no such name")


def test_mismatches_are_reported_at_expectation_position(run_failing_case):
    lines = run_failing_case(
        "answers: {ask: {output: 4}}\n"
        "    expect:\n"
        "      path: [ask]\n"
        "      output: {twice: 9, ok: 1, more: null}\n"
        "      nodes: {ask: {runs: 2}}"
    )

    assert lines == [
        'tests/flow.yaml:5:7: path: expected ["ask"], got ["ask", "double"]',
        "tests/flow.yaml:6:16: output.twice: expected 9, got 8",
        "tests/flow.yaml:6:26: output.ok: expected 1, got true",
        "tests/flow.yaml:6:33: output.more: expected null, got no such field",
        "tests/flow.yaml:7:21: nodes.ask.runs: expected 2, got 1",
    ]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("input: {}", "expected completed, got in_progress: 'answers' does not resolve ask"),
        ("answers: {ask: {output: text}}", "the stubbed 'output' of 'ask' is invalid: "),
        ("answers: {aks: {}}", "there is no node 'aks'; did you mean 'ask'?"),
        ("answers: {double: {}}", "'double' has type transform, which cannot be stubbed"),
        ("answers: {ask: {status: 500}}", "a stub for type wait has no 'status'"),
        ("expcet: {}", "did you mean 'expect'?"),
        ("expect: {status: in_progress, nodes: {double: {output: 1}}}", "'double' did not run"),
        (
            "answers: {ask: {output: 1}}\n    expect: {output: {twice: 2}}",
            "output.ok: expected no such field",
        ),
    ],
)
def test_invalid_case_reports_reason(run_failing_case, case, message):
    [line] = run_failing_case(case)

    assert line.startswith("tests/flow.yaml:")
    assert message in line


def test_http_node_requires_stub(run_failing_case):
    [line] = run_failing_case(
        "input: {}", "nodes: [{id: get, type: http, config: {url: 'https://shop.example'}}]"
    )

    assert line.endswith("'get' sends an HTTP request, but has no entry in 'answers'")


def test_missing_test_file_error_names_expected_path(offline_cli):
    offline_cli.write_file("flow.yaml", DOUBLING_DEFINITION)

    assert (
        offline_cli.run_expecting_error("test", "flow.yaml")
        == "flow.yaml has no cases. Write them in tests/flow.yaml."
    )


def test_signalled_script_is_not_reported_as_case_failure(offline_cli):
    offline_cli.write_file(
        "flow.yaml", "nodes: [{id: spin, type: script, config: {code: 'while True: pass'}}]"
    )
    offline_cli.write_file("tests/flow.yaml", "cases: [{name: one, expect: {output: 1}}]")
    running = offline_cli.start("test", "flow.yaml")
    command = psutil.Process(running.process.pid)

    [sandbox] = wait_until(lambda: [child for child in command.children() if child.cpu_times().user > 0.1])
    sandbox.terminate()

    assert "A signal stopped" in running.wait_for_exit(code=1).stderr


def test_decimals_are_compared_by_exact_value(run_failing_case):
    definition = 'nodes: [{id: add, type: transform, config: {value: ["{{ input + 0.2 }}", "{{ input }}"]}}]'

    lines = run_failing_case("input: 0.1\n    expect: {output: [0.30, 0.10000000000000000001]}", definition)

    (difference,) = [line for line in lines if "expected" in line]
    assert difference.endswith("output[1]: expected 0.10000000000000000001, got 0.1")

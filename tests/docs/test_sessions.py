"""The output and exit code checks for the shell sessions in the docs."""

import pytest

from tests.docs.sessions import Step


@pytest.mark.parametrize(
    ("expected_output", "output"),
    [
        ("", "any output"),
        ("1 execution", "Retried 1 execution\n"),
        ("transfer v1 queued", "transfer  v1\n  queued"),
        ('{"boxes": 1}', '{\n  "boxes":1\n}'),
        ("code … done", "code\nrunning\ndone"),
        ("exec…", "executions"),
        ('"…:30:00Z"', '"2030-01-01T06:30:00Z"'),
    ],
)
def test_matching_output_is_accepted(expected_output, output):
    Step("command", expected_output).check(output, 0)


@pytest.mark.parametrize(
    ("expected_output", "output"),
    [
        ("1 execution", "11 executions"),
        ("1 execution", "11 execution"),
        ("1 execution", "1 executions"),
        ("1 execution", "1execution"),
        ("11", "1 1"),
        ("length … 36", "length 136"),
        ("first … second", "second first"),
        ("a.b", "a-b"),
    ],
)
def test_different_output_is_rejected(expected_output, output):
    with pytest.raises(AssertionError, match="got exit code 0"):
        Step("command", expected_output).check(output, 0)


@pytest.mark.parametrize("expected_output", ["", "done"])
@pytest.mark.parametrize(("expected_exit_code", "exit_code"), [(0, 1), (1, 0), (1, 2)])
def test_different_exit_code_is_rejected(expected_output, expected_exit_code, exit_code):
    with pytest.raises(AssertionError, match=f"expected exit code {expected_exit_code}"):
        Step("command", expected_output, expected_exit_code).check("done", exit_code)


def test_expected_nonzero_exit_code_is_accepted():
    Step("command", "failed", expected_exit_code=1).check("failed", 1)

"""Compares the result of a test case with its expectation."""

from collections.abc import Iterator
from typing import Final

from switchyard.testing.cases import Expectation
from switchyard.testing.simulation import SimulatedExecution
from switchyard.values.formatting import truncate_text
from switchyard.values.json import Json, Path
from switchyard.values.terminal_text import format_json
from switchyard.values.validation_issues import ValidationIssue

_MAX_VALUE_CHARS: Final = 300


def check_unstarted_status(expect: Expectation, status: str, reason: str) -> list[ValidationIssue]:
    """Return the mismatches for a trigger that started no execution because of `reason`."""
    if expect.status == status:
        return []
    return [
        ValidationIssue(("expect", "status"), f"status: expected {expect.status}, got {status}: {reason}")
    ]


def check_expectation(expect: Expectation, execution: SimulatedExecution) -> Iterator[ValidationIssue]:
    runs = execution.list_node_runs()
    waiting = [run.node for run in runs if run.status == "waiting"]
    if execution.status != expect.status:
        error, reason = execution.error, ""
        if error:
            reason = (
                f": {error['message']} ({error['code']}{' at ' + error['node'] if error['node'] else ''})"
            )
        elif waiting:
            reason = f": 'answers' does not resolve {', '.join(dict.fromkeys(waiting))}"
        yield ValidationIssue(
            ("expect", "status"), f"status: expected {expect.status}, got {execution.status}{reason}"
        )
    exact_fields = {"path": [run.node for run in runs], "output": execution.output, "waiting": waiting}
    partial_fields = {"output_has": execution.output, "error": execution.error, "labels": execution.labels}
    for name, actual in (exact_fields | partial_fields).items():
        if name in expect.model_fields_set:
            yield from _diff_values(getattr(expect, name), actual, (name,), name in exact_fields)
    for node, expected in expect.nodes.items():
        node_runs = [run for run in runs if run.node == node]
        expected_fields = expected.model_dump(exclude_unset=True)
        if node_runs or expected_fields.keys() == {"runs"}:
            actual = {
                name: len(node_runs) if name == "runs" else getattr(node_runs[-1], name)
                for name in expected_fields
            }
            yield from _diff_values(expected_fields, actual, ("nodes", node), is_exact=False)
        else:
            yield ValidationIssue(("expect", "nodes", node), f"'{node}' did not run")


def _diff_values(expected: Json, actual: Json, path: Path, is_exact: bool) -> Iterator[ValidationIssue]:
    """Yield the mismatches. Unless `is_exact`, objects in `actual` may have additional fields."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for name, value in expected.items():
            if name in actual:
                yield from _diff_values(value, actual[name], (*path, name), is_exact)
            else:
                yield _create_mismatch((*path, name), _format_value(value), "no such field")
        for name in actual if is_exact else ():
            if name not in expected:
                yield _create_mismatch((*path, name), "no such field", _format_value(actual[name]))
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            yield from _diff_values(*pair, (*path, index), is_exact)
    elif expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
        yield _create_mismatch(path, _format_value(expected), _format_value(actual))


def _create_mismatch(path: Path, expected: str, actual: str) -> ValidationIssue:
    name = "".join(
        f"[{segment}]" if isinstance(segment, int) else f".{segment}" for segment in path
    ).removeprefix(".")
    return ValidationIssue(("expect", *path), f"{name}: expected {expected}, got {actual}")


def _format_value(value: Json) -> str:
    return truncate_text(format_json(value, indent=0), _MAX_VALUE_CHARS)

"""Runs test files and reports the results."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Final

from switchyard.cli.output.terminal import get_status_icon, print_json, print_stderr, print_stdout
from switchyard.effects.errors import AttemptInterruptedError
from switchyard.settings import read_settings
from switchyard.testing.effect_stubs import EffectStubs
from switchyard.testing.runner import run_case
from switchyard.testing.suite import Suite, find_test_files
from switchyard.values.command_error import CommandError
from switchyard.values.formatting import format_count, format_duration
from switchyard.values.json import Json
from switchyard.values.validation_issues import ValidationIssue

_MAX_DIAGNOSTICS_SHOWN: Final = 10


def run_suites(paths: list[Path], name_filter: str, as_json: bool) -> bool:
    """Run the cases in `paths` whose name contains `name_filter`. Return whether all passed."""
    limits = read_settings().limits
    suites = [Suite(source, limits) for source in find_test_files(paths, limits)]
    try:
        with closing(EffectStubs(limits)) as effect_stubs:
            results = [
                result
                for suite in suites
                for result in _run_suite(suite, name_filter, effect_stubs, not as_json)
            ]
    except AttemptInterruptedError:
        raise CommandError("A signal stopped the script process. Run the cases again.") from None
    if not results:
        raise CommandError(f"No case has {name_filter!r} in its name. Check --case.")
    failure_count = sum(not result["passed"] for result in results)
    if as_json:
        print_json(results)
    elif failure_count:
        print_stderr(
            get_status_icon("failed"), f"{failure_count:,} of {format_count(len(results), 'case')} failed"
        )
    else:
        print_stderr(get_status_icon("completed"), f"{format_count(len(results), 'case')} passed")
    return not failure_count


def _run_suite(
    suite: Suite, name_filter: str, effect_stubs: EffectStubs, should_print: bool
) -> Iterator[Json]:
    selected_cases = [
        (index, case)
        for index, case in enumerate(suite.spec.cases)
        if name_filter.lower() in case.name.lower()
    ]
    if selected_cases and should_print:
        print_stdout((str(suite.source.path), "bold"))
    for index, case in selected_cases:
        issues, simulated_seconds = run_case(suite, case, effect_stubs)
        diagnostics = suite.source.locate_problems(
            ValidationIssue(("cases", index, *path), message) for path, message in issues
        )
        if should_print:
            duration_text = f"  {format_duration(simulated_seconds)} simulated" if simulated_seconds else ""
            print_stdout(
                "  ",
                get_status_icon("failed" if diagnostics else "completed"),
                case.name,
                (duration_text, "dim"),
            )
            for diagnostic in diagnostics[:_MAX_DIAGNOSTICS_SHOWN]:
                print_stdout(f"      {diagnostic}")
            if len(diagnostics) > _MAX_DIAGNOSTICS_SHOWN:
                print_stdout((f"      and {len(diagnostics) - _MAX_DIAGNOSTICS_SHOWN:,} more", "dim"))
        yield {
            "file": str(suite.source.path),
            "name": case.name,
            "passed": not diagnostics,
            "simulated_seconds": simulated_seconds,
            "problems": [diagnostic._asdict() for diagnostic in diagnostics],
        }

"""Commands that validate, test and publish workflow definitions."""

import os
from pathlib import Path
from typing import Annotated

import typer

from switchyard.cli.arguments import AsJson
from switchyard.cli.command_base import print_error
from switchyard.cli.connection import open_client
from switchyard.values.command_error import CommandError
from switchyard.values.formatting import format_count

Definitions = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="YAML or JSON definitions, or directories of them.")
]


def validate(files: Definitions, as_json: AsJson = False) -> None:
    """Validate definitions offline.

    Prints each problem as FILE:LINE:COLUMN: MESSAGE. Exits with 1 on errors, but not on warnings.
    """
    from switchyard.cli.output.terminal import get_status_icon, print_json, print_stderr, print_stdout
    from switchyard.settings import read_settings
    from switchyard.testing.source_files import (
        Diagnostic,
        InvalidSourceError,
        SourceFile,
        expand_paths,
    )

    limits = read_settings().limits
    sources = [SourceFile(path, limits) for path in expand_paths(files)]
    diagnostics: list[Diagnostic] = []
    for source in sources:
        diagnostics += source.check_file_name()
        try:
            diagnostics += source.locate_problems(source.compile().warnings, "warning")
        except InvalidSourceError as error:
            diagnostics += error.diagnostics
    error_count = sum(diagnostic.severity == "error" for diagnostic in diagnostics)
    if as_json:
        print_json([diagnostic._asdict() for diagnostic in diagnostics])
    else:
        for diagnostic in diagnostics:
            print_stdout((str(diagnostic), "yellow" if diagnostic.severity == "warning" else ""))
        summary = format_count(error_count, "problem") if error_count else "No problems"
        print_stderr(
            get_status_icon("failed" if error_count else "completed"),
            f"{summary} in {format_count(len(sources), 'file')}",
        )
    raise typer.Exit(1 if error_count else 0)


def test(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="Test files. A definition or a directory selects the test files in the adjacent tests/.",
        ),
    ],
    case: Annotated[str, typer.Option(metavar="TEXT", help="Only cases whose name contains TEXT.")] = "",
    as_json: AsJson = False,
) -> None:
    """Run test cases against definitions offline.

    Waits and calls are stubbed with the case's 'answers', and time is simulated. Exits with 1 if a case fails.
    """
    from switchyard.cli.output.test_report import run_suites

    try:
        passed = run_suites(files, case, as_json)
    except CommandError as error:
        print_error(error)
        passed = False
    # A sandbox thread may still be returning from its last callback, which aborts the process during
    # interpreter shutdown. All output has been flushed.
    os._exit(0 if passed else 1)


def publish(files: Definitions, as_json: AsJson = False) -> None:
    """Publish definitions, using each file's name as its key.

    If any is invalid, none is published. An unchanged definition keeps its version.
    """
    from msgspec.structs import asdict

    from switchyard.cli.output.terminal import get_status_icon, print_json, print_stdout
    from switchyard.cli.publishing import load_definition_files, publish_definition_files
    from switchyard.testing.source_files import expand_paths

    sources = load_definition_files(expand_paths(files))
    published = []
    with open_client() as client:
        for workflow, is_new in publish_definition_files(client, sources):
            published.append(asdict(workflow) | {"changed": is_new})
            if not as_json:
                status_label = ("published", "green") if is_new else ("unchanged", "dim")
                print_stdout(
                    get_status_icon("completed"),
                    (workflow.key, "bold"),
                    f" v{workflow.version} ",
                    status_label,
                )
    if as_json:
        print_json(published)


def schema() -> None:
    """Print the JSON Schema of definitions, for editors."""
    from switchyard.cli.output.terminal import print_json
    from switchyard.definition.json_schema import build_definition_schema
    from switchyard.effects.registry import NODE_TYPES

    print_json(build_definition_schema(NODE_TYPES))

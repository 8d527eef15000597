"""Publishes definition files through the API."""

from collections.abc import Iterator
from pathlib import Path

from switchyard.cli.output.terminal import print_stderr
from switchyard.client import ApiError, Client, Remark, Workflow
from switchyard.settings import read_settings
from switchyard.testing.source_files import Diagnostic, InvalidSourceError, SourceFile
from switchyard.values.command_error import CommandError
from switchyard.values.validation_issues import ValidationIssue


def load_definition_files(paths: list[Path]) -> list[SourceFile]:
    limits = read_settings().limits
    sources: dict[str, SourceFile] = {}
    for path in paths:
        source = SourceFile(path, limits)
        if (duplicate := sources.setdefault(source.key, source)) is not source:
            raise CommandError(
                f"{duplicate.path} and {path} would both be the workflow '{source.key}'. Rename one."
            )
    return list(sources.values())


def publish_definition_files(client: Client, sources: list[SourceFile]) -> Iterator[tuple[Workflow, bool]]:
    """Publish `sources`, yielding each workflow and whether it changed. If any is invalid, publish none."""
    diagnostics: list[Diagnostic] = []
    for source in sources:
        try:
            client.validate(source.raw, syntax=source.syntax)
        except ApiError as error:
            if error.status not in (400, 413, 422):
                raise
            diagnostics += _locate_errors(source, error)
    if diagnostics:
        raise InvalidSourceError(diagnostics)
    for source in sources:
        workflow, is_new = client.publish(source.key, source.raw, syntax=source.syntax)
        for warning in source.locate_problems(map(_convert_remark, workflow.warnings), "warning"):
            print_stderr((str(warning), "yellow"))
        yield workflow, is_new


def _locate_errors(source: SourceFile, error: ApiError) -> list[Diagnostic]:
    if error.errors:
        return source.locate_problems(map(_convert_remark, error.errors))
    try:
        # The server reports no position for a syntax error, so parse locally.
        source.document  # noqa: B018
    except InvalidSourceError as syntax_error:
        return syntax_error.diagnostics
    return source.locate_problems([ValidationIssue((), error.detail)])


def _convert_remark(remark: Remark) -> ValidationIssue:
    segments = remark.pointer.split("/")[1:]
    return ValidationIssue(
        tuple(segment.replace("~1", "/").replace("~0", "~") for segment in segments), remark.message
    )

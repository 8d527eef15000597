"""Definition and test files, with diagnostics in the form `file:line:column: message`."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from switchyard.definition.compiler import InvalidDefinitionError, compile_definition
from switchyard.definition.graph import Graph
from switchyard.definition.models import validate_workflow_key
from switchyard.definition.parser import SYNTAX_BY_EXTENSION, parse_definition
from switchyard.definition.source_map import SourceMap, locate_syntax_error
from switchyard.effects.registry import NODE_TYPES
from switchyard.values.command_error import CommandError
from switchyard.values.files import read_file
from switchyard.values.json import Json, MalformedError, format_pointer
from switchyard.values.limits import Limits
from switchyard.values.terminal_text import escape_control_characters
from switchyard.values.validation_issues import ValidationIssue


class Diagnostic(NamedTuple):
    file: str
    line: int
    column: int
    pointer: str
    message: str
    severity: str = "error"

    def __str__(self) -> str:
        prefix = "warning: " if self.severity == "warning" else ""
        return escape_control_characters(f"{self.file}:{self.line}:{self.column}: {prefix}{self.message}")


class InvalidSourceError(CommandError):
    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__("\n".join(map(str, diagnostics)))
        self.diagnostics = diagnostics


class SourceFile:
    def __init__(self, path: Path, limits: Limits) -> None:
        self.path, self._limits = path, limits
        self.raw = read_file(path)
        self.syntax = SYNTAX_BY_EXTENSION.get(path.suffix.lower(), "yaml")

    @property
    def key(self) -> str:
        try:
            return validate_workflow_key(self.path.stem)
        except ValueError as error:
            raise CommandError(f"{self.path}: the file's name is its key, and {error}.") from None

    def check_file_name(self) -> list[Diagnostic]:
        """Warn if the file name is not a valid key. Not an error: the text may be piped, or sent by API."""
        try:
            validate_workflow_key(self.path.stem)
        except ValueError as error:
            message = f"it cannot be published under the file's name, as {error}"
            return [Diagnostic(str(self.path), 1, 1, "", message, "warning")]
        return []

    @cached_property
    def document(self) -> Json:
        try:
            return parse_definition(self.raw, self.syntax, self._limits, NODE_TYPES)
        except MalformedError as error:
            position, message = locate_syntax_error(self.raw, self.syntax, error)
            raise InvalidSourceError([Diagnostic(str(self.path), *position, "", message)]) from None

    def compile(self) -> Graph:
        try:
            return compile_definition(self.document, NODE_TYPES, self._limits.nodes)
        except InvalidDefinitionError as error:
            raise InvalidSourceError(self.locate_problems(error.problems)) from None

    def locate_problems(
        self, problems: Iterable[ValidationIssue], severity: str = "error"
    ) -> list[Diagnostic]:
        """Convert `problems` to diagnostics, sorted by position."""
        return sorted(
            Diagnostic(
                str(self.path),
                *self._source_map.get_position(problem.path),
                format_pointer(problem.path),
                problem.message,
                severity,
            )
            for problem in problems
        )

    @cached_property
    def _source_map(self) -> SourceMap:
        return SourceMap(self.raw, self.syntax)


def expand_paths(paths: Iterable[Path]) -> list[Path]:
    """Return `paths`, with each directory replaced by the YAML and JSON files directly in it."""
    files = []
    for path in paths:
        matches = [path]
        if path.is_dir():
            matches = sorted(
                file
                for file in path.glob("[!.]*")
                if file.suffix.lower() in SYNTAX_BY_EXTENSION and file.is_file()
            )
        if not matches:
            raise CommandError(f"{path} contains no .yaml, .yml or .json file. Check the path.")
        files += matches
    return list(dict.fromkeys(files))

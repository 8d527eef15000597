"""Compiles a JSON value to a template, and collects its references, URL calls and errors."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Final

from switchyard.expressions import closures
from switchyard.expressions.compiler import LONE_SURROGATE_MESSAGE, ExpressionCompiler
from switchyard.expressions.errors import EvaluationError
from switchyard.expressions.evaluation import Closure, Evaluation
from switchyard.expressions.parser import (
    MAX_AST_DEPTH,
    TOO_DEEP_MESSAGE,
    join_surrogates,
    parse_expression,
    walk_tree,
)
from switchyard.expressions.references import Reference, UrlCall, find_references, find_url_calls
from switchyard.expressions.scanner import (
    ExpressionSource,
    has_expression,
    is_single_expression,
    scan_segments,
)
from switchyard.expressions.scope import Scope
from switchyard.values.json import Json, Path
from switchyard.values.validation_issues import ValidationIssue

# For speed, operations on small values consume no fuel. This limit bounds their number instead.
MAX_TOTAL_CODE_CHARACTERS: Final = 200_000
# Well above a definition's nesting limit, and within Python's recursion limit.
MAX_TEMPLATE_DEPTH: Final = 150


@dataclass(frozen=True, slots=True)
class Template:
    _closure: Closure
    is_constant: bool
    problems: list[ValidationIssue]
    references: list[Reference]
    calls: list[UrlCall]

    def evaluate(self, scope: Scope) -> Json:
        """Evaluate in `scope`, or raise ExpressionError. The result may alias the template and the scope."""
        return self._closure(Evaluation(scope))


def compile_template(value: Json, verbatim_paths: Collection[Path] = ()) -> Template:
    """Compile `value`, except at `verbatim_paths`. Never raises: errors are in `Template.problems`."""
    builder = _TemplateBuilder(verbatim_paths)
    closure = builder.compile_value(value, ())
    return builder.build_template(closure or closures.build_constant(value), is_constant=closure is None)


class _TemplateBuilder:
    def __init__(self, verbatim_paths: Collection[Path]) -> None:
        self._verbatim_paths = frozenset(verbatim_paths)
        self._problems: list[ValidationIssue] = []
        self._references: list[Reference] = []
        self._calls: list[UrlCall] = []
        self._code_length = 0

    def build_template(self, closure: Closure, is_constant: bool = False) -> Template:
        problems = list(dict.fromkeys(self._problems))
        if problems:
            closure = closures.build_failure(problems[0].message)
        return Template(closure, is_constant, problems, self._references, self._calls)

    def compile_value(self, value: Json, path: Path) -> Closure | None:
        """Return the closure for `value`, or None if it contains no expression."""
        if path in self._verbatim_paths:
            return None
        if len(path) > MAX_TEMPLATE_DEPTH:
            return self._report_problem(
                path, f"the value is nested more than {MAX_TEMPLATE_DEPTH} levels deep"
            )
        if isinstance(value, str):
            return self._compile_string(value, path) if has_expression(value) else None
        if not isinstance(value, dict | list):
            return None
        children = value.items() if isinstance(value, dict) else enumerate(value)
        computed = [
            (key, closure) for key, child in children if (closure := self.compile_value(child, (*path, key)))
        ]
        return closures.build_container(value, computed) if computed else None

    def _compile_string(self, text: str, path: Path) -> Closure:
        if not text.isascii() and join_surrogates(text, errors="replace") != text:
            return self._report_problem(path, LONE_SURROGATE_MESSAGE)
        is_interpolated = not is_single_expression(text)
        segments = []
        for segment in scan_segments(text):
            if self._code_length > MAX_TOTAL_CODE_CHARACTERS:
                break
            segments.append(self._compile_segment(segment, path, is_interpolated))
        return segments[0] if len(segments) == 1 else closures.build_concatenation(segments)

    def _compile_segment(self, segment: str | ExpressionSource, path: Path, is_interpolated: bool) -> Closure:
        if isinstance(segment, str):
            return closures.build_constant(segment)
        is_first = self._code_length == 0
        closure = self._compile_expression(segment, path, is_interpolated)
        if is_interpolated:
            closure = closures.wrap_as_text(closure)
        elif not is_first:
            # A single value is already within the size limit, so the first one is not measured.
            closure = closures.wrap_with_size_charge(closure)
        return closures.wrap_with_source(closure, segment)

    def _compile_expression(self, source: ExpressionSource, path: Path, is_interpolated: bool) -> Closure:
        self._code_length += len(source.code) + len("{{}}")
        if self._code_length > MAX_TOTAL_CODE_CHARACTERS:
            return self._report_problem(
                path, f"the expressions are too long: over {MAX_TOTAL_CODE_CHARACTERS:,} characters in all"
            )
        try:
            tree = parse_expression(source)
        except EvaluationError as error:
            return self._report_problem(path, source.annotate_message(str(error)))
        self._references += find_references(tree, path)
        self._calls += find_url_calls(tree, path)
        if any(depth > MAX_AST_DEPTH for _, depth in walk_tree(tree)):
            return self._report_problem(path, source.annotate_message(TOO_DEEP_MESSAGE))
        compiler = ExpressionCompiler()
        try:
            closure = compiler.compile_interpolated(tree) if is_interpolated else compiler.compile_value(tree)
        except RecursionError:
            return self._report_problem(path, source.annotate_message(TOO_DEEP_MESSAGE))
        self._problems += [
            ValidationIssue(path, source.annotate_message(message)) for message in compiler.problems
        ]
        return closure

    def _report_problem(self, path: Path, message: str) -> Closure:
        self._problems.append(ValidationIssue(path, message))
        return closures.build_failure(message)

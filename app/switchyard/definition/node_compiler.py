"""Compiles one node, and reports the errors that do not depend on other nodes."""

from collections.abc import Callable, Iterator
from functools import cache, reduce
from operator import getitem
from typing import Any, Final

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from switchyard.definition.field_validation import convert_field_error
from switchyard.definition.graph import Guard, Node, TemplateSite
from switchyard.definition.models import GuardSpec, NodeSpec
from switchyard.expressions import (
    Template,
    compile_template,
    has_expression,
    is_single_expression,
    split_text,
)
from switchyard.nodes.awaited import Awaited
from switchyard.nodes.base import FieldMarker, NodeConfig, NodeType
from switchyard.nodes.deferred_config import DeferredConfigBuilder, Escape
from switchyard.values.durations import parse_duration
from switchyard.values.json import Json, Path
from switchyard.values.schemas import Schema
from switchyard.values.validation_issues import ValidationIssue

EXECUTION_NAMES: Final = frozenset({"input", "vars", "nodes", "prev", "error", "execution", "trigger"})
NODE_NAMES: Final = EXECUTION_NAMES | {"loop", "loops"}
RESULT_NAMES: Final = NODE_NAMES | {"result"}
OUTBOUND_CONFIG_NAMES: Final = NODE_NAMES | {"secrets"}
PAYLOAD_NAMES: Final = frozenset({"payload"})

_ESCAPES: Final[dict[FieldMarker, Escape]] = {FieldMarker.URL: "url", FieldMarker.HTML: "html"}
# Pydantic errors that evaluation cannot resolve: an interpolated string always evaluates to a string.
_NON_STRING_TYPE_ERRORS: Final = {
    "bool_type",
    "int_type",
    "float_type",
    "list_type",
    "dict_type",
    "model_type",
}


def compile_schema(document: Json, path: Path, problems: list[ValidationIssue]) -> Schema | None:
    try:
        return None if document is None else Schema(document)
    except ValueError as error:
        problems.append(ValidationIssue(path, str(error)))
        return None


def validate_check(raw_value: Json, path: Path) -> Iterator[ValidationIssue]:
    """Yield the errors that are detectable in `raw_value`, an unevaluated `when` or `check`."""
    if isinstance(raw_value, str) and not has_expression(raw_value):
        yield ValidationIssue(path, f"'{path[-1]}' is plain text; write it as \"{{{{ {raw_value[:60]} }}}}\"")
    elif not isinstance(raw_value, bool) and not (
        isinstance(raw_value, str) and is_single_expression(raw_value)
    ):
        yield ValidationIssue(
            path, f"'{path[-1]}' must be exactly one {{{{ expression }}}} that returns a boolean"
        )


class NodeCompiler:
    def __init__(
        self, spec: NodeSpec, node_type: NodeType, path: Path, problems: list[ValidationIssue]
    ) -> None:
        self._spec, self._type, self._path, self._problems = spec, node_type, path, problems
        self._template_sites: list[TemplateSite] = []

    def compile(self) -> Node:
        spec, model = self._spec, self._type.config
        markers = list(model.iter_markers(spec.config))
        lazy_templates, schemas = {}, {}
        for path, marker in markers:
            raw_value, relative_path = _get_at_path(spec.config, path), ("config", *path)
            if marker is FieldMarker.CHECK:
                self._validate_check(raw_value, relative_path)
            elif marker is FieldMarker.LAZY:
                lazy_templates[path] = self._compile_template(
                    raw_value,
                    relative_path,
                    PAYLOAD_NAMES if self._type.awaits is Awaited.CALLBACK else NODE_NAMES,
                )
            elif marker is FieldMarker.SCHEMA:
                if schema := compile_schema(raw_value, (*self._path, *relative_path), self._problems):
                    schemas[str(path[0])] = schema
            elif marker is FieldMarker.FIXED and isinstance(raw_value, str) and has_expression(raw_value):
                self._report_problem(
                    relative_path,
                    f"'{path[-1]}' defines the graph structure, so it cannot contain an expression",
                )
        self._problems += self._validate_config(
            {path for path, marker in markers if marker is FieldMarker.CHECK}
        )
        for field, is_supported in (("retry", self._type.supports_retry), ("rate", self._type.is_outbound)):
            if getattr(spec, field) and not is_supported:
                self._report_problem((field,), f"a '{spec.type}' node cannot have '{field}'")
        if spec.retry and spec.retry.on and not self._type.has_response_status:
            self._report_problem(
                ("retry", "on"), f"'on' lists HTTP statuses, so a '{spec.type}' node cannot have it"
            )
        config, config_builder = self._compile_config(markers)
        has_output = "output" in spec.model_fields_set
        return Node(
            id=spec.id,
            path=self._path,
            spec=spec,
            type=self._type,
            config=config,
            config_builder=config_builder,
            validate_config=_get_validator(model),
            lazy_templates=lazy_templates,
            schemas=schemas,
            output=self._compile_template(spec.output, ("output",), RESULT_NAMES) if has_output else None,
            pre_guards=self._compile_guards(spec.guards.pre, "pre", NODE_NAMES),
            post_guards=self._compile_guards(spec.guards.post, "post", RESULT_NAMES),
            timeout=self._compile_timeout(),
            template_sites=self._template_sites,
            branch_ports=self._type.get_branch_ports(spec.config),
        )

    def _report_problem(self, relative_path: Path, message: str) -> None:
        self._problems.append(ValidationIssue((*self._path, *relative_path), message))

    def _compile_template(
        self,
        raw_value: Json,
        relative_path: Path,
        allowed_names: frozenset[str],
        verbatim_paths: list[Path] | None = None,
    ) -> Template:
        template = compile_template(raw_value, verbatim_paths or ())
        self._template_sites.append(TemplateSite(template, (*self._path, *relative_path), allowed_names))
        return template

    def _validate_check(self, raw_value: Json, relative_path: Path) -> None:
        self._problems += validate_check(raw_value, (*self._path, *relative_path))

    def _compile_config(
        self, markers: list[tuple[Path, FieldMarker]]
    ) -> tuple[Template, DeferredConfigBuilder | None]:
        raw_config = self._spec.config
        verbatim_paths = [
            path
            for path, marker in markers
            if marker in (FieldMarker.LAZY, FieldMarker.SCHEMA, FieldMarker.VERBATIM)
        ]
        full_template = self._compile_template(
            raw_config,
            ("config",),
            OUTBOUND_CONFIG_NAMES if self._type.is_outbound else NODE_NAMES,
            verbatim_paths,
        )
        if not self._type.is_outbound:
            return full_template, None
        escapes: dict[Path, Escape | None] = {
            reference.path: None for reference in full_template.references if reference.name == "secrets"
        }
        escapes |= {path: _ESCAPES[marker] for path, marker in markers if marker in _ESCAPES}
        strings = {
            path: (text, escape)
            for path, escape in escapes.items()
            if isinstance(text := _get_at_path(raw_config, path), str) and has_expression(text)
        }
        for path, (text, _) in strings.items():
            segments = (
                compile_template(segment) for segment, is_expression in split_text(text) if is_expression
            )
            if any(
                segment.calls
                and any(name_reference.name == "secrets" for name_reference in segment.references)
                for segment in segments
            ):
                self._report_problem(
                    ("config", *path), "a URL function and a secret require separate {{ }} expressions"
                )
        return compile_template(raw_config, [*verbatim_paths, *strings]), DeferredConfigBuilder(strings)

    def _compile_guards(
        self, guards: list[GuardSpec], phase: str, allowed_names: frozenset[str]
    ) -> tuple[Guard, ...]:
        compiled = []
        for index, guard in enumerate(guards):
            relative_path = ("guards", phase, index)
            self._validate_check(guard.check, (*relative_path, "check"))
            check = self._compile_template(guard.check, (*relative_path, "check"), allowed_names)
            if guard.message is None:
                message = compile_template(f"this check is false: {guard.check}", [()])
            else:
                message = self._compile_template(guard.message, (*relative_path, "message"), allowed_names)
            compiled.append(Guard(check, message))
        return tuple(compiled)

    def _compile_timeout(self) -> Template | None:
        raw_value = self._spec.timeout
        if raw_value is None:
            return None
        if not (isinstance(raw_value, str) and has_expression(raw_value)):
            try:
                parse_duration(raw_value)
            except ValueError as error:
                self._report_problem(("timeout",), f"'timeout': {error}")
        return self._compile_template(raw_value, ("timeout",), NODE_NAMES)

    def _validate_config(self, check_paths: set[Path]) -> Iterator[ValidationIssue]:
        model, config, config_path = self._type.config, self._spec.config, (*self._path, "config")
        for group in (model.exactly_one_of, *model.exclusive):
            if len(present := [name for name in group if name in config]) > 1:
                yield ValidationIssue(config_path, "'{}' and '{}' cannot be used together".format(*present))
        for group in (model.exactly_one_of, model.at_least_one_of):
            if group and not config.keys() & group:
                yield ValidationIssue(config_path, "'{}' or '{}' is required".format(*group))
        try:
            model.model_validate(config)
        except ValidationError as validation_error:
            fields = [field.alias or name for name, field in model.model_fields.items()]
            for error in validation_error.errors():
                is_check = error["loc"] in check_paths or error["loc"][:-1] in check_paths
                if not is_check and not _can_be_valid_after_evaluation(error):
                    yield convert_field_error(error, config_path, fields)


@cache
def _get_validator(model: type[NodeConfig]) -> Callable[[Json], Any]:
    """Return the core validator of `model`. It runs on every node run, so it bypasses `model_validate`."""
    model.model_rebuild()
    return TypeAdapter(model).validator.validate_python


def _get_at_path(config: Json, path: Path) -> Json:
    return reduce(getitem, path, config)


def _can_be_valid_after_evaluation(error: ErrorDetails) -> bool:
    raw_value = error["input"]
    if error["type"] == "extra_forbidden" or not (isinstance(raw_value, str) and has_expression(raw_value)):
        return False
    return is_single_expression(raw_value) or error["type"] not in _NON_STRING_TYPE_ERRORS

"""Loads a test file and the definitions that it needs, and validates them against each other."""

import os
from collections.abc import Iterator, Set
from pathlib import Path

from pydantic import ValidationError

from switchyard.definition.graph import Graph
from switchyard.definition.parser import SYNTAX_BY_EXTENSION
from switchyard.effects.registry import NODE_TYPES
from switchyard.effects.stub import Stub
from switchyard.testing import cases
from switchyard.testing.cases import Case, RawStubsByNode, SuiteSpec, get_stub_model
from switchyard.testing.source_files import InvalidSourceError, SourceFile, expand_paths
from switchyard.values import json
from switchyard.values.command_error import CommandError
from switchyard.values.limits import Limits
from switchyard.values.validation_issues import ValidationIssue, convert_pydantic_error, format_suggestion

TESTS_DIRECTORY = "tests"


class Suite:
    def __init__(self, source: SourceFile, limits: Limits) -> None:
        self.source, self.limits = source, limits
        self.spec = _parse_suite_spec(source)
        path = (
            self._resolve_path(self.spec.workflow)
            if self.spec.workflow
            else _find_file_by_stem(self._resolve_path(".."), source.path.stem)
        )
        if path is None:
            raise CommandError(
                f"{source.path} has no definition of the same name in the parent directory. Set 'workflow' to its path."
            )
        self.key, self._directory = path.stem, path.parent
        self.graphs: dict[str, Graph] = {}
        self._load_workflow(self.key, path)
        for key, relative_path in self.spec.uses.items():
            self._load_workflow(key, self._resolve_path(relative_path))
        self._types_by_stub_name = {
            self.get_stub_name(key, node.id): node.type
            for key, graph in self.graphs.items()
            for node in graph.nodes.values()
        }
        if problems := list(self._validate_cases()):
            raise InvalidSourceError(source.locate_problems(problems))

    def get_stub_name(self, workflow: str, node: str) -> str:
        return node if workflow == self.key else f"{workflow}.{node}"

    def parse_stubs(self, case: Case) -> dict[str, list[Stub]]:
        """Return the stubs of `case`, which override those of the suite, by stub name."""
        return {
            name: [model.model_validate(raw_stub) for raw_stub in raw_stubs]
            for name, raw_stubs in (self.spec.answers | case.answers).items()
            if (model := get_stub_model(self._types_by_stub_name[name]))
        }

    def _resolve_path(self, relative_path: str) -> Path:
        return Path(os.path.normpath(self.source.path.parent / relative_path))

    def _load_workflow(self, key: str, path: Path) -> None:
        """Compile the workflow at `path` and, recursively, its subflows in the same directory."""
        self.graphs[key] = SourceFile(path, self.limits).compile()
        for node in self.graphs[key].nodes.values():
            child = node.child_workflow or key
            is_new = child not in self.graphs and child not in self.spec.uses
            if is_new and (child_path := _find_file_by_stem(self._directory, child)):
                self._load_workflow(child, child_path)

    def _validate_cases(self) -> Iterator[ValidationIssue]:
        nodes = self.graphs[self.key].nodes
        yield from self._validate_stubs(self.spec.answers, ("answers",))
        for index, case in enumerate(self.spec.cases):
            yield from self._validate_stubs(case.answers, ("cases", index, "answers"))
            for name in case.expect.nodes.keys() - nodes.keys():
                path = ("cases", index, "expect", "nodes", name)
                yield ValidationIssue(path, f"there is no node '{name}'{format_suggestion(name, nodes)}")

    def _validate_stubs(
        self, stubs_by_node: RawStubsByNode, base_path: json.Path
    ) -> Iterator[ValidationIssue]:
        types = self._types_by_stub_name
        for name, raw_stubs in stubs_by_node.items():
            path = (*base_path, name)
            if name not in types:
                yield ValidationIssue(path, f"there is no node '{name}'{format_suggestion(name, types)}")
            elif (model := get_stub_model(types[name])) is None:
                yield ValidationIssue(path, f"'{name}' has type {types[name].name}, which cannot be stubbed")
            else:
                yield from _validate_stub_fields(raw_stubs, model, types[name].name, path)


def _validate_stub_fields(
    raw_stubs: list[dict[str, json.Json]], model: type[Stub], type_name: str, path: json.Path
) -> Iterator[ValidationIssue]:
    fields = model.model_fields.keys()
    all_models = filter(None, map(get_stub_model, NODE_TYPES.values()))
    other_types_fields = {field for other_model in all_models for field in other_model.model_fields} - fields
    for field in other_types_fields & {field for raw_stub in raw_stubs for field in raw_stub}:
        allowed_fields = ", ".join(sorted(fields))
        yield ValidationIssue(path, f"a stub for type {type_name} has no '{field}', only {allowed_fields}")
    for index, raw_stub in enumerate(raw_stubs):
        try:
            model.model_validate({field: raw_stub[field] for field in raw_stub.keys() - other_types_fields})
        except ValidationError as error:
            yield from _convert_errors(error, fields, (*path, index))


def find_test_files(paths: list[Path], limits: Limits) -> list[SourceFile]:
    """Return the test files for `paths`. A definition or a directory selects those in `tests`, if present."""
    sources_by_path: dict[Path, SourceFile] = {}
    for path in expand_paths(
        path / TESTS_DIRECTORY if (path / TESTS_DIRECTORY).is_dir() else path for path in paths
    ):
        source = SourceFile(path, limits)
        if isinstance(source.document, dict) and "nodes" in source.document:
            if (test_path := _find_file_by_stem(path.parent / TESTS_DIRECTORY, path.stem)) is None:
                raise CommandError(
                    f"{path} has no cases. Write them in {path.parent / TESTS_DIRECTORY / path.stem}.yaml."
                )
            source = SourceFile(test_path, limits)
        sources_by_path[source.path] = source
    return list(sources_by_path.values())


def _find_file_by_stem(directory: Path, key: str) -> Path | None:
    return next(
        (
            path
            for path in directory.glob("*")
            if path.stem == key and path.suffix.lower() in SYNTAX_BY_EXTENSION
        ),
        None,
    )


def _parse_suite_spec(source: SourceFile) -> SuiteSpec:
    try:
        return SuiteSpec.model_validate(source.document)
    except ValidationError as error:
        models = (SuiteSpec, Case, cases.Expectation, cases.ExpectedRun)
        fields = {name for model in models for name in model.model_fields}
        raise InvalidSourceError(source.locate_problems(_convert_errors(error, fields))) from None


def _convert_errors(
    validation_error: ValidationError, known_fields: Set[str], base_path: json.Path = ()
) -> Iterator[ValidationIssue]:
    for error in validation_error.errors():
        path, message = convert_pydantic_error(error)
        if error["type"] == "extra_forbidden":
            message += format_suggestion(str(path[-1]), known_fields - {path[-1]})
        yield ValidationIssue((*base_path, *path), message)

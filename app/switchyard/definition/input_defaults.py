"""Fills in missing input properties from the `default` values of the `input_schema`."""

from collections.abc import Iterator
from urllib.parse import unquote

from switchyard.definition.graph import Graph
from switchyard.values.json import Json, Path, encode
from switchyard.values.validation_issues import ValidationIssue

# Per-item defaults in a long list could otherwise multiply the size of an input.
MAX_FILLED_BYTES = 2**24


def apply_input_schema(graph: Graph, input: Json, base_path: Path = ()) -> tuple[Json, list[ValidationIssue]]:
    """Return `input` with the schema's defaults applied, and the validation errors of that value."""
    schema = graph.input_schema
    if schema is None:
        return input, []
    if not graph.has_input_defaults:
        return input, schema.list_issues(input, base_path)
    # A default that violates the schema, such as null for a string, must not invalidate a valid input.
    rejected_defaults: set[tuple[int, str]] = set()
    while True:
        filler = _DefaultFiller(graph.spec.input_schema, rejected_defaults)
        try:
            filled = filler.fill_defaults(input, [graph.spec.input_schema], base_path)
        except OverflowError:
            return input, [
                ValidationIssue(
                    base_path, f"the defaults of 'input_schema' add more than {MAX_FILLED_BYTES:,} bytes"
                )
            ]
        problems = schema.list_issues(filled, base_path)
        invalid_defaults = {default for problem in problems if (default := filler.find_default(problem.path))}
        if not invalid_defaults:
            return (input, []) if problems and not schema.list_issues(input) else (filled, problems)
        rejected_defaults |= invalid_defaults


class _DefaultFiller:
    """Follows `properties`, `items`, `allOf` and local `$ref`s: the keywords that apply unconditionally."""

    def __init__(self, root: Json, rejected_defaults: set[tuple[int, str]]) -> None:
        self._root, self._rejected_defaults = root, rejected_defaults
        # A default is identified by the `id()` of its schema and the property name.
        self._filled: dict[Path, tuple[int, str]] = {}
        self._filled_bytes = 0

    def find_default(self, path: Path) -> tuple[int, str] | None:
        """Return the innermost default that supplied the value at `path`, or None."""
        return next(filter(None, (self._filled.get(path[:end]) for end in range(len(path), 0, -1))), None)

    def fill_defaults(
        self, value: Json, schemas: list[Json], path: Path, enclosing: tuple[tuple[int, str], ...] = ()
    ) -> Json:
        """Return a copy of `value` with defaults. `enclosing` lists the defaults that contain `value`."""
        if not isinstance(value, dict | list):
            return value
        expanded = list(self._expand_schemas(schemas, set()))
        if isinstance(value, list):
            items = [
                subschema["items"]
                for subschema in expanded
                if isinstance(subschema.get("items"), dict) and "prefixItems" not in subschema
            ]
            if not items:
                return value
            return [
                self.fill_defaults(item, items, (*path, index), enclosing) for index, item in enumerate(value)
            ]
        properties: dict[str, list[Json]] = {}
        for subschema in expanded:
            for name, schema in subschema.get("properties", {}).items():
                properties.setdefault(name, []).append(schema)
        filled = dict(value)
        for name, property_schemas in properties.items():
            if name in value:
                filled[name] = self.fill_defaults(value[name], property_schemas, (*path, name), enclosing)
                continue
            source = next(
                (
                    subschema
                    for subschema in self._expand_schemas(property_schemas, set())
                    if "default" in subschema
                ),
                None,
            )
            default = id(source), name
            if source is None or default in self._rejected_defaults or default in enclosing:
                continue
            self._filled[*path, name] = default
            self._filled_bytes += len(name) + len(encode(source["default"]))
            if self._filled_bytes > MAX_FILLED_BYTES:
                raise OverflowError
            filled[name] = self.fill_defaults(
                source["default"], property_schemas, (*path, name), (*enclosing, default)
            )
        return filled

    def _expand_schemas(self, schemas: list[Json], seen: set[int]) -> Iterator[dict[str, Json]]:
        for schema in schemas:
            if isinstance(schema, dict) and id(schema) not in seen:
                seen.add(id(schema))
                yield schema
                if "$ref" in schema or "allOf" in schema:
                    yield from self._expand_schemas(
                        [self._resolve_reference(schema.get("$ref", "")), *schema.get("allOf", ())], seen
                    )

    def _resolve_reference(self, reference: str) -> Json:
        anchor, *segments = unquote(reference).split("/")
        target = self._root if anchor == "#" else None
        for segment in segments:
            target = (
                target.get(segment.replace("~1", "/").replace("~0", "~"))
                if isinstance(target, dict)
                else None
            )
        return target

"""Flattens the `query` or `form` of an `http` node into names and values."""

from collections.abc import Iterator

from switchyard.values.json import Json, to_text


def flatten_fields(fields: dict[str, Json]) -> list[tuple[str, str]]:
    """Flatten `fields`: nested keys go in brackets, a list of scalars repeats its name, null is omitted."""
    return [pair for name, value in fields.items() for pair in _flatten_field(name, value)]


def _flatten_field(name: str, value: Json) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten_field(f"{name}[{key}]", item)
    elif isinstance(value, list):
        is_nested = any(isinstance(item, dict | list) for item in value)
        for index, item in enumerate(value):
            yield from _flatten_field(f"{name}[{index}]" if is_nested else name, item)
    elif value is not None:
        yield name, to_text(value)

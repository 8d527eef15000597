"""Typed input rows. A statement receives many rows as one array parameter per column."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import count
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Final, NamedTuple, TypeAlias, Union, get_args, get_origin
from uuid import UUID

from msgspec import Struct, structs

# The annotation is the SQL expression that converts the parameter to the type of its table column.
UnixTime: TypeAlias = Annotated[float, "to_timestamp({})"]
# Arrays are sent as text, since `unnest` flattens nested arrays. See `format_array_literal`.
ArrayLiteral: TypeAlias = Annotated[str, "{}::int8[]"]
SpaceSeparatedList: TypeAlias = Annotated[str, "string_to_array({}, ' ')"]

_SQL_TYPES: Final = {
    bool: "bool",
    bytes: "bytea",
    datetime: "timestamptz",
    float: "float8",
    int: "int8",
    str: "text",
    UUID: "uuid",
}


class Row(Struct, gc=False):
    """An input row. The names, order and SQL types of its columns follow from its fields."""


class Write(Row):
    """A row for `BulkWrite`. `SQL` has the CTEs that write all rows of its class, with these placeholders:

    - `{new}`: the table of those rows.
    - `{columns}`: the field names.
    - `{values}`: the fields, converted to the types of their table columns.
    """

    SQL: ClassVar[str]

    @classmethod
    def build_ctes(cls, parameter_numbers: Iterator[int]) -> str:
        return cls.SQL.format(
            new=build_unnest(cls, parameter_numbers=parameter_numbers),
            columns=build_column_list(cls),
            values=build_value_list(cls),
        )


class _Column(NamedTuple):
    name: str
    sql_type: str
    # The SQL expression for the value to store.
    value: str


@cache
def _list_columns(row_type: type[Row]) -> list[_Column]:
    return [_create_column(field.name, field.type) for field in structs.fields(row_type)]


def _create_column(name: str, annotation: Any) -> _Column:
    if get_origin(annotation) in (Union, UnionType):
        [annotation] = set(get_args(annotation)) - {NoneType}
    python_type, conversion = get_args(annotation) or (annotation, "{}")
    return _Column(name, _SQL_TYPES[python_type], conversion.format(name))


def build_column_list(row_type: type[Row]) -> str:
    return ", ".join(row_type.__struct_fields__)


def build_value_list(row_type: type[Row]) -> str:
    return ", ".join(column.value for column in _list_columns(row_type))


def build_unnest(*row_types: type[Row], parameter_numbers: Iterator[int] | None = None) -> str:
    """Return SQL for a table `new` with the columns of `row_types`, and each row's 1-based `ordinal`."""
    parameter_numbers = parameter_numbers or count(1)
    columns = [column for row_type in row_types for column in _list_columns(row_type)]
    arrays = ", ".join(f"${next(parameter_numbers)}::{column.sql_type}[]" for column in columns)
    return f"unnest({arrays}) WITH ORDINALITY AS new({', '.join(column.name for column in columns)}, ordinal)"


def transpose_rows(rows: Iterable[Row]) -> list[tuple[object, ...]]:
    """Return `rows` as columns. An all-null column is sent empty to save time, and `unnest` pads it."""
    return [
        () if column[0] is None and column.count(None) == len(column) else column
        for column in zip(*map(structs.astuple, rows), strict=True)
    ]


def format_array_literal(numbers: Sequence[int] | None) -> ArrayLiteral | None:
    return "{" + ",".join(map(str, numbers)) + "}" if numbers else None

"""Keyset pagination: a cursor identifies the last item of the previous page."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from switchyard.services.schemas import Page
from switchyard.values.errors import InvalidRequestError

T = TypeVar("T")
Row = TypeVar("Row")


def parse_cursor(cursor: str | None, parse: Callable[[str], T]) -> T | None:
    try:
        return parse(cursor) if cursor else None
    except ValueError:
        raise InvalidRequestError.for_field(
            "cursor", "'cursor' is not a `next_cursor` of this list"
        ) from None


def parse_position(cursor: str) -> int:
    if not 0 <= int(cursor) < 2**31:
        raise ValueError
    return int(cursor)


def build_page(
    rows: Sequence[Row], limit: int, get_cursor: Callable[[Row], object], to_response: Callable[[Row], T]
) -> Page[T]:
    """Build a page from `rows`, fetched with `limit + 1` to detect whether another page follows."""
    return Page(
        [to_response(row) for row in rows[:limit]],
        str(get_cursor(rows[limit - 1])) if len(rows) > limit else None,
    )

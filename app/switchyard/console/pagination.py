"""Offset pagination of an in-memory sequence."""

from collections.abc import Sequence
from typing import NamedTuple


class PageRange(NamedTuple):
    start: int
    stop: int
    total: int
    page_size: int

    @classmethod
    def from_offset(cls, offset: int, total: int, page_size: int) -> "PageRange":
        """Return the page that contains `offset`, or the nearest page if `offset` is out of range."""
        start = max(0, min(offset, total - 1)) // page_size * page_size
        return cls(start, min(start + page_size, total), total, page_size)

    def select_items(self, items: Sequence[int]) -> Sequence[int]:
        return items[self.start : self.stop]

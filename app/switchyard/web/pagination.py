"""The query parameters of a paginated list."""

from typing import Annotated, Final

from fastapi import Query

DEFAULT_LIMIT: Final = 50

Limit = Annotated[int, Query(ge=1, le=1000, description="The maximum number of items per page.")]
Cursor = Annotated[str | None, Query(description="The `next_cursor` of the previous page.")]

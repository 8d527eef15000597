"""Paginated viewer for JSON of any size. Members stay encoded until they are opened."""

from collections.abc import Sequence
from typing import Final, NamedTuple

import msgspec
from msgspec import Raw

from switchyard.console.pagination import PageRange
from switchyard.services.auth.authorization import Principal
from switchyard.values.errors import NotFoundError
from switchyard.values.json import decode

_MAX_PREVIEW_BYTES: Final = 6000
_MEMBERS_PER_PAGE: Final = 100
_CHARACTERS_PER_PAGE: Final = 20_000
# Longer than any token, so a token that starts inside a preview is complete when it is masked.
_MASKING_MARGIN_BYTES: Final = 2000


class JsonPreview(NamedTuple):
    text: str
    is_complete: bool
    size: int


class Member(NamedTuple):
    name: str
    value: Raw


class JsonLevel(NamedTuple):
    """One nesting level of a value: a page of its members, or of its text."""

    breadcrumbs: list[str]
    value: bytes
    members: list[Member]
    text: str
    page: PageRange


class ErrorSummary(msgspec.Struct):
    """An error without its details, which may be megabytes long."""

    node: str | None
    code: str
    message: str
    stage: str | None


def decode_error_summary(error: Raw) -> ErrorSummary | None:
    summary: ErrorSummary | None = _decode_summary(error)
    return summary


_decode_summary: Final = msgspec.json.Decoder(ErrorSummary | None).decode


def preview_json(
    value: bytes | Raw, principal: Principal, max_bytes: int = _MAX_PREVIEW_BYTES, indent: int = 2
) -> JsonPreview:
    """Return `value` indented if it has at most `max_bytes`, and otherwise a truncated prefix."""
    prefix = principal.mask_tokens(bytes(memoryview(value)[: max_bytes + _MASKING_MARGIN_BYTES]))
    if len(value) <= max_bytes:
        return JsonPreview(msgspec.json.format(prefix, indent=indent).decode(), True, len(value))
    return JsonPreview(prefix[: min(max_bytes, 400)].decode(errors="ignore") + "…", False, len(value))


def get_json_level(value: bytes, path: Sequence[int], offset: int) -> JsonLevel:
    """Return the level at `path`, which has member indexes because a key may be too long for a URL."""
    breadcrumbs = []
    for member_index in path:
        names, members = _split_members(value)
        if not 0 <= member_index < len(members):
            raise NotFoundError(f"the value has no member at index {member_index}")
        breadcrumbs.append(str(names[member_index]))
        value = bytes(members[member_index])
    names, members = _split_members(value)
    if members:
        page = PageRange.from_offset(offset, len(members), _MEMBERS_PER_PAGE)
        page_members = [Member(str(names[index]), members[index]) for index in range(page.start, page.stop)]
        return JsonLevel(breadcrumbs, value, page_members, "", page)
    text = decode(value) if value.startswith(b'"') else value.decode()
    page = PageRange.from_offset(offset, len(text), _CHARACTERS_PER_PAGE)
    return JsonLevel(breadcrumbs, value, [], text[page.start : page.stop], page)


def _split_members(value: bytes) -> tuple[Sequence[str | int], list[Raw]]:
    if value.startswith(b"{"):
        fields = msgspec.json.decode(value, type=dict[str, Raw])
        return list(fields), list(fields.values())
    items = msgspec.json.decode(value, type=list[Raw]) if value.startswith(b"[") else []
    return range(len(items)), items

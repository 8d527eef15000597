"""Parses an HTTP body by its content type, for callbacks, webhooks and remote services' responses."""

import base64
import codecs
import zlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Final
from urllib.parse import parse_qsl

from python_multipart import FormParser
from python_multipart.multipart import parse_options_header

from switchyard.values.json import Json, MalformedError, parse_json
from switchyard.values.limits import Limits

# Far above any real form, and low enough to parse quickly.
_MAX_FORM_FIELDS: Final = 10_000
# A gzip stream normally has one member. Each additional member costs a copy of the remaining input.
_MAX_GZIP_MEMBERS: Final = 32
# Python's codecs that are not charsets. Some take quadratic time, and others would interpret the text.
_NON_CHARSET_CODECS: Final = {"idna", "punycode", "raw-unicode-escape", "unicode-escape"}


class BodyTooLargeError(Exception):
    def __init__(self, max_bytes: int) -> None:
        super().__init__(f"the body is over the limit of {max_bytes:,} bytes")


def decompress_body(raw: bytes, content_encoding: str, max_bytes: int) -> bytes:
    coding = content_encoding.strip().lower()
    if not raw or coding in ("", "identity"):
        return raw
    if coding not in ("gzip", "x-gzip"):
        raise MalformedError(f"the Content-Encoding '{coding[:40]}' is not supported; use gzip or none")
    try:
        return _decompress_gzip(raw, max_bytes)
    except zlib.error as error:
        raise MalformedError(f"not valid gzip: {error}") from None


def _decompress_gzip(remaining: bytes, max_bytes: int) -> bytes:
    """Decompress with zlib: `gzip` reads headers and padding byte by byte, which can take seconds."""
    decompressed = bytearray()
    for _ in range(_MAX_GZIP_MEMBERS):
        member = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
        decompressed += member.decompress(remaining, max_bytes + 1 - len(decompressed))
        if len(decompressed) > max_bytes:
            raise BodyTooLargeError(max_bytes)
        if not member.eof:
            raise zlib.error("the stream is truncated")
        if not (remaining := member.unused_data.lstrip(b"\0")):
            return bytes(decompressed)
    raise zlib.error(f"it has more than {_MAX_GZIP_MEMBERS} members")


def get_media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def is_json(content_type: str) -> bool:
    return get_media_type(content_type).endswith(("/json", "+json"))


def transcode_to_utf8(raw: bytes, content_type: str) -> bytes:
    """Return `raw` in UTF-8, if `content_type` names another charset."""
    if ";" not in content_type:
        return raw
    return decode_text(raw, _get_charset(content_type)).encode()


def parse_body(raw: bytes, content_type: str, limits: Limits) -> Json:
    """Parse `raw` according to `content_type`. Raises MalformedError."""
    media_type = get_media_type(content_type)
    if not raw:
        return None
    if is_json(media_type):
        document = transcode_to_utf8(raw, content_type).removeprefix(codecs.BOM_UTF8)
        return parse_json(document, limits.nesting) if document.strip() else None
    if media_type == "application/x-www-form-urlencoded":
        return group_fields(_parse_urlencoded(raw, _get_charset(content_type)))
    if media_type == "multipart/form-data":
        return group_fields(_parse_multipart(raw, content_type))
    return decode_text(raw, _get_charset(content_type))


def decode_text(raw: bytes, charset: str = "utf-8") -> str:
    try:
        if codecs.lookup(charset).name in _NON_CHARSET_CODECS:
            raise LookupError
        text = raw.decode(charset)
        text.encode()  # Some charsets can encode a lone surrogate.
    except LookupError:
        raise MalformedError(f"the charset '{charset[:40]}' is unknown") from None
    except ValueError:
        raise MalformedError(f"the body is not text in {charset}; name its charset in Content-Type") from None
    return text.removeprefix("\ufeff")


@lru_cache(maxsize=64)
def _get_charset(content_type: str) -> str:
    return _get_content_type_option(content_type, b"charset").decode("latin-1") or "utf-8"


def _get_content_type_option(content_type: str, name: bytes) -> bytes:
    try:
        return parse_options_header(content_type)[1].get(name, b"")
    except (ValueError, TypeError):
        raise MalformedError("the Content-Type header is malformed") from None


def _parse_urlencoded(raw: bytes, charset: str) -> list[tuple[str, Json]]:
    if raw.lstrip().startswith((b"{", b"[")) and raw.rstrip().endswith((b"}", b"]")):
        # `curl -d` sends JSON as a form unless Content-Type is set.
        raise MalformedError(
            "the body looks like JSON but is sent as a form; set Content-Type: application/json"
        )
    try:
        # Latin-1 keeps the bytes as they are, to be decoded once they are unquoted.
        fields = parse_qsl(raw.decode("latin-1"), True, encoding="latin-1", max_num_fields=_MAX_FORM_FIELDS)
    except ValueError:
        raise MalformedError(f"a form may have at most {_MAX_FORM_FIELDS:,} fields") from None
    return [
        (decode_text(name.encode("latin-1"), charset), decode_text(value.encode("latin-1"), charset))
        for name, value in fields
    ]


def _parse_multipart(raw: bytes, content_type: str) -> list[tuple[str, Json]]:
    parts: list[tuple[str, Json]] = []
    ended: list[bool] = []

    def add_part(name: bytes | None, value: Json) -> None:
        parts.append((decode_text(name or b""), value))
        if len(parts) > _MAX_FORM_FIELDS:
            raise MalformedError(f"a form may have at most {_MAX_FORM_FIELDS:,} fields")

    def add_field(field: Any) -> None:
        add_part(field.field_name, decode_text(field.value or b"", _get_charset(field.content_type or "")))

    def add_file(file: Any) -> None:
        content = base64.b64encode(file.file_object.getvalue()).decode()
        add_part(file.field_name, {"filename": decode_text(file.file_name or b""), "base64": content})

    try:
        FormParser(
            "multipart/form-data",
            on_field=add_field,
            on_file=add_file,
            on_end=lambda: ended.append(True),
            boundary=_get_content_type_option(content_type, b"boundary") or None,
            config={"MAX_MEMORY_FILE_SIZE": len(raw)},
        ).write(raw)
    except ValueError as error:
        raise MalformedError(f"not a valid multipart form: {error}") from None
    if not ended:
        raise MalformedError("not a valid multipart form: it ends before its closing boundary")
    return parts


def group_fields(fields: Iterable[tuple[str, Json]]) -> dict[str, Json]:
    values_by_name: dict[str, list[Json]] = {}
    for name, value in fields:
        values_by_name.setdefault(name, []).append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in values_by_name.items()}

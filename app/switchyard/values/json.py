"""JSON values: the only kind of data that a workflow holds."""

import codecs
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal, DecimalException
from typing import Any, Final, TypeAlias, TypeVar

import msgspec

from switchyard.values.limits import MIB
from switchyard.values.numbers import (
    MAX_EXPANDED_EXPONENT,
    NumberRangeError,
    format_decimal,
    parse_common_decimal,
    parse_decimal,
)

Json: TypeAlias = Any
Path: TypeAlias = tuple[str | int, ...]

T = TypeVar("T")

# The exponent of an encoded Decimal. A match inside a string costs time, and changes no output.
_EXPONENT: Final = re.compile(rb"E[-+]([0-9]{1,3})(?![^,\]}])")
_SMALL_NEGATIVE_EXPONENT: Final = re.compile(rb"E-[0-9]{1,2}(?![^,\]}])")
# Exceeds the size that an expression's evaluation budget allows.
_MAX_ADDED_ZEROS: Final = 64 * MIB


def _parse_stored_decimal(text: str) -> Decimal:
    try:
        return parse_decimal(text)
    except NumberRangeError:
        return Decimal(text)  # Stored data can hold subnormal floats, such as 5e-324.


def create_decoder(
    schema: type[T],
    dec_hook: Callable[[type, Any], Any] | None = None,
    float_hook: Callable[[str], Decimal] = _parse_stored_decimal,
) -> Callable[[bytes | str | msgspec.Raw], T]:
    """Return a decoder for `schema` whose untyped fields hold the same values that `decode` returns."""
    decode_common = msgspec.json.Decoder(schema, dec_hook=dec_hook, float_hook=parse_common_decimal).decode

    def decode_json(encoded: bytes | str | msgspec.Raw) -> T:
        try:
            return decode_common(encoded)
        except DecimalException:
            # `float_hook` runs in Python and is several times slower, so it is only a fallback.
            return msgspec.json.Decoder(schema, dec_hook=dec_hook, float_hook=float_hook).decode(encoded)

    return decode_json


def _expand_exponent(number: Decimal) -> msgspec.Raw:
    return msgspec.Raw(format_decimal(number))


def _expand_small_exponent(number: Decimal) -> msgspec.Raw:
    is_small = -MAX_EXPANDED_EXPONENT <= number.adjusted() < 0
    return msgspec.Raw(f"{number:f}" if is_small else str(number))


def create_encoder(enc_hook: Callable[[Any], Any] | None = None) -> Callable[[Any], bytes]:
    """Return an encoder that writes decimals with all their digits. `enc_hook` may see an object twice."""
    encode_common = msgspec.json.Encoder(enc_hook=enc_hook, decimal_format="number").encode

    def encode_json(value: Any) -> bytes:
        encoded = encode_common(value)
        # `str(Decimal("0.00000001"))` is "1E-8".
        if _SMALL_NEGATIVE_EXPONENT.search(encoded):
            return msgspec.json.Encoder(enc_hook=enc_hook, decimal_format=_expand_small_exponent).encode(
                value
            )
        return encoded

    return encode_json


encode: Final = create_encoder()
# For JSON that `encode` wrote.
decode: Final[Callable[[bytes | str | msgspec.Raw], Json]] = create_decoder(Any)
# For any other JSON: it rejects numbers that are out of range. `parse_json` also bounds the nesting.
decode_untrusted: Final[Callable[[bytes | str], Json]] = create_decoder(Any, float_hook=parse_decimal)
# Encoders that keep scientific notation, which is faster, and sufficient to measure or compare values.
encode_scientific: Final = msgspec.json.Encoder(decimal_format="number").encode
encode_sorted: Final = msgspec.json.Encoder(decimal_format="number", order="sorted").encode
_encode_positional: Final = msgspec.json.Encoder(decimal_format=_expand_exponent).encode
_encode_sorted_positional: Final = msgspec.json.Encoder(
    decimal_format=_expand_exponent, order="sorted"
).encode
_encode_sorted_floats: Final = msgspec.json.Encoder(decimal_format=float, order="sorted").encode

# The placeholder for a secret or a sensitive value.
REDACTED: Final = "***"

_BRACES_TO_BRACKETS: Final = bytes.maketrans(b"{}", b"[]")
_NON_STRUCTURAL_BYTES: Final = bytes(set(range(256)) - set(b'[]{}"'))
_CHUNK_BYTES: Final = 2**16

_TYPE_DESCRIPTIONS: Final = {
    type(None): "null",
    bool: "a boolean",
    int: "a number",
    Decimal: "a number",
    str: "text",
    list: "a list",
    dict: "an object",
}


class MalformedError(ValueError):
    """External input is not valid in its declared format."""


class TooDeepError(MalformedError):
    def __init__(self, max_depth: int) -> None:
        super().__init__(f"the value is nested more than {max_depth} levels deep")


def parse_json(raw: bytes, max_depth: int, envelope_depth: int = 0) -> Json:
    """Parse untrusted JSON. The outer `envelope_depth` levels do not count towards `max_depth`."""
    try:
        value = decode_untrusted(raw.removeprefix(codecs.BOM_UTF8))
    except RecursionError:
        raise TooDeepError(max_depth) from None
    except (msgspec.MsgspecError, UnicodeError) as error:
        reason = str(error).removeprefix("JSON is malformed: ")
        raise MalformedError(f"not valid JSON in UTF-8: {reason}") from None
    if is_too_deep(raw, max_depth + envelope_depth):
        raise TooDeepError(max_depth)
    return value


def is_too_deep(encoded: bytes, max_depth: int) -> bool:
    """Return whether valid JSON exceeds `max_depth`. Scanning brackets is usually faster than a traversal."""
    if len(encoded) <= 2 * max_depth:
        return False
    brackets = b"".join(_iterate_brackets(encoded))
    for _ in range(max_depth):
        if not brackets:
            break
        brackets = brackets.replace(b"[]", b"")  # Removes all innermost pairs: one level.
    return bool(brackets)


def _iterate_brackets(encoded: bytes) -> Iterator[bytes]:
    """Yield the brackets and braces outside strings, as brackets. Chunked, to bound the memory of `split`."""
    unescaped = encoded.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in encoded else encoded
    # Removing adjacent quotes does not change what is inside a string, and removes most quotes.
    structure = unescaped.translate(_BRACES_TO_BRACKETS, _NON_STRUCTURAL_BYTES).replace(b'""', b"")
    quote_count = 0
    for start in range(0, len(structure), _CHUNK_BYTES):
        parts = structure[start : start + _CHUNK_BYTES].split(b'"')
        yield b"".join(parts[quote_count % 2 :: 2])
        quote_count += len(parts) - 1


def compute_fingerprint(value: Json) -> bytes:
    """Return a 16-byte digest that is the same for equal values, regardless of key order.

    Digests are stored, so their input is a frozen format, in which a decimal is the nearest float.
    """
    return hashlib.blake2b(_encode_sorted_floats(value), digest_size=16).digest()


def compute_tag(*parts: str) -> int:
    """Return a 64-bit hash of `parts` for a database index, which cannot hold NUL or unbounded text."""
    return int.from_bytes(compute_fingerprint(parts)[:8], signed=True)


def to_text(value: Json) -> str:
    """Return a string unchanged, and any other `value` as JSON without exponents."""
    return value if type(value) is str else format_json(value)


def format_json(value: Json, *, sort_keys: bool = False) -> str:
    """Return compact JSON with its exponents written out, unless that adds over `_MAX_ADDED_ZEROS` digits."""
    encoded = encode_sorted(value) if sort_keys else encode_scientific(value)
    if 0 < _sum_exponents(encoded) <= _MAX_ADDED_ZEROS:
        encoded = _encode_sorted_positional(value) if sort_keys else _encode_positional(value)
    return encoded.decode()


def measure_size(value: Json) -> int:
    """Return the size of `value` as JSON, counting each exponent as the zeros that it stands for."""
    encoded = encode_scientific(value)
    return len(encoded) if type(value) is str else len(encoded) + _sum_exponents(encoded)


def _sum_exponents(encoded: bytes) -> int:
    return sum(map(int, exponents)) if (exponents := _EXPONENT.findall(encoded)) else 0


def convert_to_floats(value: Json) -> Json:
    """Return a copy of `value` with the nearest float in place of each decimal."""
    return msgspec.json.decode(encode_scientific(value))


def describe_type(value: Json) -> str:
    """Return the type of `value` as a phrase for error messages."""
    return _TYPE_DESCRIPTIONS[type(value)]


def format_pointer(path: Iterable[str | int]) -> str:
    """Return `path` as an RFC 6901 JSON pointer."""
    return "".join("/" + str(part).replace("~", "~0").replace("/", "~1") for part in path)

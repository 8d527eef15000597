"""Replaces secrets by `***` in what is recorded. Only strings change: never numbers or object keys."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import takewhile
from operator import eq
from typing import Final, NamedTuple

from msgspec import Struct

from switchyard.values.json import REDACTED, Json, decode, encode
from switchyard.values.secret_patterns import MIN_DISTINCTIVE_LENGTH, build_secret_patterns

# A secret of this length does not occur inside other text by chance.
MIN_UNIQUE_LENGTH: Final = 12
_VALUE_TERMINATORS: Final = ("'", '"', "`", "…", "...")
_URL: Final = re.compile(
    r"(?P<scheme>[A-Za-z][\w+.-]*://)(?P<user>[^/?#\s]*@)?(?P<host>[^/?#\s]+)(?P<rest>\S*)"
)


class Secret(Struct, frozen=True, array_like=True):
    """The text of a secret that occurs in an execution's data: a stored format."""

    text: str
    # The origin whose response echoed it, if one did.
    origin: str | None = None
    # Match only a string that equals `text`.
    is_exact: bool = False

    @property
    def is_identifiable(self) -> bool:
        """Whether a match is unambiguously this secret and contains confidential text."""
        return len(self.text) >= MIN_UNIQUE_LENGTH and _get_replacement(self.text) is not None


class _Matcher(NamedTuple):
    # A fast prefilter: encoded JSON without any of these substrings has no match.
    substrings: tuple[bytes, ...]
    pattern: re.Pattern[str]
    # None for a URL that is only an origin, which stays visible.
    replacement: str | None

    def may_match(self, encoded: bytes) -> bool:
        return any(map(encoded.__contains__, self.substrings))


def find_secrets(encoded: bytes, secrets: Iterable[Secret]) -> tuple[Secret, ...]:
    """Return those of `secrets` that occur in the strings of encoded JSON."""
    candidates = [secret for secret in secrets if _compile_matcher(secret).may_match(encoded)]
    strings = list(_iterate_strings(decode(encoded))) if candidates else []
    return tuple(
        secret for secret in candidates if any(map(_compile_matcher(secret).pattern.search, strings))
    )


def redact_secrets(encoded: bytes, secrets: Iterable[Secret]) -> bytes:
    # Longest first, since one secret may contain another.
    by_length = sorted(secrets, key=lambda secret: -len(secret.text))
    matchers = [
        matcher
        for matcher in map(_compile_matcher, by_length)
        if matcher.replacement and matcher.may_match(encoded)
    ]
    if not matchers:
        return encoded
    pattern = re.compile("|".join(f"({matcher.pattern.pattern})" for matcher in matchers))

    def get_replacement(match: re.Match[str]) -> str:
        return matchers[(match.lastindex or 1) - 1].replacement or REDACTED

    return encode(_map_strings(decode(encoded), lambda text: pattern.sub(get_replacement, text)))


def redact_truncated_secrets(message: str, secrets: Iterable[Secret]) -> str:
    """Redact the start of each secret in an error message, which may quote only the start of a value."""
    for secret in secrets:
        url = _URL.fullmatch(secret.text)
        text = url["rest"] if url else secret.text
        if len(text) > MIN_DISTINCTIVE_LENGTH and (start := message.find(text[:MIN_DISTINCTIVE_LENGTH])) >= 0:
            end = start + len(list(takewhile(bool, map(eq, text, message[start:]))))
            # A shorter prefix may be an ordinary word, so it counts only where a quoted value ends.
            if end - start >= MIN_UNIQUE_LENGTH or message.startswith(_VALUE_TERMINATORS, end):
                message = message[:start] + REDACTED + message[end:]
    return message


@lru_cache(maxsize=1000)
def _compile_matcher(secret: Secret) -> _Matcher:
    text = secret.text.rstrip("/") if _URL.fullmatch(secret.text) else secret.text
    if secret.is_exact:
        substrings, pattern = [encode(secret.text)], rf"\A{re.escape(secret.text)}\Z"
    else:
        substrings = [secret_pattern.required_substring for secret_pattern in build_secret_patterns(text)]
        pattern = "|".join(secret_pattern.pattern for secret_pattern in build_secret_patterns(text))
        if len(text) < MIN_DISTINCTIVE_LENGTH:  # A match inside a longer word is a false positive.
            pattern = rf"(?:(?<![^\W_])|(?<=%[0-9A-F]{{2}}))(?:{pattern})(?![^\W_])"
    return _Matcher(tuple(dict.fromkeys(substrings)), re.compile(pattern), _get_replacement(text))


def _get_replacement(text: str) -> str | None:
    if (url := _URL.fullmatch(text)) is None:
        return REDACTED
    user = f"{REDACTED}@" if url["user"] else ""
    rest = f"/{REDACTED}" if url["rest"].strip("/") else ""
    return f"{url['scheme']}{user}{url['host']}{rest}" if user or rest else None


def _iterate_strings(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iterate_strings(item)


def _map_strings(value: Json, convert: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {key: _map_strings(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, convert) for item in value]
    return convert(value) if isinstance(value, str) else value


def create_inbound_secrets(texts: Iterable[str]) -> tuple[Secret, ...]:
    """Return the secrets to look for in data that is not known to echo them, such as a webhook's."""
    return tuple(Secret(text, is_exact=len(text) < MIN_UNIQUE_LENGTH) for text in texts)

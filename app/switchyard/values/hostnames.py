"""Encodes host names and mail domains as ASCII."""

import re
from typing import Final

import idna

_LABEL: Final = r"[a-z0-9_-]{1,63}"
_NAME: Final = re.compile(rf"(?:{_LABEL}\.)*{_LABEL}\.?")


def encode_host(host: str) -> str:
    """Return `host` in lower-case ASCII, by IDNA 2008 with the UTS 46 mapping. Raises ValueError.

    Python's `idna` codec is IDNA 2003, which maps `faß.example` to another domain, `fass.example`. yarl falls
    back to that codec for any name that IDNA 2008 rejects.
    """
    if host.isascii():
        return host.encode("idna").decode().lower()  # For ASCII, the codec only checks label lengths.
    # Label by label, because `idna.encode` rejects an underscore even in an ASCII label.
    labels = idna.uts46_remap(host, std3_rules=False).split(".")
    name = ".".join(label if label.isascii() else idna.alabel(label).decode() for label in labels)
    if not _NAME.fullmatch(name):
        raise ValueError("host has an empty, overlong or invalid label")
    return name

"""Builds a MIME message, so that no value can inject a header or a recipient."""

import hashlib
import re
from datetime import UTC, datetime
from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import format_datetime
from typing import Final, NamedTuple

import msgspec

from switchyard.effects.errors import AttemptError
from switchyard.values.hostnames import encode_host

# The standard library's parser repairs malformed addresses, and so may deliver to the wrong recipient.
_ATOM: Final = r'[^\s"(),.:;<>@\[\\\]]+'
_ADDRESS: Final = re.compile(rf"(?P<local>{_ATOM}(?:\.{_ATOM})*)@(?P<domain>{_ATOM}(?:\.{_ATOM})*)")
_NAME_AND_ADDRESS: Final = re.compile(
    r'(?:"(?P<quoted>(?:[^"\\]|\\.)*)" *|(?P<name>[^<>@]*))<(?P<address>[^<>]*)>'
)
_DOMAIN: Final = re.compile(r"[a-z0-9_.-]{1,253}")
_CONTROL_CHARACTERS: Final = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
# A line is limited to 998 bytes. Half of that leaves space for escapes and the header's name.
_MAX_HEADER_TEXT_LENGTH: Final = 450


class EmailRequest(msgspec.Struct, kw_only=True):
    to: list[str]
    cc: list[str]
    sender: str | None
    subject: str
    text: str | None
    html: str | None
    idempotency_key: str  # The same for every attempt of a node run.


class MimeMessage(NamedTuple):
    sender: str
    recipients: list[str]
    message_id: str
    content: bytes
    needs_utf8: bool  # An address has a non-ASCII local part, which has no ASCII encoding.


class _Mailbox(NamedTuple):
    name: str
    address: str

    def __str__(self) -> str:
        if not self.name:
            return self.address
        if not _is_plain_ascii(self.name):
            return f"{_encode_header(self.name)} <{self.address}>"
        escaped = re.sub(r'["\\]', r"\\\g<0>", self.name)
        return f'"{escaped}" <{self.address}>'


def build_mime_message(mail: EmailRequest, sender: str) -> MimeMessage:
    from_mailbox = _parse_mailbox(sender, "from")
    to = [_parse_mailbox(text, "to") for text in mail.to]
    cc = [_parse_mailbox(text, "cc") for text in mail.cc]
    recipients = list(dict.fromkeys(mailbox.address for mailbox in to + cc))
    if not recipients:
        raise AttemptError("invalid_config", "the mail has no recipient in `to` or `cc`", status="error")
    needs_utf8 = not all(address.isascii() for address in (from_mailbox.address, *recipients))
    digest = hashlib.blake2b(mail.idempotency_key.encode(), digest_size=16).hexdigest()
    message_id = f"<{digest}@{from_mailbox.address.partition('@')[2]}>"
    subject = _CONTROL_CHARACTERS.sub(" ", mail.subject).strip()
    headers = {
        "From": str(from_mailbox),
        "To": ",\n ".join(map(str, to)),
        "Cc": ",\n ".join(map(str, cc)),
        "Subject": subject if _is_plain_ascii(subject) else _encode_header(subject),
        "Date": format_datetime(datetime.now(UTC)),
        "Message-ID": message_id,
    }
    message = EmailMessage(policy.SMTP.clone(utf8=needs_utf8, refold_source="none"))
    for name, value in headers.items():
        if value:
            # Item assignment would decode any `=?utf-8?…?=` in `value`, including encoded line breaks.
            message.set_raw(name, value)
    _set_body(message, mail)
    return MimeMessage(from_mailbox.address, recipients, message_id, message.as_bytes(), needs_utf8)


def _set_body(message: EmailMessage, mail: EmailRequest) -> None:
    if mail.html and not mail.text:
        message.set_content(mail.html, subtype="html", cte="quoted-printable")
        return
    message.set_content(mail.text or "\n", cte="quoted-printable")
    if mail.html:
        message.add_alternative(mail.html, subtype="html", cte="quoted-printable")


def _parse_mailbox(text: str, field: str) -> _Mailbox:
    try:
        if len(text) > _MAX_HEADER_TEXT_LENGTH or _CONTROL_CHARACTERS.search(text):
            raise ValueError
        name, address = "", text.strip()
        if name_match := _NAME_AND_ADDRESS.fullmatch(address):
            name = (
                re.sub(r"\\(.)", r"\1", name_match["quoted"])
                if name_match["quoted"]
                else name_match["name"] or ""
            )
            address = name_match["address"]
        if (parts := _ADDRESS.fullmatch(address)) is None or "=?" in address:
            raise ValueError
        domain = encode_host(parts["domain"])
        if not _DOMAIN.fullmatch(domain):
            raise ValueError
        return _Mailbox(name.strip(), f"{parts['local']}@{domain}")
    except ValueError:
        # `details` gets the unmodified text, so that redaction can still find a secret in it.
        raise AttemptError(
            "invalid_config",
            f"an entry of `{field}` is not one mail address on one line, "
            "such as finance@example.com or Finance <finance@example.com>",
            status="error",
            details={"address": text},
        ) from None


def _is_plain_ascii(text: str) -> bool:
    return text.isascii() and "=?" not in text and len(text) <= _MAX_HEADER_TEXT_LENGTH


def _encode_header(text: str) -> str:
    return Header(text, "utf-8", header_name="Subject").encode()

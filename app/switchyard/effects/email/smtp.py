"""One attempt of an `email` node. The message is sent to all of its recipients or to none."""

import asyncio
import ssl
from contextlib import suppress
from functools import cached_property

import aiosmtplib
from yarl import URL

from switchyard.effects.connection_errors import describe_connection_error
from switchyard.effects.email.mime import EmailRequest, MimeMessage, build_mime_message
from switchyard.effects.errors import AttemptError
from switchyard.values.json import Json
from switchyard.values.smtp_urls import parse_smtp_url, validate_smtp_url


class SmtpClient:
    """Sends email. The caller sets the timeout, and may cancel at any point."""

    def __init__(self, smtp_url: str | None, default_sender: str | None) -> None:
        self._url = parse_smtp_url(validate_smtp_url(smtp_url)) if smtp_url else None
        self._default_sender = default_sender

    async def send(self, mail: EmailRequest) -> dict[str, Json]:
        if self._url is None:
            raise AttemptError(
                "invalid_config", "sending mail needs SWITCHYARD_SMTP_URL to be set", status="error"
            )
        if not (sender := mail.sender or self._default_sender):
            raise AttemptError(
                "invalid_config",
                "the mail has no sender: give `from`, or set SWITCHYARD_SMTP_FROM",
                status="error",
            )
        mime_message = await asyncio.to_thread(build_mime_message, mail, sender)
        implicit_tls = self._url.scheme == "smtps"
        port = self._url.port or (465 if implicit_tls else 25)
        smtp = aiosmtplib.SMTP(
            hostname=self._url.raw_host,
            port=port,
            use_tls=implicit_tls,
            tls_context=self._tls_context,
            timeout=None,
        )
        try:
            await smtp.connect()  # With STARTTLS, if the server offers it.
            await _authenticate(smtp, self._url)
            await _send_message(smtp, mime_message)
        except aiosmtplib.SMTPResponseException as error:
            raise _convert_smtp_error(error) from None
        except OSError as error:
            host_port = f"{self._url.host_subcomponent}:{port}"
            message = f"no response from the mail server {host_port}: {describe_connection_error(error)}"
            raise AttemptError("connection", message, retryable=True) from None
        except aiosmtplib.SMTPException as error:
            raise AttemptError("smtp", f"the mail server cannot be used: {error}") from None
        finally:
            _close_connection(smtp)
        return {"message_id": mime_message.message_id}

    @cached_property
    def _tls_context(self) -> ssl.SSLContext:
        return ssl.create_default_context()


async def _authenticate(smtp: aiosmtplib.SMTP, url: URL) -> None:
    if not url.user:
        return
    if smtp.get_transport_info("sslcontext") is None:
        raise AttemptError(
            "smtp", "the mail server offers no STARTTLS, and the credentials are not sent without TLS"
        )
    await smtp.login(url.user, url.password or "")


async def _send_message(smtp: aiosmtplib.SMTP, mime_message: MimeMessage) -> None:
    options, encoding = [], "ascii"
    if mime_message.needs_utf8:
        if smtp.is_ehlo_or_helo_needed:
            await smtp.ehlo()
        if not smtp.supports_extension("smtputf8"):
            raise AttemptError("smtp", "an address is not ASCII, and the mail server does not offer SMTPUTF8")
        options, encoding = ["SMTPUTF8", "BODY=8BITMIME"], "utf-8"
    await smtp.mail(mime_message.sender, options=options, encoding=encoding)
    # The first rejected recipient ends the attempt before DATA, so a retry sends no duplicates.
    for recipient in mime_message.recipients:
        await smtp.rcpt(recipient, encoding=encoding)
    await smtp.data(mime_message.content)


def _close_connection(smtp: aiosmtplib.SMTP) -> None:
    # The reply to QUIT is not awaited: an error or a timeout there would resend an accepted message.
    if smtp.is_connected and smtp.protocol is not None:
        with suppress(aiosmtplib.SMTPException):
            smtp.protocol.write(b"QUIT\r\n")
    smtp.close()


def _convert_smtp_error(error: aiosmtplib.SMTPResponseException) -> AttemptError:
    reply = error.message.encode(errors="replace").decode()
    details: dict[str, Json] = {"reply_code": error.code}
    if isinstance(error, aiosmtplib.SMTPAuthenticationError):
        rejected_item, reply = "the credentials in SWITCHYARD_SMTP_URL", ""  # A reply could quote them.
    elif isinstance(error, aiosmtplib.SMTPRecipientRefused):
        rejected_item = f"the recipient {error.recipient}, so the mail was not sent"
        details["recipient"] = error.recipient
    elif isinstance(error, aiosmtplib.SMTPSenderRefused):
        rejected_item = f"the sender {error.sender}"
    else:
        rejected_item = "the mail"
    message = f"the mail server rejected {rejected_item}: {error.code} {reply}".strip()
    return AttemptError(
        "smtp",
        message,
        details=details,
        retryable=400 <= error.code < 500,
        redacted_message=f"the mail server rejected the mail: {error.code}",
    )

"""Host names and database URLs."""

import pytest

from switchyard.effects.email.mime import EmailRequest, build_mime_message
from switchyard.effects.email.smtp import SmtpClient
from switchyard.effects.http.urls import normalize_url
from switchyard.values.allowed_hosts import AllowedHosts
from switchyard.values.database_urls import normalize_database_url
from switchyard.values.hostnames import encode_host
from switchyard.values.smtp_urls import validate_smtp_url


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("faß.example", "xn--fa-hia.example"),
        ("my_shop.Faß.example", "my_shop.xn--fa-hia.example"),
        ("βόλος.example", "xn--nxasmm1c.example"),
        ("example.ΒΌΛΟΣ", "example.xn--nxasmq6b"),
        ("ｓｈｏｐ。example", "shop.example"),
    ],
)
def test_every_host_is_encoded_by_uts_46(host, expected):
    mail = EmailRequest(
        to=[f"a@{host}"], cc=[], sender=None, subject="", text="", html=None, idempotency_key="1"
    )

    assert normalize_url(f"https://user@{host}:8443/") == f"https://user@{expected}:8443/"
    assert AllowedHosts([host]).has_name(expected, 443)
    assert build_mime_message(mail, "b@example.com").recipients == [f"a@{expected}"]
    assert SmtpClient(f"smtp://{host}:25", None)._url.raw_host == expected
    assert normalize_database_url(f"postgres://a:ß@{host}:5432/ß") == f"postgres://a:ß@{expected}:5432/ß"


@pytest.mark.parametrize(
    "host", ["a\u200db.example", "faß_x.example", "faß..example", "a..b", "ß.a／b", "ß" * 64]
)
def test_invalid_host_is_rejected_and_not_remapped(host):
    with pytest.raises(ValueError):  # noqa: PT011
        encode_host(host)
    with pytest.raises(ValueError, match="expected smtp"):
        validate_smtp_url(f"smtp://{host}")


@pytest.mark.parametrize(
    "url",
    [
        *(f"postgresql://shop:qqq{text}zzz@db/shop" for text in ("/", "?", "#", "@", "@a:", "/a?b=", "?a=")),
        "postgresql://shop:123/zzz@db/shop",
        "postgresql://shop:123?qqq=zzz@db/shop",
        "postgresql://shop:qqq",
        "postgresql://db/shop?password=qqq&zzz",
    ],
)
def test_ambiguous_database_url_is_rejected_without_quoting_it(url):
    with pytest.raises(ValueError, match="percent-encode") as raised:
        normalize_database_url(url)

    assert "qqq" not in str(raised.value)
    assert "zzz" not in str(raised.value)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://",
        "postgresql://shop:a%2Fb:c&d@db:5432/shop?sslmode=require",
        "postgresql://shop@/shop?host=/run/a@b&port=5432",
        "postgresql://%2FRun%2Fpostgresql/shop",
        "postgresql://one:1,two/shop?user=me@server&password=a/b@c",
        "postgresql://shop@[::1]:5432/shop",
    ],
)
def test_valid_database_url_is_unchanged(url):
    assert normalize_database_url(url) == url

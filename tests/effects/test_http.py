import asyncio
import gzip
import time
from contextlib import AsyncExitStack
from email.utils import formatdate

import pytest

from switchyard.effects.http.client import HttpClient
from switchyard.effects.http.request import HttpRequest
from switchyard.values.limits import Limits
from tests.effects.raw_http_server import DROP, HANG, PAUSE, RawHttpServer, build_redirect, build_response
from tests.effects.support import classify_error, expect_attempt_error

pytestmark = pytest.mark.anyio

JSON, GZIP = "Content-Type: application/json", "Content-Encoding: gzip"
LIMITS = Limits(value_bytes=1000, nesting=5)
BLOCKED, BAD_REDIRECT = ("failed", "blocked_host", False), ("failed", "bad_redirect", False)
CONNECTION_ERROR, BAD_RESPONSE = ("failed", "connection", True), ("failed", "bad_response", False)
OVER_LIMIT = ("error", "limit", False)


@pytest.fixture
async def start_server():
    async def start(*responses, tls=None):
        server = RawHttpServer(responses)
        await server.start(tls)
        stack.callback(server.server.close)
        return server

    async with AsyncExitStack() as stack:
        yield start


def build_request(url, **fields):
    defaults = {"method": "GET", "headers": {}, "body": None, "expect": None}
    return HttpRequest(url=url, **defaults | {"trusted_host": True, "uses_secret": False} | fields)


async def send_request(url, allowed=(), limits=LIMITS, **fields):
    async with asyncio.timeout(20), HttpClient(allowed, limits) as client:
        return await client.send_request(build_request(url, **fields))


async def test_request_is_sent_unchanged(start_server):
    server = await start_server(
        build_response(201, b'{"id":36893488147419103232}', JSON, "X-A: 1", "x-a: 2", "X-B: caf\xe9")
    )
    output = await send_request(
        f"{server.url}/a%2fb/%7E?q=%2F+x&q", method="POST", headers={"X-Key": "k"}, body=b"\xff"
    )
    (received,) = server.requests
    assert (received.method, received.target, received.body) == ("POST", "/a%2fb/%7E?q=%2F+x&q", b"\xff")
    assert received.headers["x-key"] == "k"
    assert (output["status"], output["body"]) == (201, {"id": 2**65})
    assert (output["headers"]["x-a"], output["headers"]["x-b"]) == ("1, 2", "café")


async def test_userinfo_is_basic_auth(start_server):
    server = await start_server()
    url = server.url.replace("//", "//test:123%C2%A3@") + "/a%2f"
    await send_request(url)
    assert (server.requests[0].target, server.requests[0].headers["authorization"]) == (
        "/a%2f",
        "Basic dGVzdDoxMjPCow==",
    )
    assert (
        await expect_attempt_error(send_request(url, headers={"authorization": "x"}))
    ).code == "invalid_config"


@pytest.mark.parametrize(
    "url", ["ftp://127.0.0.1/", "http:///a", "http://127.0.0.1:99999", "http://[::1", "a"]
)
async def test_invalid_url_is_config_error(url):
    assert classify_error(await expect_attempt_error(send_request(url))) == ("error", "invalid_config", False)


@pytest.mark.parametrize(
    ("response", "body"),
    [
        (build_response(200, b"{oops", JSON), "{oops"),
        (build_response(200, gzip.compress(b"[1]"), JSON, GZIP), [1]),
        (build_response(200, b"\xe9", "Content-Type: text/plain; charset=latin-1"), "é"),
        (build_response(200, b"x" * 1000), "x" * 1000),
        (build_response(200, b"", "Content-Security-Policy: " + "x" * 20_000), None),
        ([b"HTTP/1.0 200 OK\r\n\r\nto the end", DROP], "to the end"),
    ],
    ids=range(6),
)
async def test_body_is_parsed_by_content_type(start_server, response, body):
    assert (await send_request((await start_server(response)).url))["body"] == body


async def test_large_body_is_read_completely(start_server):
    server = await start_server(build_response(200, b"[" + b"1," * 10**6 + b"2]", JSON))
    assert (await send_request(server.url, limits=Limits()))["body"] == [1] * 10**6 + [2]


async def test_head_ignores_content_length_limit(start_server):
    server = await start_server(b"HTTP/1.1 200 OK\r\nContent-Length: 5000\r\n\r\n")
    assert (await send_request(server.url, method="HEAD"))["body"] is None


INVALID_BODIES = {
    "announced too large": ([build_response(200, b"x" * 1001)[:-900], HANG], OVER_LIMIT),
    "endless": ([b"HTTP/1.1 200 X\r\n\r\n" + b"x" * 1001, HANG], OVER_LIMIT),
    "too large unpacked": ([build_response(200, gzip.compress(b"x" * 1001), GZIP)], OVER_LIMIT),
    "too deep": ([build_response(200, b"[" * 6 + b"]" * 6, JSON)], OVER_LIMIT),
    "not gzip": ([build_response(200, b"plain", GZIP)], BAD_RESPONSE),
    "not text": ([build_response(200, b"\xff", "Content-Type: text/plain; charset=utf-8")], BAD_RESPONSE),
    "cut short": ([build_response(200, b"abc")[:-1], DROP], CONNECTION_ERROR),
}


@pytest.mark.parametrize("case", INVALID_BODIES)
async def test_status_error_takes_precedence_over_body_error(start_server, case):
    (head, *rest), expected = INVALID_BODIES[case]
    server = await start_server([head, *rest], [head.replace(b" 200 ", b" 503 "), *rest])
    assert classify_error(await expect_attempt_error(send_request(server.url))) == expected
    error = await expect_attempt_error(send_request(server.url))
    assert (classify_error(error), error.details["body"]) == (("failed", "http_status", True), None)


async def test_non_http_response_is_bad_response(start_server):
    assert (
        classify_error(
            await expect_attempt_error(send_request((await start_server(b"220 mail ready\r\n\r\n")).url))
        )
        == BAD_RESPONSE
    )


@pytest.mark.parametrize(
    ("status", "retryable"), [(404, False), (408, True), (425, True), (429, True), (500, True)]
)
async def test_status_error_includes_response(start_server, status, retryable):
    server = await start_server(build_response(status, b'"no"', JSON))
    error = await expect_attempt_error(send_request(f"{server.url}/hidden?hidden"))
    assert (classify_error(error), error.details["body"]) == (("failed", "http_status", retryable), "no")
    assert error.message == f"127.0.0.1:{server.port} responded with status {status}"
    assert (await send_request(server.url, expect=[status]))["status"] == status


async def test_retry_after_accepts_seconds_or_date(start_server):
    expected_delays = {
        "7": 7,
        "1.5": 1.5,
        "9" * 400: 86_400,
        "-1": 0,
        "nan": 0,
        formatdate(0, usegmt=True): 0,
    }
    expected_delays[formatdate(time.time() + 3600, usegmt=True)] = pytest.approx(3600, abs=60)
    for value, seconds in expected_delays.items():
        server = await start_server(build_response(429, b"", f"Retry-After: {value}"))
        assert (await expect_attempt_error(send_request(server.url))).retry_after == seconds


async def test_connection_error_names_only_host(start_server):
    server = await start_server()
    server.server.close()
    error = await expect_attempt_error(send_request(f"{server.url}/hidden"))
    assert classify_error(error) == CONNECTION_ERROR
    assert error.message == f"no response from 127.0.0.1:{server.port}: connection refused"


async def test_reused_connection_sends_no_cookies_and_no_resend(start_server):
    server = await start_server(build_response(200, b"", "Set-Cookie: a=1"), DROP, build_response())
    async with HttpClient([], LIMITS) as client:
        get_request = build_request(f"http://localhost:{server.port}")
        await client.send_request(get_request)
        assert (
            classify_error(await expect_attempt_error(client.send_request(get_request))) == CONNECTION_ERROR
        )
    assert (len(server.requests), server.connection_count, "cookie" in server.requests[1].headers) == (
        2,
        1,
        False,
    )


async def test_proxy_environment_variables_are_ignored(start_server, monkeypatch):
    server, proxy = await start_server(), await start_server()
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    await send_request(server.url)
    assert (len(server.requests), proxy.connection_count) == (1, 0)


@pytest.mark.parametrize("response", [HANG, [build_response(200, b"abc")[:-1], HANG]], ids=["head", "body"])
async def test_cancelling_closes_the_connection(start_server, response):
    server = await start_server(response, build_response())
    async with asyncio.timeout(20), HttpClient([], LIMITS) as client:
        attempt = asyncio.create_task(client.send_request(build_request(server.url)))
        await server.request_received.wait()
        assert (await client.send_request(build_request(server.url)))["status"] == 200
        attempt.cancel()
        await server.connection_closed.wait()
    assert attempt.cancelled()


async def test_certificates_are_verified(start_server, create_tls_context):
    assert (await send_request((await start_server(tls=create_tls_context())).url))["status"] == 200
    for tls in (create_tls_context(trusted=False), create_tls_context("other.example")):
        server = await start_server(tls=tls)
        error = await expect_attempt_error(send_request(server.url))
        assert (error.code, "certificate" in error.message, server.requests) == ("connection", True, [])


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "LocalHost", "127.1", "2130706433", "0x7f000001", "[::ffff:7f00:1]"]
)
async def test_untrusted_private_host_is_blocked(start_server, host):
    server = await start_server()
    assert (
        classify_error(
            await expect_attempt_error(send_request(f"http://{host}:{server.port}", trusted_host=False))
        )
        == BLOCKED
    )
    assert server.connection_count == 0


async def test_untrusted_request_does_not_reuse_trusted_connection(start_server):
    server = await start_server()
    async with HttpClient([], LIMITS) as client:
        await client.send_request(build_request(server.url))
        assert (
            classify_error(
                await expect_attempt_error(client.send_request(build_request(server.url, trusted_host=False)))
            )
            == BLOCKED
        )
    assert len(server.requests) == 1


@pytest.mark.parametrize("uses_secret", [False, True])
async def test_untrusted_allowlisted_host_is_allowed(start_server, uses_secret):
    server, other_server = await start_server(), await start_server()
    url, fields = f"http://LOCALHOST:{server.port}", {"trusted_host": False, "uses_secret": uses_secret}
    for entry in ("localhost", f"localhost:{server.port}", "127.0.0.0/8", f"127.0.0.1:{server.port}"):
        assert (await send_request(url, [entry], **fields))["status"] == 200
    for entry in (f"localhost:{other_server.port}", f"127.0.0.1:{other_server.port}", "10.0.0.0/8"):
        assert classify_error(await expect_attempt_error(send_request(url, [entry], **fields))) == BLOCKED


@pytest.mark.parametrize("allowed", [[], ["10.0.0.0/8"]])
async def test_secret_requires_allowlisted_host(start_server, monkeypatch, allowed):
    monkeypatch.setattr("switchyard.effects.http.connection_pools.is_public", lambda address: True)
    server = await start_server()
    assert (await send_request(server.url, allowed, trusted_host=False))["status"] == 200
    assert (
        classify_error(
            await expect_attempt_error(
                send_request(server.url, allowed, trusted_host=False, uses_secret=True)
            )
        )
        == BLOCKED
    )


@pytest.mark.parametrize(
    ("status", "method", "body"),
    [(301, "POST", b"1"), (302, "GET", b""), (303, "GET", b""), (307, "POST", b"1")],
)
async def test_same_origin_redirect_keeps_headers(start_server, status, method, body):
    server = await start_server(build_redirect("../b%2f c?sig=%7e#top", status), build_response())
    await send_request(
        f"{server.url}/x/y/a", method="POST", body=b"1", headers={"X-Key": "k"}, uses_secret=True
    )
    last = server.requests[1]
    assert (last.method, last.target, last.body) == (method, "/x/b%2f%20c?sig=%7e", body)
    assert last.headers["x-key"] == "k"


async def test_cross_origin_redirect_clears_trust_and_headers(start_server):
    other_server = await start_server()
    server = await start_server(build_redirect(other_server.url, 307))
    url = server.url.replace("//", "//user:password@")
    post_fields = {"method": "POST", "body": b"1", "headers": {"X-Key": "k", "Content-Type": "text/csv"}}
    assert classify_error(await expect_attempt_error(send_request(url, **post_fields))) == BLOCKED
    assert (
        classify_error(
            await expect_attempt_error(send_request(url, ["127.0.0.1"], uses_secret=True, **post_fields))
        )
        == BAD_REDIRECT
    )
    await send_request(url, ["127.0.0.1"], **post_fields)
    (received,) = other_server.requests
    assert (received.body, received.headers["content-type"]) == (b"1", "text/csv")
    assert not {"x-key", "authorization"} & set(received.headers)


async def test_cross_origin_redirect_back_to_private_host_is_blocked(start_server):
    server = await start_server()
    other_server = await start_server(build_redirect(f"{server.url}/admin"))
    server.responses = [build_redirect(other_server.url)]
    assert (
        classify_error(
            await expect_attempt_error(send_request(server.url, [f"127.0.0.1:{other_server.port}"]))
        )
        == BLOCKED
    )
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("locations", "requests"),
    [(["/b", "/a"], 2), ([f"/{n}" for n in range(20)], 11), (["mailto:a@example.com"], 1), (["http://["], 1)],
)
async def test_redirect_loops_and_invalid_targets_fail(start_server, locations, requests):
    server = await start_server(*map(build_redirect, locations))
    assert (
        classify_error(await expect_attempt_error(send_request(f"{server.url}/a"))),
        len(server.requests),
    ) == (BAD_REDIRECT, requests)


async def test_expected_redirect_is_not_followed(start_server):
    assert (await send_request((await start_server(build_redirect("/b"))).url, expect=[302]))["headers"][
        "location"
    ] == "/b"


async def test_malformed_chunk_fails_request(start_server):
    server = await start_server(
        [b"HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n", PAUSE, b"zz\r\n", HANG]
    )
    assert classify_error(await expect_attempt_error(send_request(server.url))) == CONNECTION_ERROR


async def test_stalled_body_is_read_completely(start_server, monkeypatch):
    monkeypatch.setattr("switchyard.effects.http.responses._POLL_INTERVAL_SECONDS", 0.01)
    server = await start_server([build_response(200, b"abc")[:-2], PAUSE, b"b", PAUSE, b"c"])
    assert (await send_request(server.url))["body"] == "abc"


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
async def test_cross_origin_301_is_rejected_for_unsafe_method(start_server, method):
    other_server = await start_server()
    server = await start_server(build_redirect(other_server.url, 301))

    assert (
        classify_error(await expect_attempt_error(send_request(server.url, ["127.0.0.1"], method=method)))
        == BAD_REDIRECT
    )
    assert other_server.requests == []


@pytest.mark.parametrize(("status", "expected_key"), [(307, "k1"), (308, "k1"), (303, None)])
async def test_cross_origin_redirect_forwards_idempotency_key_with_body(start_server, status, expected_key):
    other_server = await start_server()
    server = await start_server(build_redirect(other_server.url, status))

    await send_request(server.url, ["127.0.0.1"], method="POST", body=b"1", headers={"Idempotency-Key": "k1"})

    assert other_server.requests[0].headers.get("idempotency-key") == expected_key

"""Request bodies as remote services, browsers and command-line clients send them."""

import gzip

import pytest

from tests.support.api import assert_status, generate_name
from tests.support.nodes import node

FORM_URLENCODED = "application/x-www-form-urlencoded"
MULTIPART = 'multipart/form-data; boundary="cut"'


def build_multipart_body(*parts):
    return (
        b"".join(b"--cut\r\nContent-Disposition: form-data; %b\r\n" % part for part in parts) + b"--cut--\r\n"
    )


@pytest.fixture(scope="module")
def workflow(api):
    return api.publish(node("paid", "wait"))


@pytest.mark.parametrize(
    ("content_type", "body", "payload"),
    [
        ("Application/JSON; Charset=UTF-8", '{"a": "ż"}\r\n'.encode(), {"a": "ż"}),
        ("application/json; charset=ISO-8859-1", b'"caf\xe9"', "café"),
        ("application/json; charset=utf-16", '"ż"'.encode("utf-16"), "ż"),
        ("application/json;", b"1", 1),
        ("text/json", b"[]", []),
        ("application/json", b" \r\n", None),
        ("application/json", b"\xef\xbb\xbf", None),
        ("text/plain; charset=windows-1252", b"\x80 40", "€ 40"),
        ("text/xml", b"\xef\xbb\xbf<ok/>", "<ok/>"),
        (FORM_URLENCODED, b"a=1+2&b=%C5%BC&b=&c", {"a": "1 2", "b": ["ż", ""], "c": ""}),
        (FORM_URLENCODED, "raw=ż;100%".encode(), {"raw": "ż;100%"}),
        (f"{FORM_URLENCODED}; charset=windows-1252", b"name=caf%E9", {"name": "café"}),
        (MULTIPART, build_multipart_body(b'name="a"\r\n\r\n1', b'name="a"\r\n\r\n'), {"a": ["1", ""]}),
        (
            MULTIPART,
            build_multipart_body(b'name="a"\r\nContent-Type: text/plain; charset=ISO-8859-1\r\n\r\ncaf\xe9'),
            {"a": "café"},
        ),
        (
            MULTIPART,
            build_multipart_body(b'name="scan"; filename="a.bin"\r\n\r\n\xff\x00'),
            {"scan": {"filename": "a.bin", "base64": "/wA="}},
        ),
    ],
)
@pytest.mark.parametrize("content_encoding", ["identity", "gzip"])
def test_callback_body_is_parsed_by_content_type(
    api, workflow, content_type, body, payload, content_encoding
):
    id = api.start_execution(workflow)
    headers = {"Content-Type": content_type, "Content-Encoding": content_encoding}
    content = gzip.compress(body) if content_encoding == "gzip" else body

    assert_status(api.post(api.wait_until_waiting(id)["callback_url"], content=content, headers=headers), 202)

    assert api.wait_until_ended(id)["output"] == payload


@pytest.mark.parametrize(
    ("content_type", "content_encoding", "body", "expected_text"),
    [
        (FORM_URLENCODED, "", b'{"amount": 40}', "Content-Type: application/json"),
        (FORM_URLENCODED, "", b"a&" * 10_001, "10,000 fields"),
        ("text/plain", "", b"caf\xe9", "charset"),
        ("text/plain; charset=klingon", "", b"a", "klingon"),
        ("text/plain; charset=punycode", "", b"a-", "punycode"),
        ("text/plain; charset=zlib", "", b"a", "zlib"),
        ("text/plain; charset=utf-7", "", b"+2AA-", "utf-7"),
        ("application/json", "", b'{"a": 1,}', "JSON"),
        ("application/json", "br", b"1", "gzip"),
        ("application/json", "gzip", gzip.compress(b"1")[:-4], "gzip"),
        ("multipart/form-data", "", build_multipart_body(b'name="a"\r\n\r\n1'), "multipart"),
        (MULTIPART, "", build_multipart_body(b'name="a"\r\n\r\n1')[:-9], "closing boundary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unparsable_body_is_rejected_with_reason(
    api, workflow, content_type, content_encoding, body, expected_text
):
    callback_url = api.wait_until_waiting(api.start_execution(workflow))["callback_url"]
    headers = {"Content-Type": content_type, "Content-Encoding": content_encoding}

    assert (
        expected_text in assert_status(api.post(callback_url, content=body, headers=headers), 400)["detail"]
    )

    assert_status(api.post(callback_url), 202)


def test_publish_and_trigger_accept_curl_default_content_type(api):
    workflow, headers = generate_name(), {"Content-Type": FORM_URLENCODED}
    definition = b'{\n\t"nodes": [{"id": "a", "type": "transform", "config": {"value": "{{ input }}"}}]\n}'

    assert_status(api.put(f"/workflows/{workflow}", content=definition, headers=headers), 201)
    response = api.post(
        f"/workflows/{workflow}/executions?wait=30", content=b'{"input": "a&b=%20"}', headers=headers
    )

    assert assert_status(response, 200)["output"] == "a&b=%20"

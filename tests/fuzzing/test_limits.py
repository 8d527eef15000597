"""Input over a limit is rejected quickly, by a server with little free memory.

The time is the server's CPU time, which does not depend on the machine's load.
"""

import gzip
import json
import resource

import psutil
import pytest

from tests.support.api import assert_status
from tests.support.nodes import value
from tests.support.service import run_service

MIB = 2**20
SPARE_MEMORY = 256 * MIB
JSON, YAML = {"Content-Type": "application/json"}, {"Content-Type": "application/yaml"}
GZIP = JSON | {"Content-Encoding": "gzip"}
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
MULTIPART = {"Content-Type": "multipart/form-data; boundary=cut"}
TRIGGER, HOOK, DEFINITION = "/workflows/echo/executions", "/hooks/echo", "/workflows/validate"

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="capping memory needs Linux")


def generate_gigabyte():
    for _ in range(1024):
        yield b" " * MIB


def build_gzip_bomb():
    return gzip.compress(b" " * (4 * MIB)) * 1024


def build_alias_chain(level):
    lines = ["a0: &a0 {k: v}", *(f"a{n}: &a{n} {level.replace('*a', f'*a{n - 1}')}" for n in range(1, 60))]
    return "\n".join(lines)


def build_nodes(count):
    return [{"id": f"n{number}", "type": "break"} for number in range(count)]


def build_yaml_nodes(count):
    return "nodes:\n" + "".join(f"  - id: n{number}\n    type: break\n" for number in range(count))


CASES = {
    "one byte too many": (TRIGGER, JSON, lambda: b" " * (16 * MIB + 1), "16,777,216 bytes"),
    "a gigabyte with no length": (HOOK, JSON, generate_gigabyte, "16,777,216 bytes"),
    "four gigabytes in gzip": (HOOK, GZIP, build_gzip_bomb, "16,777,216 bytes"),
    "a definition of four gigabytes in gzip": (DEFINITION, GZIP, build_gzip_bomb, "16,777,216 bytes"),
    "gzip of countless empty parts": (HOOK, GZIP, lambda: gzip.compress(b"") * 800_000 + b"?", "gzip"),
    "gzip with an endless name": (HOOK, GZIP, lambda: b"\x1f\x8b\x08\x08" + b"n" * (15 * MIB), "gzip"),
    "gzip with endless padding": (HOOK, GZIP, lambda: gzip.compress(b"1") + bytes(15 * MIB) + b"?", "gzip"),
    "nested lists": (TRIGGER, JSON, lambda: b"[" * (8 * MIB) + b"]" * (8 * MIB), "100 levels"),
    "nested objects": (HOOK, JSON, lambda: b'{"a":' * (3 * MIB), "100 levels"),
    "nesting after two million lists": (
        HOOK, JSON, lambda: b"[" + b"[]," * 2_000_000 + b"[" * 100 + b"]" * 101, "100 levels",
    ),
    "nested YAML lists": (DEFINITION, YAML, lambda: b"[" * (15 * MIB), "100 levels"),
    "nested YAML blocks": (DEFINITION, YAML, lambda: b"- " * (7 * MIB), "100 levels"),
    "YAML aliases that multiply": (DEFINITION, YAML, lambda: build_alias_chain("[*a, *a, *a]"), "aliases"),
    "YAML merges that multiply": (DEFINITION, YAML, lambda: build_alias_chain("{<<: [*a, *a], x: *a}"), "aliases"),
    "YAML aliases that nest": (DEFINITION, YAML, lambda: build_alias_chain("[" * 50 + "*a" + "]" * 50), "100 levels"),
    "too many nodes": (DEFINITION, JSON, lambda: json.dumps({"nodes": build_nodes(100_000)}), "2,000 nodes"),
    "too many nodes in YAML": (DEFINITION, YAML, lambda: build_yaml_nodes(100_000), "2,000 nodes"),
    "an endless expression": (
        DEFINITION, JSON, lambda: json.dumps({"nodes": [value("a", "{{" + "(" * MIB + "}}")]}), "too long",
    ),
    "an endless number": (HOOK, JSON, lambda: b"9" * (15 * MIB), "out of range"),
    "too many fields": (HOOK, FORM, lambda: b"a&" * (7 * MIB), "10,000 fields"),
    "too many parts": (
        HOOK, MULTIPART, lambda: b'--cut\r\nContent-Disposition: form-data; name="a"\r\n\r\n\r\n' * 300_000,
        "10,000 fields",
    ),
}  # fmt: skip


@pytest.fixture(scope="module")
def memory_limited_service(postgres):
    with run_service(postgres.create_database()) as service:
        api = service.api
        api.publish(value("a", 1), key="echo", triggers=[{"type": "webhook", "auth": {"scheme": "none"}}])
        limit = psutil.Process(service.process.pid).memory_info().data + SPARE_MEMORY
        resource.prlimit(service.process.pid, resource.RLIMIT_DATA, (limit, limit))
        yield service


def test_gzip_may_come_in_several_members_and_be_padded(memory_limited_service):
    body = gzip.compress(b'{"input": [1,') + gzip.compress(b" 2]}") + bytes(100)

    assert assert_status(memory_limited_service.api.post(TRIGGER, headers=GZIP, content=body), 202)[
        "input"
    ] == [1, 2]


@pytest.mark.parametrize(("path", "headers", "body", "expected_text"), CASES.values(), ids=CASES)
def test_input_is_rejected_within_one_cpu_second(memory_limited_service, path, headers, body, expected_text):
    process = psutil.Process(memory_limited_service.process.pid)
    before = sum(process.cpu_times()[:2])

    response = memory_limited_service.api.post(path, headers=headers, content=body())

    seconds = sum(process.cpu_times()[:2]) - before
    assert expected_text in json.dumps(assert_status(response, 400, 413, 422))
    assert seconds < 1
    assert memory_limited_service.api.run_workflow("echo")["output"] == 1

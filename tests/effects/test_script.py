import asyncio
import subprocess
import sys
from decimal import Decimal
from importlib import import_module

import psutil
import pytest
from pydantic_monty import Monty, MontyRuntimeError

from switchyard.effects.script.modules import SANDBOX_MODULES
from switchyard.effects.script.sandbox import ScriptRunner
from switchyard.effects.script.syntax import find_script_problems
from switchyard.values.limits import Limits
from tests.effects.support import classify_error, expect_attempt_error

pytestmark = pytest.mark.anyio


@pytest.fixture
async def runner():
    async with ScriptRunner(Limits(value_bytes=1000, nesting=5), workers=1) as script_runner:
        yield script_runner


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("", None),
        ("x = 1", None),
        ("x = 'é'; (x), 2  # both", ["é", 2]),
        ("if True:\r\n    x = 2\r\n(x +\r\n 1)", 3),
        ("len = type = str = TypeError = 1\n{'a': len}", {"a": 1}),
        ("print('unseen')\n'x' * 998", "x" * 998),
        ("[[[[[1]]]]]", [[[[[1]]]]]),
    ],
    ids=range(7),
)
async def test_result_is_last_expression(runner, capfd, code, result):
    assert await runner.run(code, {}, 20) == result
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("x = 1\nreturn x", 1),
        ("return", None),
        ("return 'é', 2  # both", ["é", 2]),
        ("return'a'", "a"),
        ("return *[1], 2", [1, 2]),
        ("return {\r\n  'a': 1,\r\n}", {"a": 1}),
        ("if False: return 1\n2", 2),
        ("if True: return\n2", None),
        ("for n in range(9):\n    if n == 3: x = 'é'; return n\nraise ValueError", 3),
        ("try:\n    1 / 0\nexcept ZeroDivisionError:\n    return 4\nfinally:\n    pass\n5", 4),
        ("match 1:\n    case 1:\n        return 6\n7", 6),
        ("def f():\n    return 1\nf()\nx = 2", None),
        ("def f():\n    return 1\nreturn f() + 1", 2),
    ],
)
async def test_top_level_return_sets_result(runner, code, result):
    assert find_script_problems(code) == []
    assert await runner.run(code, {}, 20) == result


async def test_script_receives_decimals_as_floats(runner):
    inputs = {"order": {"prices": [Decimal("10.50"), 2]}}
    result = await runner.run("[[isinstance(p, float), p * 2] for p in order['prices']]", inputs, 20)
    assert repr(result) == repr([[True, Decimal("21.0")], [False, 4]])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_module_table_matches_the_sandbox():
    with Monty() as pool, pool.checkout() as session:

        def can_run(code):
            try:
                session.feed_run(code)
            except MontyRuntimeError:
                return False
            return True

        modules = {name for name in {*sys.stdlib_module_names, *SANDBOX_MODULES} if can_run(f"import {name}")}
        assert modules == SANDBOX_MODULES.keys()
        for module, listed_names in SANDBOX_MODULES.items():
            candidates = {name for name in dir(import_module(module)) if name[0] != "_"} | listed_names
            assert {name for name in candidates if can_run(f"from {module} import {name}")} == listed_names


async def test_json_passes_through_unchanged(runner):
    value = {"z": 10**40 + 1, "a": ["\0😀", Decimal("1.0"), Decimal("1e300"), None, True]}
    assert repr(await runner.run("json", {"json": value}, 20)) == repr(value)


@pytest.mark.parametrize(
    ("code", "expected_text", "line"),
    [
        ("def f():\n    raise ValueError('bad row')\nf()", "ValueError: bad row", 2),
        ("raise TimeoutError('mine')", "mine", 1),
        ("1\n1 +", "SyntaxError", 2),
        ("'x' * 10**11", "MemoryError", 1),
        ("import socket", "socket", 1),
        (f"open({__file__!r}).read()", "PermissionError", 1),
        (r"'\ud800'", "lone surrogate", 1),
    ],
    ids=range(7),
)
async def test_exception_reports_message_and_line(runner, code, expected_text, line):
    error = await expect_attempt_error(runner.run(code, {}, 20))
    assert (classify_error(error), error.details) == (("error", "script", True), {"line": line})
    assert expected_text in error.message


@pytest.mark.parametrize(
    ("code", "expected_text"),
    [("float('nan')", "nan"), ("[{1}]", "set"), ("[{'a': {1: 2}}]", "key 1"), ("range(2)", "range")],
)
async def test_error_describes_non_json_result(runner, code, expected_text):
    error = await expect_attempt_error(runner.run(code, {}, 20))
    assert (classify_error(error), expected_text in error.message) == (("error", "script", False), True)


@pytest.mark.parametrize(
    "code",
    [
        "'x' * 999",
        "'é' * 500",
        "return ['x' * 10**6] * 10**6",
        "['x' * 10**6] * 10**6",
        "[[[[[[1]]]]]]",
        "x = []\nfor _ in range(5000): x = [x]\nx",
    ],
)
async def test_result_size_and_depth_are_limited(runner, code):
    assert classify_error(await expect_attempt_error(runner.run(code, {}, 20))) == ("error", "limit", False)


async def test_scripts_share_no_state(runner):
    await runner.run("left = 1", {"given": 2}, 20)
    for name in ("left", "given"):
        assert "NameError" in (await expect_attempt_error(runner.run(name, {}, 20))).message


@pytest.mark.parametrize("code", ["while True: pass", "import time\ntime.sleep(5)"])
async def test_timeout_frees_worker(runner, code):
    assert classify_error(await expect_attempt_error(runner.run(code, {}, 0.1))) == (
        "failed",
        "timeout",
        True,
    )
    assert await runner.run("1", {}, 20) == 1


async def test_cancellation_kills_worker(runner):
    initial_children = set(psutil.Process().children())
    await runner.run("1", {}, 20)
    (worker,) = set(psutil.Process().children()) - initial_children
    async with asyncio.timeout(20):
        attempt = asyncio.create_task(runner.run("while True: pass", {}, 600))
        while worker.cpu_times().user < 0.05:
            await asyncio.sleep(0.01)
        attempt.cancel()
        assert await runner.run("1", {}, 20) == 1
        while worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE:
            await asyncio.sleep(0.01)


def test_sandbox_is_imported_lazily():
    code = """
import asyncio, sys
from switchyard.effects.script.sandbox import Limits, ScriptRunner
async def main():
    async with ScriptRunner(Limits(), 2):
        print("pydantic_monty" in sys.modules)
asyncio.run(main())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"

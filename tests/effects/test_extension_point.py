"""Registers the effect node type of CONTRIBUTING.md, and uses it everywhere that a built-in one is used."""

import json
import re
import subprocess
import sys
import textwrap
from contextlib import closing
from pathlib import Path
from types import ModuleType

import pytest
from msgspec import Raw

from switchyard.definition.compiler import InvalidDefinitionError, compile_definition
from switchyard.effects.executor import EffectAttempt, get_partition_key, open_executor
from switchyard.effects.registry import HANDLERS_BY_KIND, NODE_TYPES
from switchyard.nodes.registry import build_node_types
from switchyard.settings import Settings
from switchyard.testing.effect_stubs import EffectStubs
from switchyard.testing.runner import run_case
from switchyard.testing.simulation import Simulation
from switchyard.testing.source_files import InvalidSourceError, SourceFile
from switchyard.testing.suite import Suite
from switchyard.values.json import decode
from switchyard.values.limits import Limits
from tests.support.simulation import publish_workflow

CONTRIBUTING = Path(__file__).parents[2] / "CONTRIBUTING.md"


def build_definition(**config):
    retry = {"max_attempts": 2, "delay": 1}
    return {"nodes": [{"id": "record", "type": "audit", "config": config, "retry": retry}]}


@pytest.fixture
def audit_handler(monkeypatch):
    example = re.search(
        r"^ *# app/switchyard/effects/audit/.*?(?=```)", CONTRIBUTING.read_text(), re.S | re.M
    )
    module = ModuleType("audit")
    exec(textwrap.dedent(example[0]), vars(module))
    handler = module.AuditHandler()
    monkeypatch.setitem(HANDLERS_BY_KIND, handler.kind, handler)
    monkeypatch.setitem(NODE_TYPES, handler.kind, handler.node_type)
    return handler


@pytest.fixture
def load_suite(tmp_path, audit_handler):
    def load_cases(*cases):
        (tmp_path / "main.json").write_text(json.dumps(build_definition(line="{{ input }}")))
        (tmp_path / "cases.json").write_text(json.dumps({"workflow": "main.json", "cases": cases}))
        return Suite(SourceFile(tmp_path / "cases.json", Limits()), Limits())

    return load_cases


def test_config_is_validated(audit_handler):
    assert compile_definition(build_definition(line="text"), NODE_TYPES).warnings == []
    with pytest.raises(InvalidDefinitionError) as raised:
        compile_definition(build_definition(), NODE_TYPES)
    assert "'line'" in raised.value.problems[0].message


def test_compiler_knows_only_the_types_that_it_is_given(audit_handler):
    with pytest.raises(InvalidDefinitionError, match="unknown node type 'audit'"):
        compile_definition(build_definition(line="text"), build_node_types())


def test_cases_run_with_the_stub(load_suite):
    suite = load_suite(
        {"name": "default stub", "input": "four", "expect": {"output": {"length": 4}}},
        {
            "name": "retried",
            "input": "four",
            "answers": {"record": [{"fail": "disk full"}, {}]},
            "expect": {"nodes": {"record": {"attempts": 2}}},
        },
    )
    with closing(EffectStubs(Limits())) as effect_stubs:
        assert [run_case(suite, case, effect_stubs).problems for case in suite.spec.cases] == [[], []]


@pytest.mark.parametrize(
    ("stub", "message"),
    [
        ({"status": 200}, "a stub for type audit has no 'status', only after, fail, silence"),
        ({"fial": "x"}, "did you mean 'fail'"),
        ({"fail": 1}, "'fail'"),
    ],
)
def test_stub_fields_are_validated(load_suite, stub, message):
    with pytest.raises(InvalidSourceError, match=message):
        load_suite({"name": "invalid", "answers": {"record": stub}})


@pytest.mark.anyio
async def test_executor_runs_the_handler(audit_handler, tmp_path, monkeypatch):
    monkeypatch.setenv("SWITCHYARD_SECRET_TOKEN", "hunter2")
    simulation = Simulation()
    publish_workflow(simulation, "main", build_definition(line="{{ input }} {{ secrets.TOKEN }}"))
    [(call, _)] = simulation.start_execution("main", "token").attempts
    attempt = EffectAttempt(call.kind, Raw(call.request), call.idempotency_key, call.timeout)

    async with open_executor(Settings(data_dir=tmp_path), HANDLERS_BY_KIND.values()) as executor:
        result = await executor.execute_attempt(call.key, attempt, {})

    assert b"hunter2" not in call.request
    assert (result.status, decode(result.output)) == ("completed", {"length": 13})
    assert (tmp_path / "audit.log").read_text() == f"{call.idempotency_key} token hunter2\n"
    assert executor.partition_limits[get_partition_key(call.kind, call.target)] == 1


@pytest.mark.anyio
async def test_unknown_kind_fails_the_attempt(tmp_path):
    attempt = EffectAttempt("unregistered", Raw(b'{"config":{"to":"a@example.com"}}'), "key", 1)

    async with open_executor(Settings(data_dir=tmp_path), HANDLERS_BY_KIND.values()) as executor:
        result = await executor.execute_attempt("node.1.try1", attempt, {})

    assert (result.status, result.code, result.retryable) == ("error", "internal", False)
    assert result.message == "this server has no handler for the effect kind 'unregistered'"


def test_duplicate_type_name_is_rejected(audit_handler):
    with pytest.raises(ValueError, match="'audit' is registered twice"):
        build_node_types([audit_handler.node_type, audit_handler.node_type])


def test_offline_commands_import_no_client_library():
    code = "import sys, switchyard.cli.output.test_report; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"aiohttp", "aiosmtplib", "pydantic_monty"}.isdisjoint(modules.split())

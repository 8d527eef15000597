"""Initialization and startup errors of `switchyard serve`."""

import json
import socket
import stat

import pytest

from switchyard.store.schema_migration import VERSION_TABLE
from tests.support.api import ApiClient, assert_status
from tests.support.nodes import value
from tests.support.postgres import query
from tests.support.service import find_free_port
from tests.support.waiting import TIMEOUT_SECONDS

VALID_DEFINITION = json.dumps({"nodes": [value("answer", 42)]})


def get_startup_error(service):
    """Launch `service`, assert exit code 1, and return its single log line."""
    assert service.launch().process.wait(TIMEOUT_SECONDS) == 1
    [line] = service.log.splitlines()
    return line


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("SCHEDULER", "many"),
        ("MAX_NODES", "lots"),
        ("DATABASE_URL", "mysql://shop:hunter2@db/shop"),
        ("DATABASE_URL", "postgresql://shop:hunter2/b@127.0.0.1/shop"),
    ],
)
def test_invalid_setting_error_has_name_but_not_value(create_service, name, text):
    line = get_startup_error(create_service(**{name: text}))

    assert f"SWITCHYARD_{name}" in line
    assert text not in line
    assert "hunter2" not in line


def test_port_in_use_is_reported(create_service):
    service = create_service()

    with socket.create_server(("127.0.0.1", service.port)):
        assert f"Cannot listen on 127.0.0.1:{service.port}" in get_startup_error(service)


@pytest.mark.parametrize(
    "port", [find_free_port, lambda: "five", lambda: 99999], ids=["closed", "text", "huge"]
)
def test_unreachable_database_is_reported_without_password(create_service, port):
    line = get_startup_error(
        create_service(database_url=f"postgresql://shop:hunter2@127.0.0.1:{port()}/shop")
    )

    assert "SWITCHYARD_DATABASE_URL" in line
    assert "hunter2" not in line


@pytest.mark.parametrize("table", ["workflow_versions", "console_sessions"])
def test_database_disconnect_during_startup_is_reported(start_service, tmp_path, table):
    service = start_service("--workflows", tmp_path)
    service.stop()
    (tmp_path / "one.json").write_text(VALID_DEFINITION)
    service.query(
        """CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(1); END'"""
    )
    service.query(f"CREATE TRIGGER hang_up BEFORE INSERT ON {table} EXECUTE FUNCTION hang_up()")

    assert "Cannot use the database" in get_startup_error(service)


def test_database_from_newer_release_is_rejected(create_service):
    service = create_service()
    query(service.database_url, f"CREATE TABLE {VERSION_TABLE} AS SELECT '9999' AS version_num")

    assert "newer release" in get_startup_error(service)


def test_workflow_directory_skips_subdirectories_and_hidden_files(start_service, tmp_path):
    (tmp_path / "one.json").write_text(VALID_DEFINITION)
    (tmp_path / "two.YML").write_bytes(
        b"\xef\xbb\xbfnodes:\r\n- {id: a, type: transform, config: {value: 2}}\r\n"
    )
    (tmp_path / "more.yaml").mkdir()
    for ignored in ("more.yaml/three.json", ".#one.json", "README.md"):
        (tmp_path / ignored).write_text("not a definition")

    service = start_service("--workflows", tmp_path)
    service.stop()
    (tmp_path / "one.json").write_text(VALID_DEFINITION.replace("42", "43"))
    api = service.start().api

    assert {workflow["key"]: workflow["version"] for workflow in api.list_items("/workflows")} == {
        "one": 2,
        "two": 1,
    }
    assert api.run_workflow("one")["output"] == 43


@pytest.mark.parametrize(
    ("name", "text", "expected_text"),
    [
        ("wrong.yaml", "nodes: [{id: a, type: teleport}]", "/nodes/0/type"),
        ("wrong.yaml", "nodes:\n\t- id: a", "line 2"),
        ("two words.json", VALID_DEFINITION, "key"),
    ],
)
def test_invalid_file_is_reported_and_nothing_is_published(
    create_service, tmp_path, name, text, expected_text
):
    (tmp_path / "good.json").write_text(VALID_DEFINITION)
    (tmp_path / name).write_text(text)
    service = create_service("--workflows", tmp_path)

    line = get_startup_error(service)

    assert name in line
    assert expected_text in line
    assert service.query("SELECT FROM workflows") == []


def test_duplicate_workflow_key_is_rejected(create_service, tmp_path):
    for name in ("twin.json", "twin.yaml"):
        (tmp_path / name).write_text(VALID_DEFINITION)

    assert "both be the workflow 'twin'" in get_startup_error(create_service("--workflows", tmp_path))


def test_missing_workflow_directory_is_reported(create_service, tmp_path):
    assert "absent" in get_startup_error(create_service("--workflows", tmp_path / "absent"))


def test_default_settings_create_persistent_database_and_admin_key(start_service, create_service):
    service = start_service(database_url=None, admin_key=None)
    data_dir = service.settings["data_dir"]
    key_file = data_dir / "admin.key"
    key = key_file.read_text().strip()

    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert key not in service.log
    assert_status(service.api.get("/workflows"), 401)
    assert str(data_dir) in get_startup_error(create_service(database_url=None, data_dir=data_dir))

    with ApiClient(service.url, key) as api:
        id = api.run_workflow(api.publish(value("answer", 42)))["id"]
    service.kill()
    service.start()

    with ApiClient(service.url, key) as api:
        assert api.get_execution(id)["output"] == 42
    assert service.stop() == 0

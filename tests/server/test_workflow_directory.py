"""`serve --workflows DIR` across restarts."""

import json

import pytest

from tests.support.api import assert_status
from tests.support.nodes import value


def write_workflow(directory, key, output="from file", **fields):
    directory.mkdir(exist_ok=True)
    (directory / f"{key}.json").write_text(json.dumps({"nodes": [value("result", output)], **fields}))


def restart_service(service, directory):
    service.stop()
    service.arguments = "--workflows", directory
    service.start()


def list_disabled(api):
    return [workflow["key"] for workflow in api.list_items("/workflows") if not workflow["enabled"]]


def set_enabled(api, key, enabled):
    assert_status(api.patch(f"/workflows/{key}", json={"enabled": enabled}), 200)


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "workflows"


def test_only_changed_files_are_published(start_service, directory, tmp_path):
    for key in ("changed", "unchanged"):
        write_workflow(directory, key)
    service = start_service("--workflows", directory)
    api = service.api
    for key in ("changed", "unchanged"):
        api.publish(value("result", "from API"), key=key)
    write_workflow(directory, "changed", "edited")
    (tmp_path / "link").symlink_to(directory)

    restart_service(service, tmp_path / "link")

    assert [api.run_workflow(key)["output"] for key in ("changed", "unchanged")] == ["edited", "from API"]


def test_renamed_file_leaves_one_schedule_and_restored_file_keeps_newer_version(start_service, directory):
    write_workflow(directory, "old", triggers=[{"type": "cron", "expression": "0 6 1 1 *"}])
    service = start_service("--workflows", directory)
    api = service.api
    api.publish(value("result", 1), key="api-only")

    (directory / "old.json").rename(directory / "new.json")
    restart_service(service, directory)

    assert list_disabled(api) == ["old"]
    assert [key for (key,) in service.query("SELECT workflow FROM cron_ticks")] == ["new"]
    assert any("removed" in line and "'old'" in line for line in service.log.splitlines())

    api.publish(value("result", "from API"), key="old")
    (directory / "new.json").rename(directory / "old.json")
    restart_service(service, directory)

    assert (list_disabled(api), api.run_workflow("old")["output"]) == (["new"], "from API")


def test_operator_enabled_flags_survive_restarts(start_service, directory):
    removed_keys = ("disabled-before", "disabled-after", "enabled-after", "untouched")
    for key in (*removed_keys, "present"):
        write_workflow(directory, key)
    service = start_service("--workflows", directory)
    api = service.api
    for key in ("disabled-before", "present"):
        set_enabled(api, key, False)
    for key in removed_keys:
        (directory / f"{key}.json").unlink()
    restart_service(service, directory)
    set_enabled(api, "disabled-after", False)
    set_enabled(api, "enabled-after", True)

    restart_service(service, directory)
    assert "enabled-after" not in list_disabled(api)

    for key in (*removed_keys, "present"):
        write_workflow(directory, key, "edited")
    restart_service(service, directory)
    assert list_disabled(api) == ["disabled-after", "disabled-before", "present"]


def test_empty_or_other_or_invalid_directory_disables_nothing(start_service, directory, tmp_path):
    write_workflow(directory, "first")
    service = start_service("--workflows", directory)

    (directory / "first.json").unlink()
    restart_service(service, directory)
    write_workflow(tmp_path / "other", "second")
    restart_service(service, tmp_path / "other")
    service.stop()
    (tmp_path / "other" / "second.json").unlink()
    (tmp_path / "other" / "invalid.json").write_text("{}")
    assert service.launch().process.wait(60) == 1

    assert dict(service.query("SELECT key, enabled FROM workflows")) == {"first": True, "second": True}

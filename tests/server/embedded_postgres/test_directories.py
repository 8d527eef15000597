"""Data directory paths and permissions."""

import os
import pwd
import stat
import subprocess
from pathlib import Path

import pytest

from switchyard.server.embedded_postgres import account, lock_data_dir
from switchyard.server.embedded_postgres.cluster import Cluster
from tests.server.embedded_postgres.support import (
    UNRELATED_UID,
    fetch_value,
    get_startup_error,
    has_marker_row,
    insert_marker_row,
    needs_root,
    run_database,
)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_data_dir_lock_is_exclusive(data_dir):
    with lock_data_dir(data_dir):
        assert f"Another Switchyard server is already using {data_dir}" in get_startup_error(data_dir)

    with lock_data_dir(data_dir):
        pass


def test_existing_directory_keeps_mode_and_files(data_dir):
    data_dir.mkdir()
    data_dir.chmod(0o751)
    (data_dir / "admin.key").write_text("key")

    with run_database(data_dir):
        assert get_mode(data_dir) == 0o751
        assert (data_dir / "admin.key").read_text() == "key"


def test_regular_file_as_data_dir_is_rejected(data_dir):
    data_dir.touch()

    assert f"Cannot use {data_dir} as SWITCHYARD_DATA_DIR" in get_startup_error(data_dir)


@pytest.mark.usefixtures("strict_umask")
@pytest.mark.parametrize(
    "name", ["plain/nested", "long" * 30, 'a b, it\'s "café" $HOME & 50%'], ids=["plain", "long", "odd"]
)
def test_any_relative_path_works_and_the_socket_is_private(scratch_directory, monkeypatch, name):
    monkeypatch.chdir(scratch_directory)

    with run_database(Path(name)) as url:
        psql = Cluster.from_data_dir(scratch_directory / name).binaries / "psql"
        socket_directory = (scratch_directory / name / "socket").resolve()

        assert fetch_value(url, "SHOW data_directory") == str(scratch_directory / name / "postgres")
        assert subprocess.check_output([psql, url, "-XAtc", "SELECT 1"]) == b"1\n"
        assert fetch_value(url, "SHOW unix_socket_directories") == str(socket_directory)
        assert get_mode(socket_directory) == 0o700
    assert not socket_directory.exists()


def test_stale_fallback_socket_directory_is_removed(scratch_directory, start_service):
    data_dir = scratch_directory / "with space"
    service, _ = start_service(data_dir)
    fallback_directory = (data_dir / "socket").resolve()
    service.kill()
    service.wait()

    with run_database(data_dir):
        assert not fallback_directory.exists()


def test_interrupted_initdb_is_rerun(data_dir):
    with lock_data_dir(data_dir):
        (data_dir / "postgres.new" / "base").mkdir(parents=True)

    with run_database(data_dir) as url:
        assert fetch_value(url, "SELECT 1") == 1
    assert not (data_dir / "postgres.new").exists()


@needs_root
def test_inaccessible_directory_is_rejected_and_keeps_mode(scratch_directory, data_dir):
    scratch_directory.chmod(0o700)

    assert f"cannot access {data_dir}" in get_startup_error(data_dir)
    assert get_mode(scratch_directory) == 0o700


@needs_root
def test_another_user_cannot_connect(data_dir):
    with run_database(data_dir):
        other_user = account.Account("other", UNRELATED_UID, UNRELATED_UID)

        assert other_user.can_enter(data_dir)
        assert not other_user.can_enter(data_dir / "socket")
        assert not other_user.can_enter(data_dir / "postgres")


@needs_root
def test_socket_directory_of_other_user_is_rejected(data_dir):
    with lock_data_dir(data_dir):
        (data_dir / "socket").mkdir()
        os.chown(data_dir / "socket", UNRELATED_UID, UNRELATED_UID)

    assert "belongs to another user" in get_startup_error(data_dir)


@needs_root
def test_root_falls_back_to_nobody_permanently(data_dir, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(account, "_UNPRIVILEGED_USERS", ("no-such-user", "nobody"))
        with run_database(data_dir) as url:
            insert_marker_row(url)

    with run_database(data_dir) as url:
        assert has_marker_row(url)
    assert (data_dir / "postgres").owner() == "nobody"


@needs_root
def test_non_root_user_gets_private_data_dir(scratch_directory, data_dir, start_service):
    with run_database(scratch_directory / "roots"):
        binaries = Cluster.from_data_dir(scratch_directory / "roots").binaries
    user = pwd.getpwnam("daemon")
    os.chown(scratch_directory, user.pw_uid, user.pw_gid)

    _, url = start_service(data_dir, user.pw_uid, PATH=f"{binaries}:{os.defpath}")

    assert fetch_value(url, "SELECT 1") == 1
    assert (data_dir / "postgres").owner() == "daemon"
    assert get_mode(data_dir) == 0o700

"""Startup, shutdown, and crashes of either process."""

import os
import signal
import subprocess

import pytest

from switchyard.server.embedded_postgres.cluster import Cluster
from tests.server.embedded_postgres.support import (
    fetch_value,
    get_pid_file,
    get_startup_error,
    has_marker_row,
    insert_marker_row,
    read_postmaster_pid,
    run_database,
    wait_until,
)


def test_settings_are_durable_utf8_and_without_tcp(data_dir):
    with run_database(data_dir) as url:
        for setting in ("fsync", "synchronous_commit", "full_page_writes"):
            assert fetch_value(url, f"SHOW {setting}") == "on"
        assert fetch_value(url, "SHOW server_encoding") == "UTF8"
        assert fetch_value(url, "SHOW listen_addresses") == ""


def test_clean_shutdown_preserves_data(data_dir):
    with run_database(data_dir) as url:
        insert_marker_row(url)
        pid = read_postmaster_pid(data_dir)

    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
    with run_database(data_dir) as url:
        assert has_marker_row(url)
    assert "recovery" not in (data_dir / "postgres.log").read_text()


def test_service_error_propagates_and_stops_postgres(data_dir):
    with pytest.raises(OSError, match="port is busy"), run_database(data_dir):
        raise OSError("port is busy")

    assert not get_pid_file(data_dir).exists()


def test_pg_environment_variables_are_ignored(data_dir, monkeypatch):
    for name, value in {"PGPORT": "7", "PGDATA": "/missing", "PGUSER": "x", "LC_ALL": "xx_XX"}.items():
        monkeypatch.setenv(name, value)

    with run_database(data_dir) as url:
        assert fetch_value(url, "SELECT 1") == 1


def test_postgres_exits_when_service_is_killed(data_dir, start_service):
    service, _ = start_service(data_dir)

    service.kill()

    wait_until(lambda: not get_pid_file(data_dir).exists())


def test_immediate_restart_after_kill_preserves_data(data_dir, start_service):
    service, url = start_service(data_dir)
    insert_marker_row(url)

    service.kill()
    service.wait()

    with run_database(data_dir) as url:
        assert has_marker_row(url)


def test_postgres_stays_up_during_sigint_shutdown(data_dir, start_service):
    service, _ = start_service(data_dir)

    os.killpg(service.pid, signal.SIGINT)

    assert service.stdout.read() == "queried during shutdown\n"
    assert service.wait() == 0
    assert not get_pid_file(data_dir).exists()


def test_postgres_restarts_at_same_url(data_dir):
    with run_database(data_dir) as url:
        insert_marker_row(url)
        for kill_signal in (signal.SIGKILL, signal.SIGTERM):
            pid = read_postmaster_pid(data_dir)

            os.kill(pid, kill_signal)

            wait_until(lambda pid=pid: read_postmaster_pid(data_dir) != pid and has_marker_row(url))


def test_failed_restart_is_retried(data_dir):
    settings = data_dir / "postgres" / "postgresql.auto.conf"
    with run_database(data_dir) as url:
        settings.write_text("no_such_setting = 1\n")
        os.kill(read_postmaster_pid(data_dir), signal.SIGKILL)
        wait_until(lambda: "no_such_setting" in (data_dir / "postgres.log").read_text())

        settings.write_text("")

        wait_until(lambda: fetch_value(url, "SELECT true"))


@pytest.mark.parametrize("content", ["", "{pid}\n"], ids=["empty", "id in use again"])
def test_a_stale_pid_file_does_not_block_a_start(data_dir, content):
    with run_database(data_dir) as url:
        insert_marker_row(url)
    account = Cluster.from_data_dir(data_dir).account

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, **account.process_options) as unrelated_process:
        get_pid_file(data_dir).write_text(content.format(pid=unrelated_process.pid))
        get_pid_file(data_dir).chmod(0o644)

        with run_database(data_dir) as url:
            assert has_marker_row(url)
        assert unrelated_process.poll() is None


def start_unmanaged_postgres(cluster, pass_fds=()):
    socket_directory = cluster.directory
    command = [cluster.binaries / "postgres", "-D", cluster.directory, "-h", "", "-k", socket_directory]
    process = subprocess.Popen(command, pass_fds=pass_fds, **cluster.account.process_options)
    wait_until(
        lambda: fetch_value(
            f"postgresql://postgres@/postgres?host={socket_directory}&port=5432", "SELECT true"
        )
    )
    return process


def test_orphaned_postgres_is_replaced(data_dir):
    with run_database(data_dir) as url:
        insert_marker_row(url)
    cluster = Cluster.from_data_dir(data_dir)
    with cluster.acquire_lock() as lock:
        orphan = start_unmanaged_postgres(cluster, pass_fds=(lock,))

    with run_database(data_dir) as url:
        assert has_marker_row(url)
        assert orphan.wait() == 0


def test_unmanaged_postgres_is_not_stopped(data_dir):
    with run_database(data_dir):
        pass

    with start_unmanaged_postgres(Cluster.from_data_dir(data_dir)) as unmanaged_process:
        try:
            assert "that Switchyard did not start" in get_startup_error(data_dir)
            assert read_postmaster_pid(data_dir) == unmanaged_process.pid
        finally:
            unmanaged_process.terminate()


def test_startup_error_includes_cause_and_log_path(data_dir):
    with run_database(data_dir):
        pass
    (data_dir / "postgres" / "postgresql.auto.conf").write_text("no_such_setting = 1\n")

    message = get_startup_error(data_dir)

    assert "postgresql.auto.conf" in message
    assert str(data_dir / "postgres.log") in message

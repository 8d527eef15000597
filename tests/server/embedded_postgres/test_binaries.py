"""Selection between the system's PostgreSQL binaries and conda-forge's."""

import os

import pytest

from switchyard.server.embedded_postgres import binaries, conda_forge
from switchyard.server.embedded_postgres.account import Account
from switchyard.values.command_error import CommandError
from tests.server.embedded_postgres.support import (
    fetch_value,
    get_startup_error,
    has_marker_row,
    insert_marker_row,
    run_database,
)


@pytest.fixture
def bare_system(scratch_directory, monkeypatch):
    """A system with no PostgreSQL, and nothing fetched yet."""
    monkeypatch.setenv("PATH", str(scratch_directory / "path"))
    monkeypatch.setattr(binaries, "DEBIAN_ROOT", scratch_directory / "debian")
    monkeypatch.setattr(conda_forge, "get_cache_directory", lambda: scratch_directory / "cache")


@pytest.fixture
def install_fake_binaries(scratch_directory, bare_system):
    """Return a function that installs fake PostgreSQL binaries, which only print one line."""
    previous_umask = os.umask(0o022)

    def install(relative_path, version="", programs=("postgres", "initdb", "pg_ctl"), output=None):
        directory = scratch_directory / relative_path
        directory.mkdir(parents=True, exist_ok=True)
        for program in programs:
            line = output or f"postgres (PostgreSQL) {version}"
            (directory / program).write_text(f"#!/bin/sh\necho '{line}'\n")
            (directory / program).chmod(0o755)
        return directory

    yield install
    os.umask(previous_umask)


@pytest.fixture
def find_binaries(data_dir):
    return lambda major=None: binaries.find_binaries(Account.for_cluster(data_dir), major)


def test_symlink_on_path_is_resolved(install_fake_binaries, find_binaries):
    real = install_fake_binaries("opt/bin", "16.2")
    install_fake_binaries("debian/17/bin", "17.1")
    (install_fake_binaries("path", programs=()) / "postgres").symlink_to(real / "postgres")

    assert find_binaries() == real


def test_binaries_are_found_through_pg_config(install_fake_binaries, find_binaries):
    server = install_fake_binaries("opt/bin", "16.2")
    install_fake_binaries("path", programs=["pg_config"], output=server)

    assert find_binaries() == server


def test_client_only_and_old_installations_are_skipped(install_fake_binaries, find_binaries):
    clients = install_fake_binaries("debian/17/bin", "17.1", programs=["psql", "pg_dump"])
    install_fake_binaries("path", programs=["pg_config"], output=clients)
    install_fake_binaries("path", "13.9")
    server = install_fake_binaries("debian/14/bin", "14.0")

    assert find_binaries() == server


def test_selects_newest_version_or_cluster_version(install_fake_binaries, find_binaries):
    fetched = install_fake_binaries("cache/postgresql-16/bin", "16.2")
    older, newer = (
        install_fake_binaries("debian/15/bin", "15.4"),
        install_fake_binaries("debian/17/bin", "17.1"),
    )

    assert (find_binaries(), find_binaries(15), find_binaries(16)) == (newer, older, fetched)


def test_unsupported_cluster_version_is_rejected(data_dir):
    with run_database(data_dir):
        pass
    (data_dir / "postgres" / "PG_VERSION").write_text("9.6\n")

    assert "is not a database of PostgreSQL 14 or newer" in get_startup_error(data_dir)


@pytest.mark.usefixtures("bare_system")
def test_failed_fetch_prints_hint_and_cleans_up(scratch_directory, data_dir, monkeypatch):
    async def fail_install(spec, staging_directory, prefix, download_directory):
        (staging_directory / "bin").mkdir(parents=True)
        raise RuntimeError("connection\nlost")

    monkeypatch.setattr(conda_forge, "_install_packages", fail_install)

    assert "connection lost. Install PostgreSQL" in get_startup_error(data_dir)
    assert [path.name for path in (scratch_directory / "cache").iterdir()] == ["fetch.lock"]


def test_system_postgres_runs(data_dir, monkeypatch):
    monkeypatch.setattr(binaries, "_fetch_binaries", lambda *_: pytest.skip("the system has no PostgreSQL"))

    with run_database(data_dir) as url:
        assert fetch_value(url, "SELECT current_setting('server_version_num')::int") >= 140000


@pytest.mark.usefixtures("bare_system", "strict_umask")
def test_conda_forge_postgres_is_fetched_once_and_runs(data_dir, capsys):
    with conda_forge.lock_cache() as cache:
        (cache / "fetching" / "prefix" / "bin").mkdir(parents=True)  # Left by a killed fetch.

    try:
        with run_database(data_dir) as url:
            insert_marker_row(url)
    except CommandError as error:
        if "error sending request" in str(error):
            pytest.skip("conda-forge cannot be reached")
        raise
    with run_database(data_dir) as url:
        assert has_marker_row(url)
        assert fetch_value(url, "SELECT setting FROM pg_config WHERE name = 'BINDIR'").startswith(str(cache))
        # Time zones are found by a path that is written into the program.
        assert (
            fetch_value(url, "SELECT extract(hour FROM timestamptz '2030-01-01Z' AT TIME ZONE 'Asia/Tokyo')")
            == 9
        )

    [notice] = capsys.readouterr().err.splitlines()
    assert notice.startswith("Fetching PostgreSQL")

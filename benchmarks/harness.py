"""Shared by the benchmarks: a service to measure, resource measurements and table output."""

import os
import platform
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import psutil
from rich import box
from rich.console import Console
from rich.table import Table

from tests.support.postgres import query, run_temporary_postgres
from tests.support.service import run_service


@contextmanager
def run_postgres():
    """Run a temporary PostgreSQL with default settings, and print the hardware and versions."""
    with run_temporary_postgres() as postgres:
        version, fsync, commit = (
            query(postgres.url, f"SHOW {name}")[0][0]
            for name in ("server_version", "fsync", "synchronous_commit")
        )
        print(
            f"{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}, "
            f"PostgreSQL {version.split()[0]} with fsync {fsync} and synchronous_commit {commit}\n"
        )
        yield postgres


@contextmanager
def run_default_service(**settings):
    with run_postgres() as postgres, run_service(postgres.create_database(), **settings) as service:
        yield service


def find_postmaster(database_url):
    data_directory = Path(query(database_url, "SHOW data_directory")[0][0])
    return psutil.Process(int((data_directory / "postmaster.pid").read_text().split()[0]))


def get_cpu_seconds(process):
    """Return the CPU time of `process` and its descendants, including those that have exited."""
    seconds = 0
    for member in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(member.cpu_times()[:4])
    return seconds


def get_resident_mib(service):
    return psutil.Process(service.process.pid).memory_info().rss / 2**20


def get_seconds_between(earlier, later):
    """Return the difference between two API timestamps."""
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def print_table(title, columns, rows):
    """Print a Markdown table, for the docs."""
    table = Table(*columns, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*row)
    Console(width=160).print(title, table, highlight=False)

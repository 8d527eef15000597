"""Commands that access the database directly."""

from pathlib import Path
from typing import Annotated

import typer


def serve(
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port to listen on.")] = 8080,
    workflows: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Publish the definitions in this directory, using file names as keys."
        ),
    ] = None,
) -> None:
    """Run the service.

    It is configured by SWITCHYARD_* variables. By default it runs an embedded PostgreSQL.
    """
    from switchyard.server import main as server_main

    server_main.run_server(host, port, workflows)


def migrate() -> None:
    """Apply pending database migrations.

    Needs no server, and also works on the embedded database. 'serve' migrates at startup too.
    """
    import asyncio

    from switchyard.cli.output.terminal import get_status_icon, print_stdout, stderr_console
    from switchyard.server import startup
    from switchyard.settings import read_settings

    settings = read_settings()

    async def apply_migrations(url: str) -> None:
        async with startup.open_migrated_database(settings, url):
            pass

    with startup.provide_database_url(settings) as url, stderr_console.status("Migrating"):
        asyncio.run(apply_migrations(url))
    print_stdout(get_status_icon("completed"), "The database is up to date")

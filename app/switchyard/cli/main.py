"""Registers the commands. Each imports its dependencies lazily, so that `--help` is fast."""

from typing import Annotated, Any, Final

import typer

from switchyard.cli.command_base import Command, RootGroup
from switchyard.cli.commands import (
    api_keys,
    approvals,
    definitions,
    events,
    execution_control,
    executions,
    queue,
    run,
    server,
    worker,
)

SECTIONS: Final[dict[str, list[Any]]] = {
    "Write workflows": [definitions.validate, definitions.test, definitions.publish, definitions.schema],
    "Run workflows": [run.run, run.watch, worker.work],
    "Inspect": [executions.workflows, executions.executions, executions.show, approvals.approvals],
    "Control executions": [
        approvals.approve,
        approvals.reject,
        events.emit,
        execution_control.pause,
        execution_control.resume,
        execution_control.cancel,
        execution_control.retry,
    ],
    "Run the service": [server.serve, server.migrate],
}


app = typer.Typer(
    name="switchyard",
    cls=RootGroup,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for section, commands in SECTIONS.items():
    for command in commands:
        app.command(cls=Command, rich_help_panel=section)(command)
app.add_typer(api_keys.app, rich_help_panel="Run the service")
app.add_typer(queue.app, rich_help_panel="Run the service")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"switchyard {version('switchyard')}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Switchyard runs workflows on one process and one PostgreSQL.

    Commands connect using SWITCHYARD_URL and SWITCHYARD_KEY. A local server is discovered without them.
    """

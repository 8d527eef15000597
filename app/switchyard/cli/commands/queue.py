"""`switchyard queue`."""

from typing import TYPE_CHECKING

import typer

from switchyard.cli.arguments import AsJson
from switchyard.cli.command_base import Command
from switchyard.cli.connection import open_client
from switchyard.values.formatting import format_count

if TYPE_CHECKING:
    from switchyard.client import QueueStatus

app = typer.Typer(name="queue", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the queue's depth, or pause and resume it."""
    if context.invoked_subcommand is None:
        with open_client() as client:
            _print_queue_status(client.queue(), as_json)


@app.command(cls=Command)
def pause(as_json: AsJson = False) -> None:
    """Stop running executions. Triggers are still accepted."""
    with open_client() as client:
        _print_queue_status(client.pause_queue(), as_json)


@app.command(cls=Command)
def resume(as_json: AsJson = False) -> None:
    """Resume running executions."""
    with open_client() as client:
        _print_queue_status(client.resume_queue(), as_json)


def _print_queue_status(queue: "QueueStatus", as_json: bool) -> None:
    from switchyard.cli.output.terminal import print_json, print_stdout

    if as_json:
        print_json(queue)
    else:
        state = ("paused", "yellow") if queue.paused else ("running", "green")
        print_stdout("The queue is ", state, f", with {format_count(queue.depth, 'execution')} in it")

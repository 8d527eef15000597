"""`switchyard keys`."""

from typing import Annotated, Final

import typer

from switchyard.cli.arguments import AsJson
from switchyard.cli.command_base import Command
from switchyard.cli.connection import open_client
from switchyard.cli.output.times import format_relative_time
from switchyard.values.command_error import CommandError

_SCOPES: Final = ("admin", "operate", "read", "trigger", "approve", "work")

app = typer.Typer(name="keys", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def keys(context: typer.Context, as_json: AsJson = False) -> None:
    """List, create and revoke API keys."""
    if context.invoked_subcommand is None:
        list_keys(as_json)


@app.command("list", cls=Command)
def list_keys(as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    from switchyard.cli.output.terminal import print_json, print_table

    with open_client() as client:
        api_keys = list(client.keys())
    if as_json:
        return print_json(api_keys)
    rows = (
        (
            key.id,
            (key.name, "bold"),
            _format_names(key.scopes),
            _format_names(key.workflows),
            _format_names(key.queues),
            format_relative_time(key.created_at),
        )
        for key in api_keys
    )
    headings = ("id", "name", "scopes", "workflows", "queues", "created")
    return print_table(headings, rows, "There is only the admin key. Add one with 'switchyard keys create'.")


@app.command(cls=Command)
def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Recorded as the actor of the key's requests.")],
    scopes: Annotated[
        list[str],
        typer.Option(
            "--scope",
            "-s",
            metavar="NAME",
            help=f"{', '.join(_SCOPES)}. Repeatable.",
            autocompletion=lambda: _SCOPES,
        ),
    ],
    workflows: Annotated[
        list[str] | None,
        typer.Option("--workflow", "-w", metavar="KEY", help="Restrict to this workflow. Repeatable."),
    ] = None,
    queues: Annotated[
        list[str] | None,
        typer.Option("--queue", "-q", metavar="NAME", help="Restrict to this task queue. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Create a key and print its secret, which is shown only once."""
    from switchyard.cli.output.terminal import get_status_icon, print_json, print_stderr, print_stdout

    with open_client() as client:
        key = client.create_key(name, scopes, workflows=workflows, queues=queues)
    if as_json:
        print_json(key)
    else:
        print_stderr(
            get_status_icon("completed"),
            f"Created {key.name} ({key.id}). Save the key now: it cannot be shown again.",
        )
        print_stdout(key.key or "")


@app.command(cls=Command)
def revoke(
    name: Annotated[str, typer.Argument(metavar="NAME-OR-ID", help="The key's name, or its id.")],
    as_json: AsJson = False,
) -> None:
    """Delete a key."""
    from switchyard.cli.output.terminal import print_result

    with open_client() as client:
        api_keys = client.keys()
        matches = [key for key in api_keys if name in (key.id, key.name)]
        if len(matches) != 1:
            reason = (
                f"Several keys are named {name!r}, so pass an id" if matches else f"There is no key {name!r}"
            )
            raise CommandError(f"{reason}. 'switchyard keys' lists them.")
        [key] = matches
        client.revoke_key(key.id)
    print_result({"id": key.id}, as_json, f"Revoked {key.name} ({key.id})")


def _format_names(names: list[str] | None) -> str:
    return "all" if names is None else ",".join(names) or "none"

"""Execution filter options, shared by several commands."""

import functools
import inspect
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

import typer

from switchyard.cli.arguments import parse_labels
from switchyard.values.command_error import CommandError

if TYPE_CHECKING:
    from switchyard.client import Filters

_Status = Literal["queued", "in_progress", "completed", "failed", "error", "cancelled", "rejected"]
_State = Literal["idle", "running", "paused", "completed", "failed", "cancelled"]
_TIME_FORMAT_HELP = "an ISO timestamp, or a duration before now such as 2h"


def _create_choice_option(choices: Any, help: str, *names: str) -> Any:
    # Not validated here: the server does that, and also accepts `canceled`.
    values = choices.__args__
    return typer.Option(
        *names, metavar="NAME", help=f"{help}: {', '.join(values)}.", autocompletion=lambda: values
    )


def _declare_filter_options(
    workflow: Annotated[
        str | None, typer.Option("--workflow", "-w", metavar="KEY", help="Of this workflow.")
    ] = None,
    version: Annotated[int | None, typer.Option(metavar="N", help="Of this version.")] = None,
    status: Annotated[
        str | None, _create_choice_option(_Status, "With this status", "--status", "-s")
    ] = None,
    state: Annotated[str | None, _create_choice_option(_State, "In this state")] = None,
    label: Annotated[
        list[str] | None,
        typer.Option("--label", "-l", metavar="NAME:VALUE", help="With this label. Repeatable."),
    ] = None,
    parent_id: Annotated[str | None, typer.Option(metavar="ID", help="Children of this execution.")] = None,
    error_code: Annotated[
        str | None, typer.Option(metavar="CODE", help="Ended with this error code.")
    ] = None,
    error_node: Annotated[
        str | None, typer.Option(metavar="NODE", help="Ended by an error of this node.")
    ] = None,
    retried: Annotated[
        bool | None, typer.Option("--retried/--not-retried", help="Already retried, or not retried.")
    ] = None,
    undo_failed: Annotated[
        bool | None,
        typer.Option("--undo-failed/--no-undo-failed", help="With or without a failed compensation."),
    ] = None,
    created_after: Annotated[
        str | None, typer.Option(metavar="TIME", help=f"Created after {_TIME_FORMAT_HELP}.")
    ] = None,
    created_before: Annotated[str | None, typer.Option(metavar="TIME", help="Created before TIME.")] = None,
    finished_after: Annotated[str | None, typer.Option(metavar="TIME", help="Ended after TIME.")] = None,
    finished_before: Annotated[str | None, typer.Option(metavar="TIME", help="Ended before TIME.")] = None,
) -> None:
    """Declare the filter options. Only the signature is used."""


def add_filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the command's first parameter, `filters`, by an option for each filter."""
    options = inspect.signature(_declare_filter_options).parameters
    _, *command_parameters = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        command(_parse_filters({name: arguments.pop(name) for name in options}), **arguments)

    parameters = [*command_parameters, *options.values()]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def _parse_filters(arguments: dict[str, Any]) -> "Filters":
    arguments["labels"] = parse_labels(arguments.pop("label")) or None
    filters = {
        name: _parse_timestamp(value, name) if name.endswith(("_after", "_before")) else value
        for name, value in arguments.items()
        if value is not None
    }
    return cast("Filters", filters)


def _parse_timestamp(text: str, name: str) -> datetime:
    from switchyard.values.durations import parse_duration

    try:
        # A timestamp without an offset is local time, as in the output.
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        pass
    try:
        return datetime.now(UTC) - timedelta(seconds=parse_duration(text))
    except ValueError:
        raise CommandError(
            f"Invalid --{name.replace('_', '-')} {text!r}. Pass {_TIME_FORMAT_HELP}."
        ) from None

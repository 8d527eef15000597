"""Options shared by several commands, and parsers for their values."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from switchyard.values.command_error import CommandError
from switchyard.values.files import read_file

AsJson = Annotated[bool, typer.Option("--json", help="Print machine-readable JSON.")]
ExecutionId = Annotated[str, typer.Argument(metavar="ID", help="The execution's id.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, metavar="N", help="Maximum number of results.")]
IdempotencyKey = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="Repeating the command with the same key has no further effect."),
]


def create_json_option(*names: str, description: str) -> Any:
    return typer.Option(*names, metavar="JSON", help=f"{description}: JSON, @FILE, or - for standard input.")


def read_json_argument(argument: str, option: str) -> Any:
    import msgspec

    from switchyard.values.json import MalformedError, decode_untrusted

    if argument == "-":
        raw, source = sys.stdin.buffer.read(), "Standard input"
    elif argument.startswith("@"):
        raw, source = read_file(Path(argument[1:]).expanduser()), argument[1:]
    else:
        raw, source = argument.encode(errors="surrogateescape"), option
    try:
        return decode_untrusted(raw.decode("utf-8-sig"))
    except UnicodeError:
        raise CommandError(f"{source} is not valid UTF-8. Save it in that encoding.") from None
    except (msgspec.MsgspecError, RecursionError) as error:
        from switchyard.definition.source_map import locate_syntax_error

        (line, column), _ = locate_syntax_error(raw, "json", MalformedError(str(error)))
        reason = str(error).removeprefix("JSON is malformed: ").partition(" (byte ")[0]  # msgspec's format.
        hint = f""" Write {option} '{{"name": "value"}}', or {option} @FILE.""" if source == option else ""
        raise CommandError(
            f"{source} is not valid JSON at line {line}, column {column}: {reason}.{hint}"
        ) from None


def parse_labels(arguments: list[str] | None) -> dict[str, str]:
    labels: dict[str, str] = {}
    for label in arguments or ():
        name, colon, value = label.partition(":")
        if not colon or labels.setdefault(name, value) != value:
            raise CommandError(f"Cannot use --label {label!r}. Write NAME:VALUE, with each name once.")
    return labels

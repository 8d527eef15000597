"""Base classes for commands: help formatting and error reporting."""

from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from switchyard.values.command_error import CommandError
from switchyard.values.terminal_text import escape_control_characters


def print_error(error: CommandError) -> None:
    typer.echo("\n".join(map(escape_control_characters, str(error).split("\n"))), err=True)


class Command(TyperCommand):
    """A command whose help shows argument metavars verbatim."""

    @property
    def arguments(self) -> list[tuple[str, str]]:
        return [
            (parameter.metavar or "", parameter.help or "")
            for parameter in self.params
            if isinstance(parameter, TyperArgument)
        ]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(name for name, _ in self.arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        options = [
            parameter.get_help_record(ctx)
            for parameter in self.get_params(ctx)
            if not isinstance(parameter, TyperArgument)
        ]
        for title, rows in (("Arguments", self.arguments), ("Options", options)):
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


class RootGroup(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except CommandError as error:
            print_error(error)
            raise typer.Exit(1) from None

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """List commands by section. Typer's panels import rich, which would dominate the time of `--help`."""
        width = max(map(len, self.commands))
        sections = {name: getattr(command, "rich_help_panel", "") for name, command in self.commands.items()}
        for title in dict.fromkeys(sections.values()):
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name.ljust(width), command.get_short_help_str(formatter.width))
                        for name, command in self.commands.items()
                        if sections[name] == title
                    ]
                )

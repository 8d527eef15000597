"""Publishes a directory of definitions."""

from pathlib import Path

from switchyard.definition.parser import SYNTAX_BY_EXTENSION
from switchyard.server.embedded_postgres.errors import wrap_os_errors
from switchyard.services.context import AppContext
from switchyard.services.workflows.directory_sync import DefinitionFile, InvalidFilesError, sync_directory
from switchyard.values.command_error import CommandError


def read_workflow_directory(directory: Path) -> list[DefinitionFile]:
    """Read the definitions directly in `directory`, skipping hidden files such as editor backups."""
    with wrap_os_errors(f"Cannot read the workflows in {directory}"):
        paths = sorted(
            path
            for path in directory.iterdir()
            if path.suffix.lower() in SYNTAX_BY_EXTENSION
            and not path.name.startswith(".")
            and not path.is_dir()
        )
        paths_by_key: dict[str, Path] = {}
        for path in paths:
            if (duplicate := paths_by_key.setdefault(path.stem, path)) != path:
                raise CommandError(
                    f"{duplicate} and {path} would both be the workflow '{path.stem}'. Rename one."
                )
        return [DefinitionFile(path, path.read_bytes()) for path in paths]


async def publish_workflow_directory(
    context: AppContext, directory: Path, files: list[DefinitionFile]
) -> None:
    try:
        await sync_directory(context, directory, files)
    except InvalidFilesError as error:
        raise CommandError(str(error)) from None

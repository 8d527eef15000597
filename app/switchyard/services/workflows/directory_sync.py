"""Applies the changes in a directory of definitions since the last start with that directory."""

import hashlib
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import structlog

from switchyard.definition.models import validate_workflow_key
from switchyard.definition.parser import SYNTAX_BY_EXTENSION, Syntax
from switchyard.services.auth.authorization import SYSTEM
from switchyard.services.context import AppContext
from switchyard.services.workflows import publishing
from switchyard.store import directories, workflows
from switchyard.store.tables import DirectoryFile, Workflow
from switchyard.values.errors import RequestError
from switchyard.values.json import MalformedError, format_pointer

log = structlog.get_logger()


class DefinitionFile(NamedTuple):
    path: Path
    content: bytes

    @property
    def key(self) -> str:
        return self.path.stem

    @property
    def syntax(self) -> Syntax:
        return SYNTAX_BY_EXTENSION[self.path.suffix.lower()]

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(self.content).digest()


class InvalidFilesError(Exception):
    """The message has one line for each validation issue."""


async def sync_directory(context: AppContext, directory: Path, files: Collection[DefinitionFile]) -> None:
    """Sync `files` from the resolved path `directory`. Changes nothing if a changed file is invalid.

    Each step is recorded after it is done, so the next start completes an interrupted sync.
    """
    if not files:  # More likely a volume that failed to mount than the removal of every workflow.
        return
    async with context.database.open_session() as session:
        records = await directories.list_files(session, directory)
    changed = [file for file in files if file.key not in records or records[file.key].digest != file.digest]
    await _validate_files(context, changed)
    # Removals come first, so that the two schedules of a renamed file never overlap.
    for key in sorted(records.keys() - {file.key for file in files}):
        if not records[key].removed:
            await _apply_removal(context, directory, records[key])
    changed_keys = {file.key for file in changed}
    for file in files:
        if file.key in changed_keys:
            await publishing.publish_workflow(context, SYSTEM, file.key, file.content, file.syntax)
        if (await _get_workflow(context, file.key)).disabled_by_removal:
            await publishing.set_workflow_state(context, SYSTEM, file.key, True, None)
            log.info(
                "enabled a workflow whose file was restored", workflow=file.key, directory=str(directory)
            )
        if file.key in changed_keys or records[file.key].removed:
            async with context.database.open_session() as session:
                await directories.record_file(session, directory, file.key, file.digest, removed=False)


async def _validate_files(context: AppContext, files: list[DefinitionFile]) -> None:
    lines = []
    for file in files:
        try:
            validate_workflow_key(file.key)
            await publishing.validate_definition(context, SYSTEM, file.content, file.syntax)
        except RequestError as error:
            lines += [
                f"{file.path}: {format_pointer(path) or '/'}: {message}" for path, message in error.problems
            ]
        except (MalformedError, ValueError) as error:
            lines.append(f"{file.path}: {error}")
    if lines:
        raise InvalidFilesError("\n".join(lines))


async def _apply_removal(context: AppContext, directory: Path, record: DirectoryFile) -> None:
    key = record.workflow
    # A workflow that an operator disabled is not marked, so restoring its file does not enable it.
    if (await _get_workflow(context, key)).enabled:
        await publishing.set_workflow_state(context, SYSTEM, key, False, None, by_removal=True)
        log.warning("disabled a workflow whose file was removed", workflow=key, directory=str(directory))
    async with context.database.open_session() as session:
        await directories.record_file(session, directory, key, record.digest, removed=True)


async def _get_workflow(context: AppContext, key: str) -> Workflow:
    async with context.database.open_session() as session:
        workflow = await workflows.get_workflow(session, key)
    assert workflow
    return workflow

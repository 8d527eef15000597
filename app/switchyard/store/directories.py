"""The definition files that `serve --workflows` last published from each directory."""

import os
from pathlib import Path

from sqlalchemy.dialects.postgresql import insert
from sqlmodel import select
from sqlmodel.ext.asyncio.session import AsyncSession

from switchyard.store.tables import DirectoryFile


async def list_files(session: AsyncSession, directory: Path) -> dict[str, DirectoryFile]:
    """Return the files of `directory` by workflow key, including removed ones."""
    rows = await session.exec(select(DirectoryFile).where(DirectoryFile.directory == os.fsencode(directory)))
    return {row.workflow: row for row in rows}


async def record_file(
    session: AsyncSession, directory: Path, workflow: str, digest: bytes, *, removed: bool
) -> None:
    state = {"digest": digest, "removed": removed}
    await session.exec(
        insert(DirectoryFile)
        .values(directory=os.fsencode(directory), workflow=workflow, **state)
        .on_conflict_do_update(index_elements=["directory", "workflow"], set_=state)
    )

"""In-memory cache of compiled workflows. Versions are immutable, so graphs need no invalidation."""

import asyncio
from typing import Final

from switchyard.definition.compiler import compile_definition
from switchyard.definition.graph import Graph
from switchyard.definition.models import WORKFLOW_KEY_PATTERN
from switchyard.effects.registry import NODE_TYPES
from switchyard.store import workflows
from switchyard.store.database import Connection, Database
from switchyard.values.json import decode

# Measured as definition JSON: thousands of typical workflows. A graph uses tens of times more memory.
_MAX_CACHE_BYTES: Final = 2**23


class WorkflowCache:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._graphs: dict[tuple[str, int], tuple[Graph, int]] = {}
        self._size_bytes = 0
        # May be stale if another replica changed a workflow, so callers must verify it in the database.
        self.current_versions: dict[str, workflows.CurrentVersion] = {}

    async def fetch_current_version(
        self, connection: Connection, key: str
    ) -> workflows.CurrentVersion | None:
        current_version = (
            (await workflows.get_current_versions(connection, [key]))[0]
            if WORKFLOW_KEY_PATTERN.fullmatch(key)
            else None
        )
        if current_version:
            self.current_versions[key] = current_version
        return current_version

    async def get_graph(self, key: str, version: int, connection: Connection | None = None) -> Graph:
        """Return the compiled graph. Pass `connection` if one is held, to avoid acquiring another."""
        if cached := self._graphs.get((key, version)):
            return cached[0]
        if connection:
            encoded_definition = await workflows.get_definition(connection, key, version)
        else:
            encoded_definition = await self._database.run(workflows.get_definition, key, version)
        graph = await asyncio.to_thread(compile_definition, decode(encoded_definition), NODE_TYPES)
        self.add_graph(key, version, graph, len(encoded_definition))
        return graph

    def add_graph(self, key: str, version: int, graph: Graph, size_bytes: int) -> None:
        if (key, version) not in self._graphs:
            while self._graphs and self._size_bytes + size_bytes > _MAX_CACHE_BYTES:
                self._size_bytes -= self._graphs.pop(next(iter(self._graphs)))[1]
            self._graphs[key, version] = graph, size_bytes
            self._size_bytes += size_bytes

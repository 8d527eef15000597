"""Reads an execution in the form that may be shown to a caller or passed to an `on_failure` handler."""

from uuid import UUID

from switchyard.engine.redaction import redact_value
from switchyard.orchestration.execution_factory import get_inherited_context
from switchyard.store import executions
from switchyard.store.database import Connection
from switchyard.store.executions import ExecutionRow


async def load_redacted_execution(connection: Connection, id: UUID) -> ExecutionRow | None:
    """Return the execution with its input redacted. The stored input is unredacted: turns read it."""
    row = await executions.get_execution(connection, id)
    if row and row.input and row.inherited_context:
        inherited_context = get_inherited_context(row)
        row.input = redact_value(row.input, inherited_context.input_secrecy, inherited_context.secrets)
    return row

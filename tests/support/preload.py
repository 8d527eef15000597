"""Imported once by the fork server, so that no process that it forks has to import these modules."""

import gc
from importlib import import_module

for module_name in (
    "alembic.command",
    "sqlalchemy.dialects.postgresql.asyncpg",
    "switchyard.cli.output.execution",
    "switchyard.cli.output.progress",
    "switchyard.cli.output.test_report",
    "switchyard.client",
    "switchyard.effects.email.smtp",
    "switchyard.effects.http.client",
    "switchyard.effects.script.sandbox",
    "switchyard.server.main",
    "tests.support.fork_server",
):
    import_module(module_name)

# A garbage collection in a child would otherwise write to, and so copy, every shared page.
gc.freeze()

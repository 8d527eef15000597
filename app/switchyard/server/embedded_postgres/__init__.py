"""The embedded PostgreSQL that `switchyard serve` runs when no database URL is configured."""

from switchyard.server.embedded_postgres.data_dir import lock_data_dir
from switchyard.server.embedded_postgres.lifecycle import run_embedded_postgres

__all__ = ["lock_data_dir", "run_embedded_postgres"]

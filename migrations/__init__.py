"""Alembic migrations, which the service runs when it starts."""

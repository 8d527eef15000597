"""The database schema and all SQL statements."""

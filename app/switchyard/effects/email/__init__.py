"""The `email` node type."""

"""The `script` node type."""

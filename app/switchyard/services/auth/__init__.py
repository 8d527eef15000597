"""API keys, console sessions and authorization."""

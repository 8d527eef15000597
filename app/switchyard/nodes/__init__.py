"""The built-in node types, one module each. The effect node types are in `effects/`."""

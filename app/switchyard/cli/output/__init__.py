"""Command output. All text passes through `escape_control_characters`; none is parsed as markup."""

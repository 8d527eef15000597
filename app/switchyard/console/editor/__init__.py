"""The editor's operations on a definition's YAML source."""

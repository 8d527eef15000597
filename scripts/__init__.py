"""Generators for files that are committed: OpenAPI, reference pages and format dumps."""

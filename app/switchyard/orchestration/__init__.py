"""Runs turns in a database transaction and writes their results."""

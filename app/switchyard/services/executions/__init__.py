"""Use cases that start, read and control executions."""

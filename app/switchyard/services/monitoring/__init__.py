"""Use cases that report the state of the service."""

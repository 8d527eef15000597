"""Use cases that resolve waits: callbacks, events, approvals and tasks."""

"""Switchyard: a workflow orchestration service on one process and one PostgreSQL."""

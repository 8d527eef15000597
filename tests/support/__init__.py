"""Shared by the tests and the benchmarks: PostgreSQL, the service as a process, clients and mock servers."""

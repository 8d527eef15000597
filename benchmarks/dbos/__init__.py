"""The standard workloads on DBOS Transact, for comparison."""

"""Background jobs: the scheduler, the outbox worker, timers and maintenance."""

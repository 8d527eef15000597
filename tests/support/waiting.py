"""Polls for a condition, in place of a fixed sleep."""

import time

# Only a failing test ever waits this long, so it can allow for a slow machine.
TIMEOUT_SECONDS = 60
_MAX_POLL_SECONDS = 0.1


def wait_until(condition, description="the condition"):
    """Return the first truthy result of `condition`."""
    deadline, interval = time.monotonic() + TIMEOUT_SECONDS, 0.02
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {description}"
        time.sleep(interval)
        interval = min(interval * 1.3, _MAX_POLL_SECONDS)
    return value

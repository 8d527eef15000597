"""The same random examples in every run. Set EXAMPLES to search for longer."""

import os

from hypothesis import HealthCheck, settings

seeded = settings(
    max_examples=int(os.environ.get("EXAMPLES", "300")),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

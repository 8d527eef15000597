"""Loads two replicas while it kills and freezes them and crashes their PostgreSQL, then verifies every execution."""

import argparse
import signal
import sys

from tests.faults.injected_defects import DEFECTS
from tests.faults.runner import RunConfig, run_faults

parser = argparse.ArgumentParser("python -m tests.faults", description=__doc__)
parser.add_argument("--executions", type=int, default=50_000, help="minimum execution count (%(default)s)")
parser.add_argument("--faults", type=int, default=100, help="number of faults to inject (%(default)s)")
parser.add_argument("--scenarios-per-second", type=float, default=150, help="load (%(default)s)")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--scheduler", choices=["single", "shared"], default="single")
parser.add_argument("--pooler", action="store_true", help="connect through PgBouncer")
parser.add_argument(
    "--break", dest="defects", choices=DEFECTS, nargs="+", default=(), help="defects to inject"
)
signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that its servers are stopped too.
report = run_faults(RunConfig(**vars(parser.parse_args())))
print(report)
sys.exit(bool(report.violations))

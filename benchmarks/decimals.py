"""The CPU time that decimals cost on a 10 MB list of records, against a checkout that uses floats."""

import argparse
import json
import math
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import psutil

from benchmarks.harness import get_cpu_seconds, print_table, run_postgres
from tests.support.api import assert_status
from tests.support.nodes import value
from tests.support.service import run_service

RECORD_COUNT = 130_000
TOTAL = "{{ input | selectattr('status', '==', 'paid') | selectattr('weight', '>', 1.5) | sum(attribute='price') }}"
SCHEMA = {"type": "array", "items": {"properties": {"price": {"type": "number", "minimum": 0}}}}
WORKFLOWS = {"Trigger, filter and sum": {}, "The same, with an `input_schema`": {"input_schema": SCHEMA}}
TIME_PARSING = """
import sys, time
from switchyard.values.json import parse
body = sys.stdin.buffer.read()
start = time.process_time()
records = parse(body, 100)
print(time.process_time() - start)
"""


def build_records():
    return [
        {
            "id": index,
            "sku": f"SKU-{index:06}",
            "price": index * 37 % 10_000 / 100,
            "weight": index * 13 % 7000 / 1000,
            "status": "paid" if index % 3 else "open",
        }
        for index in range(RECORD_COUNT)
    ]


def time_parsing(environment, body):
    command = [sys.executable, "-c", TIME_PARSING]
    return float(subprocess.check_output(command, input=body, env=os.environ | environment))


def time_execution(service, workflow, body, expected_total):
    process = psutil.Process(service.process.pid)
    start = get_cpu_seconds(process)
    execution = assert_status(
        service.api.post(f"/workflows/{workflow}/executions?wait=60", content=body), 200
    )
    seconds = get_cpu_seconds(process) - start
    assert math.isclose(execution["output"], expected_total), execution["error"]
    return seconds


def build_row(name, samples):
    floats, decimals = map(median, zip(*samples, strict=True))
    return [name, f"{floats * 1000:.0f}", f"{decimals * 1000:.0f}", f"{decimals / floats:.1f}×"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path, help="the root of a checkout that uses floats")
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    roots = (arguments.baseline.resolve(), Path(__file__).parents[1])
    if not (roots[0] / "app" / "switchyard").is_dir():
        parser.error(f"{roots[0]} has no app/switchyard")
    environments = [{"PYTHONPATH": str(root / "app")} for root in roots]
    records = build_records()
    total = sum(item["price"] for item in records if item["status"] == "paid" and item["weight"] > 1.5)
    body = json.dumps({"input": records}, separators=(",", ":")).encode()
    # Alternate the two, so that noise affects both equally.
    repeats = range(arguments.repeats)
    rows = [build_row("Parse", [[time_parsing(item, body) for item in environments] for _ in repeats])]
    with run_postgres() as postgres, ExitStack() as stack:
        services = [
            stack.enter_context(run_service(postgres.create_database(), environment=item))
            for item in environments
        ]
        for name, fields in WORKFLOWS.items():
            targets = [(item, item.api.publish(value("total", TOTAL), **fields)) for item in services]
            rows.append(
                build_row(name, [[time_execution(*item, body, total) for item in targets] for _ in repeats])
            )
    print_table(
        f"{len(body):,} bytes; CPU time in ms, the median of {arguments.repeats}",
        ["", "Floats", "Decimals", "Ratio"],
        rows,
    )


if __name__ == "__main__":
    main()

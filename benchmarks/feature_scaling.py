"""Times each feature at one size and at ten times that size, to detect superlinear growth."""

import argparse
import time
from statistics import median

import uvloop

import benchmarks.interfaces  # noqa: F401
from benchmarks.driver import open_driver
from benchmarks.features import FEATURES
from benchmarks.harness import print_table, run_default_service


async def time_feature(service, driver, prepare, size):
    operation = await prepare(service.api, driver, size)
    start = time.perf_counter()
    await operation()
    return time.perf_counter() - start


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="words from the names of the features to time")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    rows = []
    with run_default_service(log_level="warning") as service:
        async with open_driver(service.url) as driver:
            for name, size, prepare in FEATURES:
                if arguments.only and not any(word.lower() in name.lower() for word in arguments.only):
                    continue
                small, large = [
                    median(
                        [await time_feature(service, driver, prepare, n) for _ in range(arguments.repeats)]
                    )
                    for n in (size, 10 * size)
                ]
                rows.append(
                    [
                        name,
                        f"{size:,}",
                        f"{small * 1000:,.0f}",
                        f"{large * 1000:,.0f}",
                        f"{large / small:.1f}",
                    ]
                )
    print_table(f"The median of {arguments.repeats}", ["Feature", "Size", "ms", "ms at 10×", "Ratio"], rows)


if __name__ == "__main__":
    uvloop.run(main())

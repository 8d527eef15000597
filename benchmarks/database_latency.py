"""Throughput and latency with added network latency to the database."""

import argparse
import multiprocessing
import socket
import threading
import time
from contextlib import contextmanager, suppress
from statistics import median

import asyncpg
import uvloop
from yarl import URL

from benchmarks import workloads
from benchmarks.driver import open_driver
from benchmarks.harness import print_table, run_postgres
from benchmarks.remote_service import run_remote_services
from benchmarks.throughput import RATE_WORKLOADS, SWITCHYARD_COUNTS
from tests.support.postgres import query
from tests.support.service import run_service


def _forward_bytes(source, sink, delay):
    with suppress(OSError):
        while data := source.recv(2**22):
            time.sleep(delay)
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def _run_proxy(listener, database_socket, delay):
    while True:
        client, upstream = listener.accept()[0], socket.socket(socket.AF_UNIX)
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upstream.connect(database_socket)
        for sockets in ((client, upstream), (upstream, client)):
            threading.Thread(target=_forward_bytes, args=(*sockets, delay)).start()


@contextmanager
def add_latency(url, round_trip_seconds):
    """Yield a URL of the same database through a loopback proxy that adds `round_trip_seconds`."""
    socket_directory, port, user, name = query(
        url,
        "SELECT current_setting('unix_socket_directories'), current_setting('port'), user, current_database()",
    )[0]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = multiprocessing.Process(
            target=_run_proxy, args=(listener, f"{socket_directory}/.s.PGSQL.{port}", round_trip_seconds / 2)
        )
        proxy.start()
        try:
            yield str(URL(f"postgresql://{user}@127.0.0.1/{name}").with_port(listener.getsockname()[1]))
        finally:
            proxy.kill()


async def measure_round_trip_ms(url):
    connection, start = await asyncpg.connect(url), time.perf_counter()
    for _ in range(200):
        await connection.execute("SELECT")
    await connection.close()
    return (time.perf_counter() - start) / 200 * 1000


async def measure_workloads(url, remote_url):
    with run_service(url) as service:
        workloads.publish_workloads(service.api, remote_url)
        results, stopwatch = {"Round trip (ms)": await measure_round_trip_ms(url)}, workloads.Stopwatch()
        async with open_driver(service.url) as driver:
            for name, workload in RATE_WORKLOADS.items():
                await workload([driver], stopwatch, SWITCHYARD_COUNTS[name])
                results[name] = SWITCHYARD_COUNTS[name] / stopwatch.seconds
            return results | {
                "One run, median (ms)": median(await workloads.measure_latencies(driver, 200)) * 1000
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--milliseconds", type=float, default=2, help="added to each round trip")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    direct_samples, proxied_samples = [], []
    with run_remote_services() as (remote_url,), run_postgres() as postgres:
        for _ in range(arguments.repeats):
            direct_samples.append(uvloop.run(measure_workloads(postgres.create_database(), remote_url)))
            with add_latency(postgres.create_database(), arguments.milliseconds / 1000) as url:
                proxied_samples.append(uvloop.run(measure_workloads(url, remote_url)))
    rows = []
    for name in direct_samples[0]:
        direct, proxied = (
            median(results[name] for results in samples) for samples in (direct_samples, proxied_samples)
        )
        cells = (
            (f"{direct:,.0f}", f"{proxied:,.0f} ({proxied / direct:.0%})")
            if name in RATE_WORKLOADS
            else (f"{direct:.2f}", f"{proxied:.2f}")
        )
        rows.append([name, *cells])
    print_table(f"The median of {arguments.repeats}", ["", "Direct", "Through the proxy"], rows)


if __name__ == "__main__":
    main()

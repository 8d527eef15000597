"""Benchmarks through the CLI, including its startup time, and through the console."""

import json
import subprocess
from contextlib import closing

from benchmarks.features import build_chain, build_loop, build_records, register_feature, start_executions
from benchmarks.workloads import RUNNABLE_FILTERS
from tests.cli.terminal import get_clean_environment
from tests.console.support import ConsoleClient
from tests.support.api import generate_name
from tests.support.nodes import node, value
from tests.support.service import ADMIN_KEY, SWITCHYARD


def prepare_command(driver, *arguments, stdin=b""):
    environment = get_clean_environment() | {"SWITCHYARD_URL": driver.url, "SWITCHYARD_KEY": ADMIN_KEY}

    async def run():
        subprocess.run(
            [SWITCHYARD, *arguments], input=stdin, env=environment, check=True, capture_output=True
        )

    return run


def prepare_page(driver, path):
    """Time the first, uncached request for `path`. This is server time only, with no browser."""
    console = ConsoleClient(driver.url).sign_in(ADMIN_KEY)

    async def load_page():
        with closing(console):
            console.get(path).raise_for_status()

    return load_page


def run_loop(api, size):
    return api.run_workflow(api.publish(*build_loop(value("echo", "{{ loop.item }}"))), size)["id"]


@register_feature("`switchyard run --input -` (bytes)", 1_000_000)
async def prepare_run_command(api, driver, size):
    workflow = api.publish(value("echo", "{{ input }}"))
    return prepare_command(
        driver,
        "run",
        workflow,
        "--input",
        "-",
        stdin=json.dumps(build_records(size), ensure_ascii=False).encode(),
    )


@register_feature("`switchyard show` (node runs)", 1000)
async def prepare_show_command(api, driver, size):
    return prepare_command(driver, "show", run_loop(api, size))


@register_feature("`switchyard executions` (listed)", 100)
async def prepare_list_command(api, driver, size):
    workflow = api.publish(value("echo", "{{ input }}"))
    await start_executions(driver, workflow, size)
    await driver.wait_until_empty(*RUNNABLE_FILTERS)
    return prepare_command(driver, "executions", "--workflow", workflow, "--limit", str(size))


@register_feature("Console: an execution (nodes)", 30)
async def prepare_graph_page(api, driver, size):
    # A unique node id bypasses the layout cache.
    nodes = [
        node(generate_name("n").replace("-", "_"), "try", next={"body": "step0"}),
        *build_chain(size - 1),
    ]
    return prepare_page(driver, f"/executions/{api.run_workflow(api.publish(*nodes))['id']}")


@register_feature("Console: an execution (iterations)", 10_000)
async def prepare_loop_page(api, driver, size):
    return prepare_page(driver, f"/executions/{run_loop(api, size)}?node=echo")


@register_feature("Console: an execution (bytes of output)", 1_000_000)
async def prepare_output_page(api, driver, size):
    return prepare_page(
        driver,
        f"/executions/{api.run_workflow(api.publish(value('echo', '{{ input }}')), build_records(size))['id']}",
    )

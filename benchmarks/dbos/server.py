"""The workloads as DBOS workflows, behind the subset of Switchyard's API that the driver uses.

Background runs are coroutines, and an awaited run is a plain function: each is the faster variant for that use.
"""

import os
from contextlib import asynccontextmanager

import aiohttp
from dbos import DBOS
from fastapi import FastAPI, Request
from starlette.concurrency import run_in_threadpool

DBOS(
    config={
        "name": "workloads",
        "system_database_url": os.environ["DATABASE_URL"],
        "executor_id": f"worker-{os.getpid()}",
        "log_level": "ERROR",
        "max_executor_threads": 4,
        "db_engine_kwargs": {"pool_pre_ping": False},
    }
)


@DBOS.step()
def increment(n):
    return n + 1


@DBOS.step()
async def add(n, addend):
    return n + addend


@DBOS.step()
async def call_remote_service(n):
    async with app.state.session.post(f"{os.environ['REMOTE_URL']}/increment", json={"n": n}) as response:
        return (await response.json())["n"]


@DBOS.workflow()
def count_up(n, step_count):
    for _ in range(step_count):
        n = increment(n)
    return n


@DBOS.workflow()
async def run_steps(n):
    for _ in range(10):
        n = await add(n, 1)
    return n


@DBOS.workflow()
async def wait_for_callback(n):
    before = await add(n, 1)
    callback = await DBOS.recv_async(timeout_seconds=600)
    return await add(before, callback["n"])


@DBOS.workflow()
async def make_calls(n):
    for _ in range(3):
        n = await call_remote_service(n)
    return n


@asynccontextmanager
async def lifespan(app):
    DBOS.launch()
    async with aiohttp.ClientSession() as session:
        app.state.open_session = session
        yield
    DBOS.destroy()


app = FastAPI(lifespan=lifespan, telemetry={"tracing": False, "metrics": False, "logs": False})
BACKGROUND_WORKFLOWS = {"steps": run_steps, "resumes": wait_for_callback, "calls": make_calls}


@app.post("/v1/workflows/{key}/executions")
async def start_execution(key: str, request: Request):
    n = (await request.json())["input"]["n"]
    if "wait" in request.query_params:
        output = await run_in_threadpool(count_up, *((0, n) if key == "loop" else (n, 10)))
        return {"status": "completed", "output": output}
    return {"id": (await DBOS.start_workflow_async(BACKGROUND_WORKFLOWS[key], n)).workflow_id}


@app.post("/v1/callbacks/{id}")
async def resume(id: str, request: Request):
    await DBOS.send_async(id, await request.json())


@app.get("/v1/executions")
async def list_pending_executions():
    pending = await DBOS.list_workflows_async(status="PENDING", limit=1, load_input=False, load_output=False)
    return {"items": [status.workflow_id for status in pending]}


@app.get("/v1/executions/{id}")
async def get_execution(id: str, request: Request):
    status = await DBOS.get_workflow_status_async(id)
    return {"output": status.output, "waiting": [{"callback_url": str(request.url_for("resume", id=id))}]}

"""The mock remote service that benchmarked workflows call, in a separate process."""

import asyncio
import multiprocessing
import socket
from contextlib import contextmanager

import uvloop
from aiohttp import web


async def handle_increment(request):
    return web.json_response({"n": (await request.json())["n"] + 1})


async def handle_delay(request):
    await asyncio.sleep(float(request.query["seconds"]))
    return web.json_response({})


def serve(listeners):
    application = web.Application()
    application.add_routes([web.post("/increment", handle_increment), web.get("/delay", handle_delay)])
    web.run_app(application, sock=listeners, backlog=2048, print=None, loop=uvloop.new_event_loop())


@contextmanager
def run_remote_services(count=1):
    """Yield `count` URLs. Each has its own port, and so counts as a separate host."""
    listeners = [socket.create_server(("127.0.0.1", 0), backlog=2048) for _ in range(count)]
    process = multiprocessing.Process(target=serve, args=(listeners,))
    process.start()
    try:
        yield [f"http://127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]
    finally:
        process.kill()
        process.join()
        for listener in listeners:
            listener.close()

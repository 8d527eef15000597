"""The systems that workflows call: an HTTP server, an SMTP server and a worker. They get no faults."""

import asyncio
import email
from contextlib import asynccontextmanager

from aiohttp import web
from aiosmtpd.smtp import SMTP

from tests.support.service import find_free_port


@asynccontextmanager
async def run_remote_services(scenarios, random):
    """Yield the settings that point a replica at them. Each request is recorded on the scenario that it names."""

    async def handle_request(request):
        scenario, step = scenarios[request.match_info["scenario"]], request.match_info["step"]
        previous_count = scenario.record_call(step, request.headers["Idempotency-Key"], await request.json())
        await asyncio.sleep(random.uniform(0, 0.4))  # So that a fault interrupts calls in flight.
        if scenario.has_outage and step != "alarm":
            return web.Response(status=504)
        if previous_count < int(request.query.get("failures", 0)):
            return web.Response(status=503)
        return web.json_response(f"{scenario.name}/{step}")

    class MailHandler:
        async def handle_DATA(self, server, session, envelope):
            mail = email.message_from_bytes(envelope.content)
            scenarios[mail["Subject"]].record_call(
                "mail", mail["Message-ID"].strip(), mail.get_payload().strip()
            )
            return "250 OK"

    app, http_port, smtp_port = web.Application(), find_free_port(), find_free_port()
    app.router.add_post("/{scenario}/{step}", handle_request)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", http_port, backlog=1024).start()
    mail_server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(MailHandler(), hostname="localhost"), "127.0.0.1", smtp_port
    )
    try:
        yield {"secret_remote": f"http://127.0.0.1:{http_port}", "smtp_url": f"smtp://127.0.0.1:{smtp_port}"}
    finally:
        mail_server.close()
        await runner.cleanup()


async def run_worker(client, scenarios):
    """Fail each task's first attempt, and complete the second with its claim token as the output."""

    async def handle_task(task):
        path, scenario = f"/tasks/{task['token']}", scenarios[task["input"]]
        await asyncio.sleep(0.1)
        if task["attempt"] == 1:
            await client.post(f"{path}/fail", {}, 200, 202, 409)
        elif (await client.post(f"{path}/complete", {"output": task["token"]}, 200, 202, 409)).status != 409:
            scenario.record_call("done", task["id"], task["token"])

    async with asyncio.TaskGroup() as group:
        while True:
            claim = {"queue": "work", "limit": 100, "lease": 5, "wait": 1}
            for task in (await client.post("/tasks/claim", claim, 200)).body["items"]:
                group.create_task(handle_task(task))

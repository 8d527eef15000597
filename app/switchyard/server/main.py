"""Runs the API and the background jobs in one process until a signal stops it."""

import gc
import signal
import socket
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Final

import uvicorn
import uvloop

from switchyard.api.app import create_app
from switchyard.background.jobs import select_roles
from switchyard.background.supervisor import run_background_jobs
from switchyard.console.app import mount_console
from switchyard.server import startup
from switchyard.server.banner import build_banner
from switchyard.server.composition import create_context
from switchyard.server.logs import configure_logging
from switchyard.server.workflow_directory import publish_workflow_directory, read_workflow_directory
from switchyard.services.context import AppContext
from switchyard.services.workflows.directory_sync import DefinitionFile
from switchyard.settings import Settings, read_settings

# Longer than the usual 60 s idle timeout of proxies, so that the proxy closes the connection first.
_KEEP_ALIVE_SECONDS: Final = 75
_SHUTDOWN_GRACE_SECONDS: Final = 5
# Turns allocate many short-lived objects and few reference cycles.
_GC_THRESHOLD: Final = 50_000


class _Server(uvicorn.Server):
    def __init__(self, context: AppContext) -> None:
        config = uvicorn.Config(
            mount_console(create_app(context), context),
            lifespan="off",
            ws="none",
            log_config=None,
            # URLs contain tokens.
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_GRACE_SECONDS,
        )
        super().__init__(config)
        self._context = context

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._context.notifier.close()
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Start the shutdown, or force it on a second SIGINT.

        The base method would also raise `sig` again after `serve`, and interrupt the background jobs' shutdown.
        """
        self.force_exit |= self.should_exit and sig == signal.SIGINT
        self.should_exit = True


def run_server(host: str, port: int, workflow_directory: Path | None) -> None:
    settings = read_settings()
    configure_logging(settings)
    startup.raise_open_file_limit()
    files = read_workflow_directory(workflow_directory) if workflow_directory else []
    # Resolved now, since a symbolic link can change while the database starts.
    directory = workflow_directory.resolve() if workflow_directory else None
    # During startup, SIGTERM raises KeyboardInterrupt, like SIGINT.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        startup.provide_database_url(settings) as url,
        startup.create_listener(host, port) as listener,
    ):
        uvloop.run(_run_service(settings, url, listener, directory, files))


async def _run_service(
    settings: Settings, url: str, listener: socket.socket, directory: Path | None, files: list[DefinitionFile]
) -> None:
    address = startup.get_listener_url(listener)
    async with startup.open_migrated_database(settings, url) as database:
        admin_key = startup.load_or_create_admin_key(settings)
        context = create_context(settings, database, settings.public_url or address, admin_key)
        if directory:
            await publish_workflow_directory(context, directory, files)
        server = _Server(context)
        banner = await build_banner(context, listener, [file.key for file in files])
        gc.freeze()
        gc.set_threshold(_GC_THRESHOLD)
        with startup.export_traces(context), startup.register_for_discovery(settings, address, admin_key):
            async with run_background_jobs(context, select_roles(settings)):
                print(banner, flush=True)
                await server.serve([listener])

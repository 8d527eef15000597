"""The startup banner, printed when the service is ready."""

import shlex
import socket
import sys
from ipaddress import ip_address

from switchyard.console.security_headers import BASE_PATH
from switchyard.data_directory import ADMIN_KEY_FILE
from switchyard.server.startup import get_listener_url
from switchyard.services.auth import session_management
from switchyard.services.auth.authorization import SYSTEM
from switchyard.services.context import AppContext
from switchyard.services.workflows import publishing
from switchyard.values.json import decode


async def build_banner(context: AppContext, listener: socket.socket, workflow_keys: list[str]) -> str:
    address = get_listener_url(listener)
    # Never print the key itself: the output is often logged.
    key_file = (context.settings.data_dir / ADMIN_KEY_FILE).absolute()
    key_expression = (
        "$SWITCHYARD_ADMIN_KEY" if context.settings.admin_key else f"$(cat {shlex.quote(str(key_file))})"
    )
    curl_arguments = f"{address}/v1/workflows"
    for workflow in sorted(workflow_keys, key=lambda name: name != "hello"):
        if "input_schema" not in decode(
            (await publishing.get_workflow(context, SYSTEM, workflow)).definition
        ):
            curl_arguments = f"-X POST '{address}/v1/workflows/{workflow}/executions?wait=5'"
            break
    return (
        f"Switchyard is running at {address}, and describes its API at {address}/docs\n"
        f"{await _build_sign_in_instructions(context, listener)}\n"
        f"Try it from another terminal:\n\n"
        f'  export SWITCHYARD_URL={address} SWITCHYARD_KEY="{key_expression}"\n'
        f'  curl -H "Authorization: Bearer $SWITCHYARD_KEY" {curl_arguments}\n'
    )


async def _build_sign_in_instructions(context: AppContext, listener: socket.socket) -> str:
    """The sign-in link grants admin access, so it is included only on a TTY or for a local server."""
    console_url = get_listener_url(listener) + BASE_PATH
    is_local = ip_address(listener.getsockname()[0]).is_loopback and not context.settings.public_url
    if not (is_local or sys.stdout.isatty()):
        return f"Sign in to the console with a key at {console_url}"
    token = await session_management.create_link_token(context, SYSTEM)
    link = f"{console_url}/sign-in/link?token={token}"
    return f"Open the console with this single-use sign-in link:\n\n  {link}\n"

"""Resolves the server URL and the API key."""

import os
from contextlib import suppress
from pathlib import Path

from switchyard.client.errors import ConfigurationError
from switchyard.data_directory import ADMIN_KEY_FILE, get_default_data_dir, list_running_servers


def find_server(url: str | None, key: str | None) -> tuple[str, str]:
    """Return `url` and `key`, defaulting to the environment and then to a server running on `DATA_DIR`."""
    url = (url or os.environ.get("SWITCHYARD_URL", "")).strip().rstrip("/")
    key = (key or os.environ.get("SWITCHYARD_KEY", "")).strip()
    if url and key:
        return url, key
    data_dir = Path(os.environ.get("SWITCHYARD_DATA_DIR") or get_default_data_dir())
    address = url.replace("//localhost:", "//127.0.0.1:")
    servers = [server for server in list_running_servers(data_dir) if address in ("", server.url)]
    if not servers and not url:
        raise ConfigurationError(
            f"No server is running on {data_dir}. "
            "Start one with 'switchyard serve', or set SWITCHYARD_URL and SWITCHYARD_KEY."
        )
    if key:
        return servers[0].url, key
    # Send an admin key only to a server whose address file has the digest of that key.
    for admin_key in _read_admin_keys(data_dir):
        for server in servers:
            if server.has_admin_key(admin_key):
                return server.url, admin_key
    raise ConfigurationError("There is no key for the server. Set SWITCHYARD_KEY.")


def _read_admin_keys(data_dir: Path) -> list[str]:
    keys = [os.environ.get("SWITCHYARD_ADMIN_KEY", "")]
    with suppress(OSError, ValueError):
        keys.append((data_dir / ADMIN_KEY_FILE).read_text().strip())
    return keys

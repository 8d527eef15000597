"""SSRF protection: a host taken from workflow data must be public or on the operator's allowlist."""

import re
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Final, TypeAlias

from switchyard.values.hostnames import encode_host

Network: TypeAlias = IPv4Network | IPv6Network

_NAT64: Final = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST: Final = IPv6Network("2000::/3")
# Not public, although `is_global` is true for them in some or all versions of Python.
_RESERVED_NETWORKS: Final = (
    ip_network("192.0.0.0/24"),  # Protocol assignments, and one cloud's metadata service.
    ip_network("168.63.129.16/32"),  # Azure's platform services.
    ip_network("224.0.0.0/4"),  # Multicast.
    ip_network("3fff::/20"),  # Documentation.
)
_HOST_AND_PORT: Final = re.compile(r"(?:\[(?P<literal>[^\]]+)\]|(?P<host>[^:/]+))(?::(?P<port>[0-9]{1,5}))?")
# A numeric last label would be an alternative notation of an IPv4 address.
_HOSTNAME: Final = re.compile(r"([a-z0-9_-]+\.)*(?![0-9]+$|0x[0-9a-f]*$)[a-z0-9_-]+")


def is_public(text: str) -> bool:
    address = _parse_address(text)
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            address = IPv4Address(address.packed[-4:])
        elif address not in _GLOBAL_UNICAST:
            return False
        else:
            address = address.sixtofour or address
    return address.is_global and not any(address in network for network in _RESERVED_NETWORKS)


def parse_allowed_hosts(text: str) -> list[str]:
    """Split the comma-separated `text`. Raise ValueError for an entry that is not a host or a network."""
    entries = [entry.strip() for entry in text.split(",") if entry.strip()]
    AllowedHosts(entries)
    return entries


class AllowedHosts:
    """The allowlist. A name matches whatever it resolves to; an address or network matches under any name."""

    def __init__(self, entries: Sequence[str]) -> None:
        parsed = [_parse_entry(entry) for entry in entries]
        self._names = {(host, port) for host, port in parsed if isinstance(host, str)}
        self._networks = [(host, port) for host, port in parsed if not isinstance(host, str)]

    def has_name(self, name: str, port: int | None) -> bool:
        name = name.removesuffix(".")
        return (name, None) in self._names or (name, port) in self._names

    def has_address(self, text: str, port: int) -> bool:
        address = _parse_address(text)
        return any(
            address in network and allowed_port in (None, port) for network, allowed_port in self._networks
        )

    @property
    def has_addresses(self) -> bool:
        return bool(self._networks)


def _parse_address(text: str) -> IPv4Address | IPv6Address:
    address = ip_address(text)
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _parse_entry(entry: str) -> tuple[str | Network, int | None]:
    try:
        if (parts := _HOST_AND_PORT.fullmatch(entry)) is None:
            return ip_network(entry), None
        port = int(parts["port"]) if parts["port"] else None
        if port is not None and not 0 < port < 2**16:
            raise ValueError
        if parts["literal"]:
            return IPv6Network(parts["literal"]), port
        name = encode_host(parts["host"]).removesuffix(".")
        return (name if _HOSTNAME.fullmatch(name) else IPv4Network(name)), port
    except ValueError:
        raise ValueError(
            f"'{entry}' is not a host (api.example.com), a host and port (10.0.0.5:8080) or a network (10.0.0.0/8)"
        ) from None

from ipaddress import IPv4Address, IPv6Address

import pytest

from switchyard.values.allowed_hosts import AllowedHosts, is_public, parse_allowed_hosts

PRIVATE_ADDRESSES = (
    "0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.2 169.254.1.1 172.16.0.1 192.0.0.100 192.168.0.1 224.0.0.1 240.0.0.1"
)


def list_notations(address):
    number = int(IPv4Address(address))
    return [
        address,
        f"::ffff:{address}",
        f"64:ff9b::{address}",
        str(IPv6Address(0x2002 << 112 | number << 80)),
    ]


@pytest.mark.parametrize("address", PRIVATE_ADDRESSES.split())
def test_private_ipv4_embedded_in_ipv6_is_private(address):
    assert not any(map(is_public, list_notations(address)))


@pytest.mark.parametrize(
    "address",
    ["::", "::1", "::10.0.0.1", "fe80::1%lo", "fd00::1", "fec0::1", "ff0e::1", "2001::1", "64:ff9b:1::1"],
)
def test_special_ipv6_addresses_are_not_public(address):
    assert not is_public(address)


def test_public_addresses():
    assert all(map(is_public, [*list_notations("93.184.215.14"), "2606:4700::1"]))


def test_allowlist_matches_names_ports_and_networks():
    allowed = AllowedHosts(
        parse_allowed_hosts(" Bücher.Example., db:5432,10.0.0.0/8, [::1]:80,fd00::/8,fe80::1,")
    )
    assert allowed.has_name("xn--bcher-kva.example", 443)
    assert not allowed.has_name("sub.xn--bcher-kva.example", 443)
    assert (allowed.has_name("db", 5432), allowed.has_name("db", 80)) == (True, False)
    assert all(
        allowed.has_address(address, 80) for address in ("::ffff:10.1.2.3", "::1", "fd00::5", "fe80::1")
    )
    assert not allowed.has_address("::1", 81)


@pytest.mark.parametrize(
    "entry",
    ["*.example.com", "http://db", "db:0", "db:70000", "db:x", "10.0.0.1/8", "127.1", "0x7f", "a b", "[db]"],
)
def test_error_names_invalid_entry(entry):
    with pytest.raises(ValueError, match="is not a host") as caught:
        parse_allowed_hosts(f"fine.example,{entry}")
    assert entry in str(caught.value)

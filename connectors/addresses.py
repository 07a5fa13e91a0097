"""Where patient data and credentials may travel unencrypted: on this machine only."""

from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_confidential(scheme: str, host: str, named_by: str) -> bool:
    """Whether to go where the server `named_by` points. A distant server may not point into this machine."""
    return is_loopback(named_by) if is_loopback(host) else scheme == "https"

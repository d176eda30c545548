"""Network addresses, as they are given in place of a file's name."""

import os
import socket
from typing import NamedTuple
from urllib.parse import urlsplit

from widelane.errors import InputError

_LOOPBACK = "127.0.0.1"


class Address(NamedTuple):
    """A host and a TCP port. `str()` gives it as it is typed."""

    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if self.family == socket.AF_INET6 else self.host
        return f"tcp://{host}:{self.port}"

    @property
    def family(self) -> socket.AddressFamily:
        return socket.AF_INET6 if ":" in self.host else socket.AF_INET


def as_address(name: str | os.PathLike[str] | Address) -> Address | None:
    """What a name such as tcp://HOST:PORT stands for, or None for that of a file.

    Without a host it is this computer's loopback, which no other computer can reach.
    """
    if isinstance(name, Address):
        return name
    if not (isinstance(name, str) and name.strip().lower().startswith(("tcp:", "udp:", "ntrip:"))):
        return None
    problem = f"{name!r} is not an address such as tcp://HOST:PORT or tcp://:PORT"
    try:
        parts = urlsplit(name.strip())
        port = parts.port
    except ValueError:
        raise InputError(problem) from None
    if parts.scheme != "tcp" or port is None or parts.path.strip("/") or parts.username:
        raise InputError(problem)
    return Address(parts.hostname or _LOOPBACK, port)

"""A TCP server that sends the same stream to all its clients, and waits for none of them."""

import ipaddress
import logging
import select
import socket
import time
from contextlib import suppress

from widelane.address import Address
from widelane.errors import InputError

MOST_CLIENTS = 32
_MOST_WAITING_BYTES = 256 << 10  # for one client: some minutes of NMEA or RTCM
_SOCKET_BYTES = 64 << 10  # Linux would let megabytes of stale data wait there
_DEAD_AFTER_MS = 60_000  # without an acknowledgement, as when a rover's modem is switched off
_BACKLOG = 128  # of connections that have yet to be taken
_LAST_WAIT_S = 0.3  # for all clients together, at the end of a run
_log = logging.getLogger("widelane")


class _Client:
    """One connection, and what it has yet to be sent.

    Attributes:
        has_hung_up: It sends no more. Most such clients have gone, but some still listen.
    """

    def __init__(self, connection: socket.socket) -> None:
        self.socket, self.waiting, self.has_hung_up = connection, bytearray(), False
        connection.setblocking(False)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BYTES)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _DEAD_AFTER_MS)

    def exchange(self) -> bool:
        """Discard some of what it has sent, send what fits, and say whether it is still there."""
        try:
            with suppress(BlockingIOError):
                self.has_hung_up = not self.socket.recv(_SOCKET_BYTES)
            with suppress(BlockingIOError):
                del self.waiting[: self.socket.send(self.waiting)]
        except OSError:
            return False
        return True


class Server:
    """A log for whoever connects. It has no thread: each write() serves the clients.

    A client's stream starts with a whole record. One that falls far behind is disconnected.

    Attributes:
        address: Where it listens. For port 0, this tells the port that the system chose.
    """

    def __init__(self, address: Address, kind: str) -> None:
        self.address = address
        self._clients: list[_Client] = []
        self._warnings: set[str] = set()
        self._listener: socket.socket | None = self._listen()
        is_private = ipaddress.ip_address(self.address.host).is_loopback
        reach = "this computer alone" if is_private else "anyone who can reach that address"
        _log.info("serving %s on %s, to %s", kind, self.address, reach)

    def write(self, records: bytes) -> None:
        """Send whole records, or keep them for later, without ever waiting."""
        self._accept()
        for client in list(self._clients):
            is_behind = len(client.waiting) > _MOST_WAITING_BYTES
            client.waiting += records
            if is_behind:
                self._warn("disconnects clients that do not keep up")
            if is_behind or not client.exchange():
                self._disconnect(client)

    def write_filler(self, records: bytes) -> None:
        """A client wants these as promptly as any others."""
        self.write(records)

    def finish(self) -> None:
        """Take the clients that have just come, so that they see an orderly end."""
        self.write(b"")

    def close(self) -> None:
        """Give the clients a moment to take what is waiting. A later write() listens again."""
        deadline_s = time.monotonic() + _LAST_WAIT_S
        while (left_s := deadline_s - time.monotonic()) > 0:
            behind = [client.socket for client in self._clients if client.waiting]
            if not behind:
                break
            select.select([], behind, [], left_s)
            self.write(b"")
        for client in list(self._clients):
            self._disconnect(client)
        if self._listener:
            self._listener.close()
        self._listener = None

    def _listen(self) -> socket.socket:
        try:
            listener = socket.create_server(
                self.address, family=self.address.family, backlog=_BACKLOG
            )
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise InputError(f"cannot listen on {self.address}: {cause}") from error
        listener.setblocking(False)
        self.address = Address(*listener.getsockname()[:2])
        return listener

    def _accept(self) -> None:
        self._listener = self._listener or self._listen()
        for _ in range(_BACKLOG):
            try:
                client = _Client(self._listener.accept()[0])
            except OSError:  # there are no more, or none can be taken now
                return
            if len(self._clients) == MOST_CLIENTS:
                self._make_room()
            if len(self._clients) < MOST_CLIENTS:
                self._clients.append(client)
            else:
                self._warn(f"has {MOST_CLIENTS} clients, and turns more away")
                client.socket.close()

    def _make_room(self) -> None:
        for client in list(self._clients):
            if not client.exchange() or client.has_hung_up:
                self._disconnect(client)

    def _disconnect(self, client: _Client) -> None:
        self._clients.remove(client)
        client.socket.close()

    def _warn(self, problem: str) -> None:
        if problem not in self._warnings:
            _log.warning("%s %s", self.address, problem)
        self._warnings.add(problem)

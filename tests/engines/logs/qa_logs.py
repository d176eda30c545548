"""Logs on a serial port, which a pseudo-terminal stands for, and on a server on loopback."""

import os
import socket
import struct
import termios
import tracemalloc
from contextlib import ExitStack, closing, suppress

import pytest

from widelane import InputError
from widelane.address import Address, as_address
from widelane.logs import open_log, pipe_log
from widelane.logs.server import MOST_CLIENTS

EVERY_BYTE = b"$GPTXT\r\n" + bytes(range(256))


@pytest.fixture
def port():
    far_end, near_end = os.openpty()
    yield os.ttyname(near_end), near_end, far_end
    os.close(far_end)
    os.close(near_end)


@pytest.mark.parametrize(("baud", "speed"), [(0, termios.B38400), (115_200, termios.B115200)])
def test_a_serial_port_passes_every_byte_at_its_speed(port, baud, speed):
    name, near_end, far_end = port
    with closing(open_log(name, "RTCM", overwrite=False, baud=baud)) as log:
        log.write(EVERY_BYTE)
    assert os.read(far_end, 1000) == EVERY_BYTE and termios.tcgetattr(near_end)[5] == speed


def test_a_port_that_is_too_slow_drops_whole_records_rather_than_fall_behind(port, caplog):
    name, _, far_end = port
    os.set_blocking(far_end, False)
    with closing(open_log(name, "NMEA", overwrite=False, baud=4800)) as log:
        for number in range(5000):
            log.write(b"%099d\n" % number)
        got = b""
        while not got.endswith(b"new\n"):
            log.write(b"new\n")
            with suppress(BlockingIOError):
                got += os.read(far_end, 1 << 20)
    assert "higher baud rate" in caplog.text and len(got) < 100_000
    assert {len(line) for line in got.splitlines()} == {99, 3}


def test_an_epoch_is_not_cut_at_a_byte_that_looks_like_a_line_end(port, monkeypatch):
    """A real port, unlike this one, says that it has no room while it is sending."""
    name, _, far_end = port
    rooms = iter([True])
    monkeypatch.setattr(pipe_log, "_has_room", lambda *_: next(rooms, False))
    with closing(open_log(name, "RTCM", overwrite=False)) as log:
        log.write(EVERY_BYTE)
        assert os.read(far_end, 1000) == EVERY_BYTE


def test_a_speed_that_no_port_has(port):
    with pytest.raises(InputError, match="standard speed"):
        open_log(port[0], "NMEA", overwrite=False, baud=9601)


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("tcp://:2101", Address("127.0.0.1", 2101)),
        (" TCP://localhost:2101/", Address("localhost", 2101)),
        ("tcp://[::1]:7", Address("::1", 7)),
        ("tcp.nmea", None),
    ],
)
def test_addresses(name, address):
    assert as_address(name) == address


@pytest.mark.parametrize("name", ["tcp://2101", "tcp:2101", "tcp://:99999", "udp://:1", "tcp://"])
def test_a_mistyped_address_is_no_file(name):
    with pytest.raises(InputError, match="such as tcp://HOST:PORT"):
        as_address(name)


@pytest.fixture
def server():
    with closing(open_log("tcp://:0", "RTCM", overwrite=False)) as log:
        yield log


@pytest.fixture
def connect(server):
    with ExitStack() as clients:
        yield lambda: clients.enter_context(socket.create_connection(server.address, timeout=30))


def test_it_listens_on_loopback_and_names_a_port_in_use(server):
    assert server.address.host == "127.0.0.1"
    with pytest.raises(InputError, match="already in use"):
        open_log(server.address, "NMEA", overwrite=False)


def test_clients_get_what_is_written_while_they_are_there(server, connect):
    server.write(b"to nobody")
    first = connect()
    server.write(b"one ")
    second = connect()
    second.sendall(b"$GPGGA,from a rover\r\n")
    second.shutdown(socket.SHUT_WR)
    server.write(EVERY_BYTE)
    server.close()
    assert [each.makefile("rb").read() for each in (first, second)] == [
        b"one " + EVERY_BYTE,
        EVERY_BYTE,
    ]


def test_slow_and_dead_clients_cost_nothing(server, connect, caplog):
    good, stalled, dead = connect().makefile("rb"), connect(), connect()
    server.write(b"")
    dead.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    dead.close()
    record = 16 * EVERY_BYTE
    tracemalloc.start()
    for _ in range(5000):
        server.write(record)
        assert good.read(len(record)) == record
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6 and "do not keep up" in caplog.text
    assert len(stalled.makefile("rb").read()) < 5000 * len(record) / 2


def test_clients_are_limited_and_one_that_leaves_makes_room(server, connect, caplog):
    *served, refused = [connect() for _ in range(MOST_CLIENTS + 1)]
    server.write(b"a")
    assert {each.recv(9) for each in served} == {b"a"} and refused.recv(9) == b""
    served[0].close()
    newcomer = connect()
    server.write(b"b")
    assert newcomer.recv(9) == b"b" and "turns more away" in caplog.text

"""Reads the tables of programs (PAT), of their streams (PMT) and of their names (SDT)."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from widelane.dvbt.services.sections import LENGTH_MASK, PID_MASK, Section, SectionReader, pids_of
from widelane.dvbt.services.text import read_text

PAT_PID, SDT_PID = 0x00, 0x11
PAT, PMT, SDT = 0x00, 0x02, 0x42
SERVICE_DESCRIPTOR = 0x48
SDT_HEAD_BYTES = 3  # before its services
_ENTRY_BYTES = 5  # of a stream or a service, before its descriptors
_NO_PCR, _IS_SCRAMBLED = 0x1FFF, 0x10
_TELEVISION_TYPES = {0x01, 0x11, 0x16, 0x19, 0x1C, 0x1F, 0x20}
_RADIO_TYPES = {0x02, 0x07, 0x0A}


@dataclass(frozen=True, kw_only=True)
class Service:
    """A television or radio programme of a multiplex.

    Attributes:
        service_id: Its number.
        name: None, like the next three, until the SDT has told it.
        provider: The name of its broadcaster.
        kind: `tv`, `radio` or `data`.
        scrambled: Whether it needs a key.
        pmt_pid: The PID of the table of its streams.
        pids: Those of its streams and its clock. It is empty until that table has come.
    """

    service_id: int
    name: str | None = None
    provider: str | None = None
    kind: str | None = None
    scrambled: bool | None = None
    pmt_pid: int
    pids: tuple[int, ...] = ()


def _number(data: bytes, at: int) -> int:
    return int.from_bytes(data[at : at + 2], "big")


def _entries(data: bytes) -> Iterator[bytes]:
    """Those of a PMT or an SDT, each with its descriptors."""
    while len(data) >= _ENTRY_BYTES:
        end = _ENTRY_BYTES + (_number(data, 3) & LENGTH_MASK)
        yield data[:end]
        data = data[end:]


def _counted(data: bytes) -> tuple[bytes, bytes]:
    """What its first byte counts, and the rest."""
    end = 1 + data[0] if data else 0
    return data[1:end], data[end:]


def _described(entry: bytes) -> dict:
    """Service's fields from an SDT's entry."""
    rest, fields = entry[_ENTRY_BYTES:], {}
    while rest:
        tag, (content, rest) = rest[0], _counted(rest[1:])
        if tag == SERVICE_DESCRIPTOR and content:
            provider, after = _counted(content[1:])
            kind = "radio" if content[0] in _RADIO_TYPES else "data"
            fields = {
                "name": read_text(_counted(after)[0]),
                "provider": read_text(provider),
                "kind": "tv" if content[0] in _TELEVISION_TYPES else kind,
                "scrambled": bool(entry[3] & _IS_SCRAMBLED),
            }
    return fields


def _stream_pids(body: bytes) -> tuple[int, ...]:
    streams = _entries(body[4 + (_number(body, 2) & LENGTH_MASK) :])
    pids = {_number(body, 0) & PID_MASK, *(_number(each, 1) & PID_MASK for each in streams)}
    return tuple(sorted(pids - {_NO_PCR}))


class Tables:
    """`services` are those of the latest tables, and `pat` and `sdt` their sections by number."""

    def __init__(self) -> None:
        self.services: tuple[Service, ...] = ()
        self.pat: dict[int, Section] = {}
        self.sdt: dict[int, Section] = {}
        self._pmts: dict[int, Section] = {}  # by service
        self._pmt_pids: dict[int, int] = {}  # likewise
        self._readers: defaultdict[int, SectionReader] = defaultdict(SectionReader)

    def take(self, packets: np.ndarray) -> None:
        pids = pids_of(packets)
        # The first two tables come first, since they say where the others are.
        for is_pmt in (False, True):
            wanted = np.zeros(PID_MASK + 2, bool)
            wanted[list(self._pmt_pids.values()) if is_pmt else [PAT_PID, SDT_PID]] = True
            for index in np.flatnonzero(wanted[pids]):
                pid = int(pids[index])
                for section in self._readers[pid].take(packets[index].tobytes()):
                    self._add(pid, section)

    def sdt_entries(self) -> dict[int, bytes]:
        """By service."""
        bodies = [section.body[SDT_HEAD_BYTES:] for section in self.sdt.values()]
        return {_number(entry, 0): entry for body in bodies for entry in _entries(body)}

    def _add(self, pid: int, section: Section) -> None:
        if section.table == PMT and self._pmt_pids.get(section.owner) == pid:
            known, key = self._pmts, section.owner
        elif (pid, section.table) in ((PAT_PID, PAT), (SDT_PID, SDT)):
            known, key = self.pat if pid == PAT_PID else self.sdt, section.number
            edition = section.owner, section.version
            if any((old.owner, old.version) != edition for old in known.values()):
                known.clear()
        else:
            return
        if known.get(key) != section:
            known[key] = section
            self._list_services()

    def _list_services(self) -> None:
        bodies = [each.body[: len(each.body) // 4 * 4] for each in self.pat.values()]
        pairs = struct.iter_unpack(">HH", b"".join(bodies))
        self._pmt_pids = {number: pid & PID_MASK for number, pid in pairs if number}
        self._pmts = {number: pmt for number, pmt in self._pmts.items() if number in self._pmt_pids}
        entries = self.sdt_entries()
        self.services = tuple(
            Service(
                service_id=number,
                pmt_pid=pid,
                pids=_stream_pids(self._pmts[number].body) if number in self._pmts else (),
                **_described(entries.get(number, b"")),
            )
            for number, pid in sorted(self._pmt_pids.items())
        )

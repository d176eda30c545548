"""Keeps one service of a transport stream."""

import struct

import numpy as np

from widelane.dvbt.services.sections import STARTS_A_SECTION, Section, SectionWriter, pids_of
from widelane.dvbt.services.tables import PAT_PID, SDT_HEAD_BYTES, SDT_PID, Service, Tables
from widelane.dvbt.standard.packets import join_packets, no_packets

_GUIDE_AND_TIME_PIDS = 0x12, 0x14
_MOST_WAITING = 100_000  # packets: 3 s at the highest rate, and the names repeat within 2 s


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


class Selector:
    """With None it passes every packet. Otherwise they wait until the tables show the service."""

    def __init__(self, wanted: str | int | None) -> None:
        self._wanted = _folded("" if wanted is None else str(wanted))
        self._tables = Tables()
        self._waiting = no_packets()
        self._writers = {pid: SectionWriter(pid) for pid in (PAT_PID, SDT_PID)}

    @property
    def services(self) -> tuple[Service, ...]:
        return self._tables.services

    def process(self, packets: np.ndarray) -> np.ndarray:
        self._tables.take(packets)
        if not self._wanted:
            return packets
        packets, service = join_packets([self._waiting, packets]), self._chosen()
        if service is None or not service.pids:
            self._waiting = packets[-_MOST_WAITING:]
            return no_packets()
        self._waiting = no_packets()
        return self._only(service, packets)

    def _chosen(self) -> Service | None:
        named = [each for each in self.services if _folded(each.name or "") == self._wanted]
        numbered = [each for each in self.services if str(each.service_id) == self._wanted]
        return next(iter(named + numbered), None)

    def _own_tables(self, service: Service) -> dict[int, Section]:
        """The PAT, and any SDT, with no other service in them."""
        pat = next(iter(self._tables.pat.values()))
        entry = struct.pack(">HH", service.service_id, 0xE000 | service.pmt_pid)
        tables = {PAT_PID: pat._replace(body=entry)}
        if described := self._tables.sdt_entries().get(service.service_id):
            sdt = next(iter(self._tables.sdt.values()))
            tables[SDT_PID] = sdt._replace(body=sdt.body[:SDT_HEAD_BYTES] + described)
        return tables

    def _only(self, service: Service, packets: np.ndarray) -> np.ndarray:
        pids, tables = pids_of(packets), self._own_tables(service)
        is_kept = np.isin(pids, [service.pmt_pid, *service.pids, *_GUIDE_AND_TIME_PIDS])
        starts_table = np.isin(pids, list(tables)) & (packets[:, 1] & STARTS_A_SECTION > 0)
        parts, done = [], 0
        for index in np.flatnonzero(starts_table):
            pid = int(pids[index])
            parts.append(packets[done:index][is_kept[done:index]])
            parts.append(self._writers[pid].packets(tables[pid]))
            done = int(index)
        return join_packets([*parts, packets[done:][is_kept[done:]]])

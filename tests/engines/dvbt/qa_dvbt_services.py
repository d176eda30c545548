"""The tables of a transport stream. The command's tests have those that ffmpeg writes."""

import struct

import numpy as np
import pytest

from television import random_packets
from widelane.dvbt.services.sections import Section, SectionWriter, pids_of
from widelane.dvbt.services.selector import Selector
from widelane.dvbt.services.text import read_text

NAMES = [f"Channel number {n}" for n in range(1, 21)]  # whose SDT takes several packets


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"\x86BBC\x87 ONE ", "BBC ONE"),
        (b"\xcfCT 1 \xc2e\xc8u\xf8\xfb\xa4\xe1\xd4", "ČT 1 éüłß€Æ™"),
        (b"\x01\xbf\xd5\xe0\xd2\xeb\xd9", "Первый"),
        (b"\x10\x00\x02\xa3\xf3d\xbc", "Łódź"),
        (b"\x11\x4e\x2d", "中"),
        ("\x15Één\x1b[2J".encode(), "Één[2J"),
        (b"", ""),
    ],
)
def test_names_in_each_coding(data, text):
    assert read_text(data) == text


def multiplex(names=NAMES, version=0):
    """A packet of each service's stream, and then the tables."""
    numbers = range(1, len(names) + 1)
    streams = random_packets(len(names))
    streams[:, 1], streams[:, 2] = 2, numbers
    entries = b""
    for number, name in zip(numbers, names):
        descriptor = bytes([0x48, len(name) + 4, 2, 1, ord("P"), len(name)]) + name.encode()
        entries += struct.pack(">HBH", number, 0xFC, 0x8000 | len(descriptor)) + descriptor
    pat = b"".join(struct.pack(">HH", n, 0xE100 + n) for n in (0, *numbers))
    tables = {
        0: Section(0, 9, pat, version),
        0x11: Section(0x42, 9, b"\0\1\xff" + entries, version),
    }
    for n in numbers:
        tables[0x100 + n] = Section(2, n, struct.pack(">HHBHH", 0xFFFF, 0, 3, 0xE200 + n, 0))
    return np.vstack([streams, *(SectionWriter(pid).packets(each) for pid, each in tables.items())])


def test_services_are_listed_and_follow_a_change():
    selector = Selector(None)
    for packet in multiplex():
        assert np.array_equal(selector.process(packet[None]), packet[None])
    assert [each.name for each in selector.services] == NAMES
    last = selector.services[-1]
    assert (last.service_id, last.provider, last.kind, last.pids) == (20, "P", "radio", (0x214,))
    selector.process(multiplex(["New"], version=1))
    assert [each.name for each in selector.services] == ["New"]


@pytest.mark.parametrize("wanted", [" channel  NUMBER 7", "7", 7])
def test_one_service_is_kept_from_before_its_tables(wanted):
    selector, again = Selector(wanted), Selector(None)
    kept = np.vstack([selector.process(part) for part in np.split(multiplex(), [10, 22])])
    assert np.array_equal(kept[0], multiplex()[6]) and set(pids_of(kept)) == {0, 0x11, 0x107, 0x207}
    again.process(kept)
    assert again.services == selector.services[6:7]


def test_damaged_tables_list_nothing_false():
    rng, selector = np.random.default_rng(0), Selector("7")
    for _ in range(300):
        packets = multiplex()
        packets[rng.integers(0, len(packets), 8), rng.integers(1, 40, 8)] = rng.integers(0, 256, 8)
        selector.process(packets)
        assert all(each.name in (None, NAMES[each.service_id - 1]) for each in selector.services)
    assert len(selector.services) == len(NAMES)

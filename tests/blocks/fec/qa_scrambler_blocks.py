"""The scramblers in flowgraphs, bit for bit against GNU Radio's own."""

import numpy as np
import pmt
import pytest
from gnuradio import blocks, digital, dtv, widelane
from gnuradio.widelane.base.messages import to_pmt

from flowgraphs import JUNK, tag, through
from widelane.fec import Scrambler

BYTES = np.random.default_rng(0).integers(0, 256, 30_000, np.uint8)
REGISTERS = [
    (0x8A, 0x7F, 7),
    (0x21, 0x1ABCD, 16),
    (0xA9, 0xFF, 7),
    (0x3, 0x4A80, 14),
    (0xC0000401, 0x80000001, 31),
]


@pytest.mark.parametrize("register", REGISTERS)
@pytest.mark.parametrize("bits_per_byte", [1, 8])
@pytest.mark.parametrize(("count", "key"), [(0, ""), (1115, ""), (0, "frame")])
def test_additive(register, bits_per_byte, count, key):
    tags = [tag(n, "frame", pmt.from_long(99)) for n in (0, 1, 500, 20_001, 29_999)] + [
        tag(7, "other")
    ]
    theirs = digital.additive_scrambler_bb(*register, count, bits_per_byte, key)
    ours = widelane.scrambler(
        gnuradio=register,
        packing="unpacked" if bits_per_byte == 1 else "packed-lsb",
        period_bits=count * bits_per_byte,
        reset_tag=key,
    )
    sink = through(BYTES, ours, tags=tags)
    assert sink.data() == through(BYTES, theirs, tags=tags).data() and len(sink.tags()) == 6


@pytest.mark.parametrize("register", REGISTERS)
@pytest.mark.parametrize("name", ["scrambler", "descrambler"])
def test_self_synchronising(register, name):
    ours = getattr(widelane, name)(gnuradio=register, self_synchronising=True)
    theirs = getattr(digital, f"{name}_bb")(*register)
    assert through(BYTES & 1, ours).data() == through(BYTES & 1, theirs).data()


def test_the_transport_stream_preset_is_gr_dtv_s():
    packets = BYTES[: 144 * 188].copy()
    packets[::188] = 0x47
    settings = {"preset": "dvb-ts", "packing": "packed"}
    theirs = through(packets, dtv.dvbt_energy_dispersal(1), blocks.vector_to_stream(1, 1504)).data()
    assert (
        len(theirs) > 20_000
        and through(packets, widelane.scrambler(**settings)).data()[: len(theirs)] == theirs
    )
    assert (
        through(np.uint8(theirs), widelane.descrambler(**settings)).data()
        == packets[: len(theirs)].tolist()
    )


def test_tags_and_messages_reset_at_their_bit(caplog):
    items = np.zeros(3_000_001, np.uint8)
    tags = [tag(5, "reset", to_pmt({"bit": 3, "seed": 9})), tag(9, "reset", to_pmt({"bit": 8}))]
    messages = [*JUNK[2:], {"seed": 0}, {"bit": -1}, {"bit": 20_000_005, "seed": 77}, {"bit": 1001}]
    block = widelane.scrambler(preset="802.11", packing="packed", reset_tag="reset")
    sink = through(items, block, tags=tags, messages=("reset", messages))
    bits = np.unpackbits(np.frombuffer(bytes(sink.data()), np.uint8))
    for start, stop, seed in [
        (0, 43, 127),
        (43, 1001, 9),
        (1001, 20_000_005, 9),
        (20_000_005, len(bits), 77),
    ]:
        assert np.array_equal(
            bits[start:stop], Scrambler("802.11", seed=seed).process(bytes(stop - start))
        )
    assert (
        caplog.text.count("dropped a reset message") == 7 and "dropped a reset tag" in caplog.text
    )


def test_the_period_can_be_set_and_a_second_run_starts_afresh():
    block = widelane.scrambler(preset="ccsds", packing="packed")
    block.set_period_bits(16)
    for _ in range(2):
        assert bytes(through(np.zeros(5, np.uint8), block).data()).hex() == "ff48ff48ff"

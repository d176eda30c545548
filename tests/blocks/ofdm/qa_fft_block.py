"""The OFDM FFT in flowgraphs, beside fft_vcc."""

import numpy as np
import pytest
from gnuradio import blocks, fft, widelane

from flowgraphs import JUNK, tag, through
from support import complex_noise, rms


def rows(sink, width):
    return np.array(sink.data()).reshape(-1, width)


@pytest.mark.parametrize("size", [1, 15, 64, 2048, 8192])
@pytest.mark.parametrize("forward", [True, False])
@pytest.mark.parametrize(("shift", "windowed"), [(False, False), (True, False), (True, True)])
def test_a_drop_in_for_fft_vcc(device, size, forward, shift, windowed):
    arguments = size, forward, np.linspace(1, 2, size).tolist() if windowed else [], shift, 1
    symbols = complex_noise(0, 19, size)
    sink = through(
        symbols, widelane.ofdm_fft(*arguments, device=device), tags=[tag(18, "last")], width=size
    )
    theirs = rows(through(symbols, fft.fft_vcc(*arguments), width=size), size)
    assert rms(rows(sink, size) - theirs) < 1e-6 * rms(theirs)
    assert [t.offset for t in sink.tags()] == [18]


def test_there_and_back_for_longer_than_the_buffers(device):
    settings = {"guard": 64, "carriers": range(-852, 853), "device": device}
    cells = complex_noise(0, 41, 1705)
    chain = [
        blocks.repeat(8 * 1705, 250),
        widelane.ofdm_fft(2048, False, **settings),
        widelane.ofdm_fft(2048, True, **settings),
        blocks.integrate_cc(250, 1705),
    ]
    assert rms(rows(through(cells, *chain, width=1705), 1705) / 2048 / 250 - cells) < 1e-5


def test_offsets_by_setter_and_by_message(device, caplog):
    offsets = np.repeat([1.25, -7.5], [30 * 80, 20 * 80])
    tone = np.exp(2j * np.pi * (np.cumsum(offsets) - offsets) / 64).reshape(50, 80)
    block = widelane.ofdm_fft(64, guard=16, carriers=[0], device=device)
    block.set_offset(1.25)
    block.set_window([0.5] * 64)
    block.set_window([1, 2])
    messages = [*JUNK, {"offset": 1e9}, {"offset": -7.5, "symbol": 30}]
    np.testing.assert_allclose(
        through(tone, block, messages=("offset", messages)).data(), [32] * 50, rtol=1e-5
    )
    assert caplog.text.count("dropped an offset message") == 8 and "keeps its window" in caplog.text

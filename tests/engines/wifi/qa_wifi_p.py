"""802.11p's narrow channels, motion, and the channel's estimate."""

import numpy as np
import pytest

from widelane import InputError
from widelane.wifi import Receiver, Transmitter
from wifi_air import air, faded, good, psdus


@pytest.mark.parametrize(
    ("rate_hz", "given_hz", "width_hz"),
    [
        (10e6, None, 10e6),
        (5e6, None, 5e6),
        (12.5e6, None, 10e6),
        (20e6, 10e6, 10e6),
        (16e6, 5e6, 5e6),
    ],
)
def test_narrow_channels(rate_hz, given_hz, width_hz):
    """Two radios at 5.9 GHz may be 40 ppm apart, or 20 in a channel of 5 MHz."""
    settings = {"rate_hz": rate_hz, "bandwidth_hz": given_hz}
    transmitter, engine, sent = Transmitter(**settings), Receiver(**settings), psdus(2, 300)
    rates_mbps, offset_hz = [6 * width_hz / 20e6, 54 * width_hz / 20e6], 0.0236 * width_hz
    bursts = [transmitter.modulate(psdu, mbps) for psdu, mbps in zip(sent, rates_mbps)]
    frames = engine.process(air(bursts, offset_hz=offset_hz * 20e6 / rate_hz)) + engine.flush()
    assert good(frames) == sent and [frame.rate_mbps for frame in frames] == rates_mbps
    assert frames[0].offset_hz == pytest.approx(offset_hz, abs=1e3)


def test_a_narrow_channel_is_the_wide_one_at_a_slower_clock():
    (psdu,) = psdus(1, 100)
    slow = Transmitter(rate_hz=10e6).modulate(psdu, 4.5)
    np.testing.assert_array_equal(slow, Transmitter().modulate(psdu, 9))


@pytest.mark.parametrize(("rate_hz", "mbps", "doppler_hz"), [(10e6, 6, 710), (20e6, 12, 270)])
def test_motion(rate_hz, mbps, doppler_hz):
    """These are 130 and 50 km/h at 5.9 GHz, and frames of 0.7 ms."""
    transmitter, engine = Transmitter(rate_hz=rate_hz), Receiver(rate_hz=rate_hz)
    rng, sent = np.random.default_rng(0), psdus(400, round(500 * rate_hz / 10e6))
    bursts = [faded(transmitter.modulate(psdu, mbps), doppler_hz / rate_hz, rng) for psdu in sent]
    frames = engine.process(air(bursts, 20)) + engine.flush()
    print(f"{len(good(frames))} of {len(sent)}")
    assert len(good(frames)) >= 0.9 * len(sent)


def test_the_channels_estimate():
    taps, engine = np.array([0.5, 0, 0.3j, -0.1]), Receiver()
    burst = np.convolve(Transmitter().modulate(psdus(1, 50)[0], 12), taps)
    (frame,) = engine.process(air([burst], 50)) + engine.flush()
    carriers = np.r_[-26:0, 1:27]
    ratios = frame.csi / np.fft.fft(taps, 64)[carriers]
    lead = round(-np.angle(ratios[1] / ratios[0]) * 64 / (2 * np.pi))
    assert 0 < lead < 16
    assert ratios == pytest.approx(np.exp(-2j * np.pi * lead * carriers / 64), abs=0.08)


def test_refused():
    for make, words in (
        (lambda: Transmitter(rate_hz=10e6).modulate(b"x", 54), "one of 3, 4.5, 6.* 10 MHz"),
        (lambda: Receiver(bandwidth_hz=8e6), "20, 10 or 5 MHz"),
        (lambda: Receiver(rate_hz=10e6, bandwidth_hz=20e6), "sample rate"),
    ):
        with pytest.raises(InputError, match=words):
            make()

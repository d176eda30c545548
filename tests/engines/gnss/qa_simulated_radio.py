"""The simulator's imperfections, each measured in the samples."""

import numpy as np
import pytest

from support import HERE, as_complex, rms
from widelane import InputError
from widelane.array.geometry import steering_vectors
from widelane.gnss import L1CA, Fade, Gap, Jammer, Oscillator, Simulator, Turn

RATE_HZ, PER_MS = 4e6, 4000


def simulator(**settings):
    return Simulator(**{"rate_hz": RATE_HZ, "position": HERE, "device": "cpu", **settings})


def without_noise(count, part, lacking, **settings):
    """What the settings in `part` add to a run that has those in `lacking` in their place."""
    both = [simulator(**settings, **each).read(count) for each in (part, lacking)]
    return as_complex(both[0]) - as_complex(both[1])


def jammer_alone(jammer, count, **settings):
    return without_noise(count, {"jammers": [jammer]}, {}, noise_counts=10, **settings)


def cn0_each_ms(milliseconds, cn0_dbhz, **settings):
    """Of the one satellite that is not at -50 dB-Hz."""
    strong, weak = {"cn0_dbhz": cn0_dbhz}, {"cn0_dbhz": -50}
    (x,) = without_noise(milliseconds * PER_MS, strong, weak, array=1, noise_counts=100, **settings)
    # The samples that straddle the edges of chips are weaker, so the median is the carrier's.
    return 20 * np.log10(np.median(np.abs(x.reshape(-1, PER_MS)), axis=1) / 100 * RATE_HZ**0.5)


def test_satellites_are_weaker_towards_the_horizon():
    sky = simulator(cn0_dbhz=100, horizon_loss_db=12)
    for index in (0, 5, 11):
        truth, alone = sky.satellites[index], np.where(np.arange(12) == index, 100, -50)
        expected = 100 - 12 * (1 - np.sin(np.radians(truth.elevation_deg)))
        assert truth.cn0_dbhz == pytest.approx(expected) == sky.cn0_dbhz(0)[truth.prn]
        assert cn0_each_ms(3, alone, horizon_loss_db=12) == pytest.approx(expected, abs=0.02)


def test_fades_add_up_and_keep_to_their_satellite():
    first, second = (each.prn for each in simulator(satellites=2).satellites)
    fades = [
        Fade(loss_db=20, start_s=0.02, stop_s=0.07, ramp_s=0.04),
        Fade(loss_db=6, start_s=0.03, stop_s=0.09, prn=first),
        Fade(loss_db=9, start_s=0.1, stop_s=0.11, ramp_s=0.03, prn=second),
    ]
    time_s = (np.arange(130) + 0.5) / 1000
    shared_db = np.interp(time_s, [0.02, 0.06, 0.07, 0.11], [0, 20, 20, 0])
    own_db = {
        first: 6 * ((time_s > 0.03) & (time_s < 0.09)),
        second: np.interp(time_s, [0.1, 0.11, 0.12], [0, 3, 0]),
    }
    sky = simulator(satellites=2, cn0_dbhz=100, fades=fades)
    for prn, alone in ((first, [100, -50]), (second, [-50, 100])):
        expected = 100 - shared_db - own_db[prn]
        assert cn0_each_ms(130, alone, satellites=2, fades=fades) == pytest.approx(
            expected, abs=0.05
        )
        assert [sky.cn0_dbhz(each)[prn] for each in time_s] == pytest.approx(expected)


@pytest.mark.parametrize(("sweep_hz", "period_s"), [(20e6, 11.25e-6), (50e6, 3e-4), (2e6, 2e-5)])
def test_a_wide_chirp_is_the_sweep_filtered_before_it_is_sampled(sweep_hz, period_s):
    jammer = Jammer("wide_chirp", 70, 0, 90, sweep_hz=sweep_hz, period_s=period_s)
    (x,) = jammer_alone(jammer, 8400, array=1, bandwidth_hz=2.4e6)
    time_s = (np.arange(64 * 8400) / (64 * RATE_HZ)) % period_s
    sweep = np.exp(2j * np.pi * np.cumsum(sweep_hz * (time_s / period_s - 0.5)) / (64 * RATE_HZ))
    lags = np.arange(-1280, 1281)
    taps = np.sinc(2.4e6 / (64 * RATE_HZ) * lags) * np.kaiser(len(lags), 9)
    windows = np.lib.stride_tricks.sliding_window_view(sweep, len(taps))
    # The jammer's filter delays it by 24 samples, and these taps by 20.
    expected, got = np.abs(windows[::64][100:8000] @ taps), np.abs(x[144:8044])
    assert rms(got / rms(got) - expected / rms(expected)) < 0.03
    is_on = got > got.max() / 2
    assert is_on.mean() == pytest.approx(min(2.4e6 / sweep_hz, 1), rel=0.15)


@pytest.mark.parametrize(("rate_hz", "bandwidth_hz"), [(4e6, 3.2e6), (20e6, 2.5e6)])
def test_the_filter_has_its_width_and_no_delay(rate_hz, bandwidth_hz):
    plain, filtered = (
        as_complex(simulator(rate_hz=rate_hz, array=1, noise_counts=3000, **s).read(1 << 20))[0]
        for s in ({}, {"bandwidth_hz": bandwidth_hz})
    )
    before, after = (np.fft.fft(x.reshape(-1, 4096) * np.hanning(4096)) for x in (plain, filtered))
    gains = np.sum(after * before.conj(), axis=0) / np.sum(np.abs(before) ** 2, axis=0)
    widths = 2 * np.abs(np.fft.fftfreq(4096, 1 / rate_hz)) / bandwidth_hz
    assert gains[widths < 0.75] == pytest.approx(1, abs=2e-3)
    assert gains[np.abs(widths - 1).argmin()] == pytest.approx(0.5, abs=0.02)
    assert np.abs(gains[widths > 1.24]).max() < 1e-3


@pytest.mark.parametrize("offsets", [(0, 1, 0, 1), (407, 0, 450_000, 5230)])
def test_channels_miss_their_first_samples(offsets):
    aligned = simulator().read(750_000)
    sky = simulator(sample_offsets=offsets, gaps=[Gap(0.01, 0.02)])
    pieces = list(sky.timed_pieces(300_000))
    assert sum(piece.shape[1] for _, piece in pieces) == 220_000
    for first, piece in pieces:
        for row, whole, offset in zip(piece, aligned, offsets):
            np.testing.assert_array_equal(row, whole[first + offset :][: len(row)])


def test_dc_and_the_image_of_a_tone():
    sky = simulator(
        array=2,
        jammers=[Jammer("cw", 60, 0, 90, offset_hz=500e3)],
        noise_counts=10,
        dc_offsets=[0, 3],
        iq_gain_errors_db=[1, 0],
        iq_phase_errors_deg=[0, 4],
    )
    lines = np.abs(np.fft.fft(as_complex(sky.read(81_000))[:, 1000:], norm="forward"))
    assert lines[:, 0] == pytest.approx([0, 30], abs=0.15)
    gain = 10 ** (1 / 20)
    images = [(gain - 1) / (gain + 1), np.tan(np.radians(4) / 2)]
    assert lines[:, -10_000] / lines[:, 10_000] == pytest.approx(images, rel=0.01)


def test_the_gain_leaves_room_for_dc_patterns_and_coupling():
    jammers = [Jammer("noise", 50, 70, 10)]
    rough = {"pattern_ripple_db": 4, "coupling_db": -8}
    for settings in ({"dc_offsets": 200}, rough):
        samples = simulator(jammers=jammers, adc_bits=12, **settings).read(100_000)
        assert 300 < np.abs(samples).max() < 2047


def test_coupling_falls_with_distance():
    array = np.array([[0, 0, 0], [0.5, 0, 0], [2.25, 0, 0]]) * 299_792_458 / L1CA.carrier_hz
    x = jammer_alone(Jammer("cw", 80, 40, 20, offset_hz=0), 1000, array=array, coupling_db=-20)
    near, far, between = -0.1, 0.1 * 0.5 / 2.25 * -1j, 0.1 * 0.5 / 1.75 * 1j
    matrix = [[1, near, far], [near, 1, between], [far, between, 1]]
    expected = matrix @ steering_vectors(array, 40, 20, carrier_hz=L1CA.carrier_hz)
    assert x[:, -1] / x[0, -1] == pytest.approx(expected / expected[0], abs=1e-3)


def test_patterns_have_their_ripple_and_reach_satellites_and_jammers():
    rng = np.random.default_rng(0)
    directions = rng.uniform(0, 360, 500), np.degrees(np.arcsin(rng.uniform(-1, 1, 500)))
    rough, ideal = (simulator(array=24, pattern_ripple_db=db).antenna for db in (1.5, 0))
    ripple = rough.response(*directions).gains / ideal.response(*directions).gains
    assert rms(20 * np.log10(np.abs(ripple))) == pytest.approx(1.5, rel=0.1)
    assert rms(np.angle(ripple, deg=True)) == pytest.approx(1.5 * 6.6, rel=0.1)

    settings = {"satellites": 1, "pattern_ripple_db": 1.5}
    sky = simulator(**settings)
    direction = sky.satellites[0].azimuth_deg, sky.satellites[0].elevation_deg
    expected = sky.antenna.response(*direction).gains
    satellite = without_noise(4000, {"cn0_dbhz": 95}, {}, noise_counts=100, **settings)
    for x in (satellite, jammer_alone(Jammer("cw", 70, *direction), 4000, **settings)):
        assert x @ x[0].conj() / (x[0] @ x[0].conj()) == pytest.approx(
            expected / expected[0], abs=2e-3
        )


EVERYTHING = {
    "path": Turn(25, 90, 0.02),
    "oscillator": Oscillator(2e-19, 2e-20),
    "jammers": [Jammer("wide_chirp", 30, 10, 10), Jammer("pulsed", 30, 99, 5, period_s=1e-4)],
    "fades": [Fade(loss_db=10, ramp_s=0.1)],
    "horizon_loss_db": 8,
    "pattern_ripple_db": 1,
    "coupling_db": -18,
    "sample_offsets": [0, 3, 1000, 1],
    "bandwidth_hz": 3e6,
    "dc_offsets": 0.3,
    "iq_gain_errors_db": 0.5,
    "iq_phase_errors_deg": [1, -2, 3, 0],
}


def test_samples_do_not_depend_on_reading_or_on_asking_for_the_cn0():
    sky, pieces = simulator(threads=2, **EVERYTHING), []
    for count in (1, 199_999, 100_001):
        pieces.append(sky.read(count))
        sky.cn0_dbhz(count / 1e5)
    whole = simulator(**EVERYTHING).read(300_001)
    np.testing.assert_array_equal(np.concatenate(pieces, axis=1), whole)


@pytest.mark.gpu
def test_the_gpu_makes_the_same_imperfections():
    cpu, gpu = (simulator(device=device, **EVERYTHING).read(500_000) for device in ("cpu", "cuda"))
    assert np.abs(cpu - gpu).max() <= 1 and np.mean(cpu != gpu) < 0.02


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: simulator(bandwidth_hz=5e6), "more than the rate"),
        (lambda: simulator(sample_offsets=[0, 1.5, 0, 0]), "sample_offsets must be a whole number"),
        (lambda: simulator(dc_offsets=[1, 2]), "dc_offsets needs one value or 4"),
        (lambda: simulator(coupling_db=20), "coupling_db must be from -100 to -6"),
        (lambda: simulator(satellites=1, fades=[Fade(loss_db=3, prn=1)]), "a fade is of PRN 1"),
        (lambda: simulator(jammers=[Jammer("chirp", 9, 0, 0, sweep_hz=9e6)]), "take a wide_chirp"),
        (lambda: Jammer("cw", 9, 0, 0, period_s=1e-3), "takes no period_s"),
        (lambda: Jammer("noise", 9, 0, 0, sweep_hz=1e6), "takes no sweep_hz"),
        (lambda: Fade(loss_db=3, start_s=2, stop_s=1), "stop_s must be from 2"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()

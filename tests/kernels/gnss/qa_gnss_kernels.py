"""The search, synthesis and correlation kernels against sample-by-sample float64 NumPy."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

import _widelane
from support import HERE, as_complex, complex_noise, rms
from widelane.gnss import L1CA, L5, Component, CorrelatorBank, Simulator
from widelane.gnss.acquisition.search import CpuSearch, GpuSearch
from widelane.gnss.simulation.synthesis import RAY, add_emitters


def mean_chip(chips, start, step):
    """The mean of a chip sequence from each `start` to `start + step`, zero beyond its ends."""
    area, grid = np.concatenate([[0], np.cumsum(chips)]), np.arange(len(chips) + 1)
    return (np.interp(start + step, grid, area) - np.interp(start, grid, area)) / step


def test_search(backend):
    search = GpuSearch() if backend.is_gpu else CpuSearch(2)
    for rows, length in ((1, 64), (3, 960), (45, 2048)):
        spectra, codes = complex_noise(0, 2, rows, length), complex_noise(1, 3, length)
        lags = np.fft.ifft(spectra.astype(complex) * codes[:, None, None], norm="forward")
        result = search.power(backend.xp.asarray(spectra), backend.xp.asarray(codes))
        np.testing.assert_allclose(backend.to_host(result), (np.abs(lags) ** 2).sum(2), rtol=2e-4)


def test_spectra_lose_the_carrier_and_the_drift_of_the_code(backend):
    search = GpuSearch() if backend.is_gpu else CpuSearch(2)
    cells, cycles, carrier_cycles = complex_noise(0, 2, 30, 2048), np.array([-55.3, 0, 4.5]), 1.5e6
    wiped = cells * np.exp(-2j * np.pi * np.outer(cycles, np.arange(2048) / 2048))[:, None, None]
    gains = np.outer(cycles / carrier_cycles, np.arange(30))[:, None, :, None]
    expected = np.fft.fft(wiped) * np.exp(-2j * np.pi * gains * np.fft.fftfreq(2048, 1 / 2048))
    result = backend.to_host(search.spectra(backend.xp.asarray(cells), cycles, carrier_cycles))
    assert rms(result - expected) < 2e-5 * rms(expected)


@pytest.mark.parametrize(("length", "step"), [(1, 0.3), (37, 0.5), (2047, 0.5002), (5003, 0.051)])
def test_synthesis(backend, length, step):
    rng = np.random.default_rng(length)
    codes, symbols = rng.choice([-1.0, 1.0], (2, 1023)), rng.choice([-1.0, 1.0], (2, 5))
    rays = np.empty((3, 2), RAY)
    rays["chip"], rays["cycles"] = rng.uniform(5, 2000, (3, 2)), rng.uniform(0, 1, (3, 2))
    rays["chip_step"], rays["cycle_step"] = step, rng.uniform(-2e-3, 2e-3, (3, 2))
    delays, gains = rng.uniform(-3, 3, (2, 3)), complex_noise(0, 2, 3)
    expected = np.ones((3, 3, length), complex)
    n = np.arange(length)
    for (segment, emitter), ray in np.ndenumerate(rays):
        chips = np.outer(symbols[emitter], codes[emitter]).ravel()
        carrier = np.exp(2j * np.pi * (ray["cycles"] + n * ray["cycle_step"]))
        waveform = mean_chip(chips, ray["chip"] - delays[emitter, :, None] + n * step, step)
        expected[:, segment] += gains[emitter, :, None] * waveform * carrier
    out = backend.xp.ones((3, 3 * length), np.complex64)
    add_emitters(
        backend, out, rays=rays, codes=codes, symbols=symbols, delays_chips=delays, gains=gains
    )
    np.testing.assert_allclose(backend.to_host(out), expected.reshape(3, -1), atol=1e-4)


def without_block_means(x, length):
    blocks = np.array_split(x.astype(complex), range(length, x.shape[1], length), axis=1)
    return np.concatenate([block - block.mean(axis=1, keepdims=True) for block in blocks], axis=1)


def plain_correlation(x, rate_hz, code, before, after, half_spacing, stepped):
    """[element, lag] of the period between two records, with one product for each sample."""
    start, end = (record["sample"] + record["fraction"] for record in (before, after))
    per_chip = (end - start) / len(code)
    first = max(int(start) - 1, 0)  # the replica is zero outside the period
    x = x[:, first : int(end) + 3]
    chip = (first + np.arange(x.shape[1]) - 0.5 - start) / per_chip
    at = np.arange(len(code)) + 0.5
    if stepped:  # the carrier is held over each run of equal chips
        edges = np.flatnonzero(np.diff(code, prepend=0, append=0))
        at = np.repeat((edges[:-1] + edges[1:]) / 2, np.diff(edges))
    cycles = before["carrier_cycles"] + float(before["doppler_hz"]) * at * per_chip / rate_hz
    chips = code * np.exp(-2j * np.pi * cycles)
    low, high = np.clip(chip, 0, len(code)), np.clip(chip + 1 / per_chip, 0, len(code))
    area, grid = np.concatenate([[0], np.cumsum(chips)]), np.arange(len(code) + 1)
    replicas = [
        (np.interp(high + lead, grid, area) - np.interp(low + lead, grid, area)) * per_chip
        for lead in (half_spacing, 0, -half_spacing)
    ]
    return x @ np.array(replicas).T


@cache
def recording(duration_s, **settings):
    """An odd number of samples with a DC offset, and a satellite with a high Doppler in them."""
    simulator = Simulator(position=HERE, device="cpu", **settings)
    pairs = simulator.read(int(simulator.rate_hz * duration_s) | 1) + np.int16(37)
    return pairs, min(simulator.satellites, key=lambda s: abs(s.doppler_hz - 3000))


def track(backend, samples, satellite, **settings):
    bank = CorrelatorBank(elements=len(samples), device=backend.kind, **settings)
    bank.add(
        satellite.prn, doppler_hz=satellite.doppler_hz, code_phase_chips=satellite.code_phase_chips
    )
    batches = bank.process(samples) + bank.flush()
    return bank, *(
        np.concatenate([getattr(b, n) for b in batches]) for n in ("records", "elements")
    )


@pytest.mark.parametrize(
    ("rate_hz", "elements", "floats"),
    [
        (2.046e6, 1, False),
        (2.5003e6, 2, True),
        (4.001e6, 3, True),
        (20e6, 4, False),
        (5.003e6, 7, False),
        (3.001e6, 24, True),
        (65e6, 1, False),
        (100e6, 2, False),
    ],
)
def test_correlations_and_covariance(backend, rate_hz, elements, floats):
    pairs, satellite = recording(0.00671, rate_hz=rate_hz, array=elements)
    bank, records, sums = track(
        backend, as_complex(pairs) if floats else pairs, satellite, rate_hz=rate_hz
    )

    assert pairs.shape[1] - records[-1]["sample"] < bank.block_samples + 2
    x = without_block_means(as_complex(pairs), bank.block_samples)
    half_spacing = max(0.1, 1.023e6 / rate_hz)
    assert len(records) >= 5
    for (before, after), result in zip(pairwise(records), sums[1:]):
        arguments = x, rate_hz, L1CA.code(satellite.prn), before, after, half_spacing
        assert rms(result - plain_correlation(*arguments, stepped=True)) < 2e-3 * rms(result)
        assert rms(result - plain_correlation(*arguments, stepped=False)) < 0.02 * rms(result)

    per_chip, chip_sums = rate_hz / 1.023e6, []
    for first in range(0, x.shape[1], bank.block_samples):
        block = x[:, first : first + bank.block_samples]
        starts = per_chip * np.arange(int(block.shape[1] / per_chip + 1e-6))
        chip_sums.append([per_chip * mean_chip(row, starts, per_chip) for row in block])
    chips = np.concatenate(chip_sums, axis=1)
    expected = 1023 * chips @ chips.conj().T / chips.shape[1]
    assert rms(bank.covariance() - expected) < 1e-3 * rms(expected)


@pytest.mark.parametrize(
    ("rate_hz", "elements", "drift"),
    [(12.501e6, 1, 0), (20e6, 4, 0), (30.003e6, 7, 5e-5), (65e6, 2, 0)],
)
def test_l5_correlations(backend, rate_hz, elements, drift):
    settings = {"rate_hz": rate_hz, "signal": L5}
    pairs, satellite = recording(0.00471, array=elements, clock_drift=drift, **settings)
    bank, records, sums = track(backend, pairs, satellite, **settings)
    x = without_block_means(as_complex(pairs), bank.block_samples)
    half_spacing = min(10.23e6 / rate_hz, 0.5 if rate_hz < 18e6 else 1)
    assert len(records) >= 3
    for (before, after), result in zip(pairwise(records), sums[1:]):
        code = L5.code(satellite.prn) * L5.pilot.secondary_signs(satellite.prn, after["period"])
        expected = plain_correlation(x, rate_hz, code, before, after, half_spacing, stepped=False)
        assert rms(result - expected) < 0.07 * rms(result)
        assert abs(np.vdot(expected, result) / np.vdot(expected, expected) - 1) < 0.03


def test_beams_are_the_weighted_sum_of_the_elements(backend):
    bank, records, sums = track(backend, *recording(0.05, rate_hz=4e6), rate_hz=4e6)
    ratio = records[-1]["beam"] / (bank.satellites()[0].weights.conj() @ sums[-1])
    np.testing.assert_allclose(ratio, abs(ratio[1]), rtol=1e-4)


@pytest.mark.parametrize("periods", [7, 20, 40, 73])
def test_the_carrier_is_fitted_through_data_bits(periods):
    rng = np.random.default_rng(periods)
    for _ in range(20):
        turn, edge = rng.integers(-128, 128) / 256, rng.integers(20)
        bits = np.repeat(rng.choice([-1, 1], 5), 20)[edge : edge + periods]
        prompts = bits * np.exp(2j * np.pi * (turn * np.arange(periods) + rng.random()))
        (found,), (signs,) = _widelane.gnss.fit_carriers(prompts[None], 20, 1)
        assert found == turn
        assert abs(signs @ bits) == periods


@pytest.fixture(scope="module")
def longer_code():
    """A signal, 60 ms of it on two elements at 25 Msps, and its RMS on each."""
    code = np.random.default_rng(0).choice([-1, 1], 10230).astype(np.float32)
    signal = replace(L5, data=Component(code=lambda prn: code), pilot=None)
    n = np.arange(25_000 * 60)
    step = 10.23 / 25 * (1 + 900 / signal.carrier_hz)
    clean = mean_chip(np.tile(code, 62), 9230 + (n - 0.5) * step, step) * np.exp(
        2j * np.pi * 900 / 25e6 * n
    )
    samples = (0.03 * clean + complex_noise(0, 2, len(n))).astype(np.complex64)
    return signal, samples, rms(0.03 * clean)


def test_a_longer_code(backend, longer_code):
    signal, samples, signal_rms = longer_code
    bank = CorrelatorBank(rate_hz=25e6, elements=2, signal=signal, device=backend.kind)
    bank.add(1, doppler_hz=900, code_phase_chips=1000)
    bank.process(samples)
    (satellite,) = bank.satellites()
    assert satellite.locked
    assert satellite.cn0_dbhz == pytest.approx(10 * np.log10(2 * signal_rms**2 * 25e6), abs=1)


def test_the_records_have_the_documented_layout():
    assert (
        np.dtype(
            [
                ("period", "<i8"),
                ("sample", "<i8"),
                ("fraction", "<f8"),
                ("carrier_cycles", "<f8"),
                ("doppler_hz", "<f4"),
                ("cn0_dbhz", "<f4"),
                ("prn", "<i4"),
                ("locked", "<i4"),
                ("beam", "<c8", 3),
                ("data", "<c8"),
            ]
        )
        == _widelane.gnss.RECORD
    )

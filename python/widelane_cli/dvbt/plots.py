"""The pictures of `dvbt receive` and `dvbt transmit`."""

from typing import Any, BinaryIO

import numpy as np

from widelane.dvbt import ImpulseResponse
from widelane.figure import png_figure
from widelane_cli.dvbt.report import Report, describe

_BINS = 1024
_PATH_LIMITS_DB, _LEAST_MARGIN_US = (-40, 3), 10
SPECTRUM_SAMPLES = 128 * _BINS
_CELL_LIMITS = -1.6, 1.6  # the outermost points of any constellation lie at 1.08 on each axis
_LEAST_RESPONSE_RANGE_DB = 6  # either side of 0 dB, so that a flat channel looks flat


def draw(file: BinaryIO, report: Report, samples: np.ndarray, rate_hz: float) -> None:
    """Write a PNG. The spectrum of `samples` is drawn even without a signal, when it helps most."""
    signal = report.signal
    title = describe(signal) if signal.standard == "dvbt2" else f"DVB-T: {describe(signal)}"
    with png_figure(file, 15, 8, title) as figure:
        panels = figure.subplot_mosaic("AAACCC;RRIIMM")
        spectrum, cells, response, paths, mer = (panels[name] for name in "ACRIM")
        paths.set(title="Impulse response", xlabel="Delay (µs)", ylabel="dB", ylim=_PATH_LIMITS_DB)
        spectrum.set(title="Spectrum at the end", xlabel="Frequency (MHz)", ylabel="dB")
        cells.set(title="Constellation", xlim=_CELL_LIMITS, ylim=_CELL_LIMITS, aspect="equal")
        response.set(title="Channel response", xlabel="Carrier", ylabel="dB")
        mer.set(title="MER", xlabel="Time (s)", ylabel="dB")
        if len(samples) >= _BINS:
            _draw_spectrum(spectrum, samples, rate_hz)
        if signal.cells is not None and signal.response is not None:
            cells.plot(signal.cells.real, signal.cells.imag, ".", markersize=2)
            _draw_response(response, signal.response)
            times_s, mer_db = np.transpose(report.mer_history)
            mer.plot(times_s, mer_db, ".-")
            mer.set(xlim=(0, None), ylim=(0, np.nanmax(mer_db) + 5))
        if signal.impulse_response:
            _draw_paths(paths, signal.impulse_response)
        for axes in (spectrum, response, paths, mer):
            axes.grid(alpha=0.3)


def draw_sent(file: BinaryIO, samples: np.ndarray, rate_hz: float) -> None:
    """Write a PNG of a transmitter's spectrum."""
    with png_figure(file, 9, 5, "DVB-T") as figure:
        spectrum = figure.subplots()
        spectrum.set(title="Spectrum at the end", xlabel="Frequency (MHz)", ylabel="dB")
        _draw_spectrum(spectrum, samples[-SPECTRUM_SAMPLES:], rate_hz)


def _draw_paths(axes: Any, paths: ImpulseResponse) -> None:
    delays_us = 1e6 * paths.delays_s
    axes.vlines(delays_us, _PATH_LIMITS_DB[0], paths.levels_db)
    margin_us = max(np.ptp(delays_us) / 10, _LEAST_MARGIN_US)
    axes.set_xlim(delays_us.min() - margin_us, delays_us.max() + margin_us)


def _draw_spectrum(axes: Any, samples: np.ndarray, rate_hz: float) -> None:
    segments = samples[: len(samples) // _BINS * _BINS].reshape(-1, _BINS) * np.hanning(_BINS)
    power = np.fft.fftshift(np.mean(np.abs(np.fft.fft(segments)) ** 2, axis=0)) + 1e-60
    frequencies_mhz = (np.arange(_BINS) / _BINS - 0.5) * rate_hz / 1e6
    axes.plot(frequencies_mhz, 10 * np.log10(power / power.max()), linewidth=0.8)


def _draw_response(axes: Any, response: np.ndarray) -> None:
    levels_db = 10 * np.log10(response + 1e-9)
    axes.plot(levels_db, linewidth=0.8)
    axes.set_ylim(
        min(levels_db.min() - 1, -_LEAST_RESPONSE_RANGE_DB),
        max(levels_db.max() + 1, _LEAST_RESPONSE_RANGE_DB),
    )

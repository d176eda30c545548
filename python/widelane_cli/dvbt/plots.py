"""The picture of `dvbt receive`."""

from typing import BinaryIO

import numpy as np

from widelane.dvbt import SignalStatus
from widelane.figure import png_figure

_BINS = 1024


def draw(
    file: BinaryIO,
    title: str,
    samples: np.ndarray,
    rate_hz: float,
    signal: SignalStatus,
    mer_history: list[tuple[float, float]],
) -> None:
    """The spectrum is drawn even without a signal, when it is most needed."""
    with png_figure(file, 12, 8, f"DVB-T: {title}") as figure:
        (spectrum, cells), (response, mer) = figure.subplots(2, 2)
        spectrum.set(title="Spectrum at the end", xlabel="Frequency (MHz)", ylabel="dB")
        cells.set(title="Constellation", xlim=(-1.6, 1.6), ylim=(-1.6, 1.6), aspect="equal")
        response.set(title="Channel response", xlabel="Carrier", ylabel="dB")
        mer.set(title="MER", xlabel="Time (s)", ylabel="dB")
        if len(samples) >= _BINS:
            frames = samples[: len(samples) // _BINS * _BINS].reshape(-1, _BINS) * np.hanning(_BINS)
            power = np.fft.fftshift(np.mean(np.abs(np.fft.fft(frames)) ** 2, axis=0)) + 1e-60
            frequencies_mhz = (np.arange(_BINS) / _BINS - 0.5) * rate_hz / 1e6
            spectrum.plot(frequencies_mhz, 10 * np.log10(power / power.max()), linewidth=0.8)
        if signal.cells is not None and signal.response is not None:
            cells.plot(signal.cells.real, signal.cells.imag, ".", markersize=2)
            levels_db = 10 * np.log10(signal.response + 1e-9)
            response.plot(levels_db, linewidth=0.8)
            response.set_ylim(min(levels_db.min() - 1, -6), max(levels_db.max() + 1, 6))
            times_s, mer_db = np.transpose(mer_history)
            mer.plot(times_s, mer_db, ".-")
            mer.set(xlim=(0, None), ylim=(0, np.nanmax(mer_db) + 5))
        for axes in (spectrum, response, mer):
            axes.grid(alpha=0.3)

"""Where a spectrum may hold a channel of one of the standard's widths."""

import numpy as np

from widelane.dsp.fft import fft_rows
from widelane.dvbt2.standard.frame import RATES_HZ

_BINS_PER_CHANNEL = 256  # at the least, for the narrowest
_SEGMENTS = 48
# From a channel's middle, in the standard's rates: where it is surely full, and where surely empty.
_INSIDE, _GAP = (0.37, 0.41), (0.428, 0.444)
_LEAST_STEP_DB = 1.3  # between those; the most rugged mode works at a step of 2.7 dB
_MOST_CHANNELS = 4


def _smoothed(values: np.ndarray, count: int) -> np.ndarray:
    """The mean of so many about each of a circle of values."""
    totals = np.cumsum(np.pad(values, (count // 2 + 1, (count - 1) // 2), "wrap"))
    return (totals[count:] - totals[:-count]) / count


def likely_channels(
    samples: np.ndarray, rate_hz: float, widths_hz: list[float]
) -> list[tuple[float, float]]:
    """The width and the offset in hertz of each, with the strongest first."""
    size = 1 << int(_BINS_PER_CHANNEL * rate_hz / min(widths_hz)).bit_length()
    segments = samples[: min(len(samples) // size, _SEGMENTS) * size].reshape(-1, size)
    if not len(segments):
        return []
    bins = fft_rows(segments * np.hanning(size).astype(np.float32), size)
    powers = bins.real**2 + bins.imag**2
    # Each segment counts alike, so that an impulse does not fill the gaps.
    weights = 1 / (len(powers) * powers.mean(axis=1) + np.finfo(np.float32).tiny)
    powers = (powers * weights[:, None]).sum(axis=0)
    levels_db = 10 * np.log10(powers.astype(float) + 1e-12)
    found = []
    for width_hz in widths_hz:
        bins_per_rate = size * RATES_HZ[width_hz] / rate_hz
        sides = []
        for near, far in (_INSIDE, _GAP):
            means = _smoothed(levels_db, max(round((far - near) * bins_per_rate), 1))
            away = round((near + far) / 2 * bins_per_rate)
            sides.append(np.array([np.roll(means, away), np.roll(means, -away)]))
        steps_db = (sides[0] - sides[1]).min(axis=0)
        inside_db = _smoothed(levels_db, min(round(2 * _INSIDE[1] * bins_per_rate), size))
        steps_db = np.minimum(steps_db, inside_db - sides[1].min(axis=0))
        while steps_db.max() > _LEAST_STEP_DB:
            middle = int(steps_db.argmax())
            offset_hz = float(np.fft.fftfreq(size, 1 / rate_hz)[middle])
            found.append((inside_db[middle] + 10 * np.log10(width_hz), width_hz, offset_hz))
            steps_db[
                (middle + np.arange(-round(bins_per_rate / 2), round(bins_per_rate / 2))) % size
            ] = 0
    return [
        (width_hz, offset_hz) for _, width_hz, offset_hz in sorted(found)[::-1][:_MOST_CHANNELS]
    ]

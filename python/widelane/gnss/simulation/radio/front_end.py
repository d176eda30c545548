"""The radio's channels after the antenna: filter, mixer and converter."""

import math
from typing import Any

import numpy as np

from widelane.device import Device
from widelane.dsp.filters import lowpass
from widelane.dsp.streams import add_filtered, quantise

# The filter's taps either side of its middle, times its bandwidth in cycles a sample. Its edges
# then fall to -90 dB over a quarter of the bandwidth.
_HALF_LENGTH_TIMES_BANDWIDTH = 12


class FrontEnd:
    """Turns consecutive frames of what reaches the channels into the converter's samples.

    It holds some samples back, so that neither the filter nor the offsets delay the output.

    Args:
        bandwidth: The filter's width between its -6 dB points, in cycles a sample, or None.
        iq_gain_errors_db: How much stronger each channel's Q is than its I.
        iq_phase_errors_deg: How far each channel's Q leans towards its I.
        dc_counts: Each channel's complex offset, in steps of the converter.
        adc_bits: The size at which the converter clips.
        sample_offsets: How many samples each channel misses at the start.
        device: Where the frames are.
    """

    def __init__(
        self,
        *,
        bandwidth: float | None,
        iq_gain_errors_db: np.ndarray,
        iq_phase_errors_deg: np.ndarray,
        dc_counts: np.ndarray,
        adc_bits: int,
        sample_offsets: np.ndarray,
        device: Device,
    ) -> None:
        self._adc_bits, self._device = adc_bits, device
        xp, elements = device.xp, len(sample_offsets)
        self._taps = None
        if bandwidth is not None:
            half_length = math.ceil(_HALF_LENGTH_TIMES_BANDWIDTH / bandwidth)
            self._taps = xp.asarray(lowpass(bandwidth / 2, half_length))
            self._in_filter = xp.zeros((elements, half_length), np.complex64)
        # The real part of each is Q's share of the true Q, and the imaginary part that of I.
        self._q_gains = 10 ** (iq_gain_errors_db / 20) * np.exp(
            1j * np.radians(iq_phase_errors_deg)
        )
        self._dc_counts = dc_counts
        self._sample_offsets = sample_offsets.tolist()
        self._waiting = np.empty((elements, 0, 2), np.int16)  # for the channel that starts last

    def process(self, frame: Any) -> np.ndarray:
        """The next samples as int16 [element, sample, I and Q], from a frame that it may change."""
        if self._taps is not None:
            frame = self._filter(frame, self._taps)
        for row, q_gain, dc in zip(frame, self._q_gains.tolist(), self._dc_counts.tolist()):
            if q_gain != 1:
                row.imag = np.float32(q_gain.real) * row.imag + np.float32(q_gain.imag) * row.real
            if dc:
                row += np.complex64(dc)
        samples = self._device.xp.empty((*frame.shape, 2), np.int16)
        quantise(frame, self._adc_bits, samples)
        return self._offset(self._device.to_host(samples))

    def _filter(self, frame: Any, taps: Any) -> Any:
        xp = self._device.xp
        joined = xp.concatenate([self._in_filter, frame], axis=1)
        count = joined.shape[1] - len(taps) + 1
        self._in_filter = joined[:, count:].copy()
        filtered = xp.zeros((len(frame), count), np.complex64)
        for row, out in zip(joined, filtered):
            add_filtered(row, taps, 1, out)
        return filtered

    def _offset(self, samples: np.ndarray) -> np.ndarray:
        offsets = self._sample_offsets
        if not any(offsets):
            return samples
        joined = np.concatenate([self._waiting, samples], axis=1)
        count = max(joined.shape[1] - max(offsets), 0)
        self._waiting = joined[:, count:]
        return np.stack([row[offset : offset + count] for row, offset in zip(joined, offsets)])

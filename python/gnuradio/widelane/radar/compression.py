"""Radar Waveform and Range Compression."""

from typing import Any, NamedTuple

import numpy as np
import pmt
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Fields, Pmt, complex_vector, make_tag, split_pdu, symbol
from gnuradio.widelane.radar.messages import COMPLEX, LatestWaveform, pulse_ports, waveform_pmt
from numpy.typing import ArrayLike

from widelane.dsp.rows import Rows
from widelane.radar import RangeCompressor
from widelane.radar.sar.projection.waveform import Waveform, waveform_from
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.radar import WINDOW
from widelane.settings.sar import NEAREST_RANGE, OVERSAMPLING


def radar_waveform(
    *,
    kind: str,
    first_hz: float = 0.0,
    step_hz: float = 0.0,
    slope_hz_per_s: float = 0.0,
    carrier_hz: float = 0.0,
    bandwidth_hz: float = 0.0,
    rate_hz: float = 0.0,
    replica: ArrayLike = (),
    step_m: float = 0.0,
    nearest_m: float = NEAREST_RANGE.default,
) -> Waveform:
    """Describes what the samples of a pulse are, once, for the other SAR blocks.

    Each kind needs the values that name it below, and ignores the others.

    Args:
        kind: "stepped", "fmcw", "matched" or "compressed".
        first_hz: For stepped and fmcw, the frequency of the first sample.
        step_hz: For stepped, the step from one frequency to the next.
        slope_hz_per_s: For fmcw, how fast the sweep rises.
        carrier_hz: For matched and compressed, the middle of the band.
        bandwidth_hz: For matched and compressed, the band that the echoes fill.
        rate_hz: For fmcw and matched, the sample rate.
        replica: For matched, the samples of the transmitted pulse.
        step_m: For compressed, the range from one bin to the next.
        nearest_m: For all, where the swath starts, counted from each pulse's reference range.
    """
    return waveform_from(
        {
            "waveform": kind,
            "first_hz": first_hz,
            "step_hz": step_hz,
            "slope_hz_per_s": slope_hz_per_s,
            "carrier_hz": carrier_hz,
            "bandwidth_hz": bandwidth_hz,
            "rate_hz": rate_hz,
            "replica": replica,
            "step_m": step_m,
            "nearest_m": nearest_m,
        }
    )


class _Planned(NamedTuple):
    """A compressor, and the pulses that it was made for."""

    waveform: Waveform
    samples: int
    compressor: RangeCompressor


class range_compression(Block):
    """Turns pulses into range profiles, and names the profiles' waveform in a tag or key.

    Args:
        samples: The length of the input vectors, or 0 to take and give PDUs.
        waveform: What the pulses are. Without it, they must name their own.
        oversampling: The bins of a profile for each sample of its pulse.
        window: The taper across the band.
        device: "cpu", "cuda", or "auto", which takes the CPU.
        threads: The threads of the CPU's transforms.
    """

    def __init__(
        self,
        *,
        samples: int,
        waveform: Waveform | None = None,
        oversampling: int = OVERSAMPLING.default,
        window: str = WINDOW.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self._own_waveform = waveform
        # These are checked now, since the engine may not be made until the first pulse.
        self._arguments: dict[str, Any] = {
            "oversampling": OVERSAMPLING.check(oversampling),
            "window": WINDOW.check(window),
            "device": DEVICE.check(device),
            "threads": THREADS.check(threads),
        }
        self._begin()
        if waveform and samples:
            self._compressor_for(samples)
        super().__init__(
            "Range Compression",
            inputs=pulse_ports(samples),
            outputs=pulse_ports(samples, self._arguments["oversampling"]),
            handlers=None if samples else {"pulses": self._on_pulse},
            message_outputs=() if samples else ["pulses"],
        )

    def _begin(self) -> None:
        self._waveform = LatestWaveform(self._own_waveform)
        self._planned: _Planned | None = None
        self._announced: RangeCompressor | None = None  # whose waveform the last tag named
        self._tags: list[tuple[int, Any]] = []
        self._pulse_count = 0

    def _compressor_for(self, samples: int) -> RangeCompressor:
        waveform, planned = self._waveform.get(), self._planned
        if planned is None or planned.waveform is not waveform or planned.samples != samples:
            compressor = RangeCompressor(waveform, samples, **self._arguments)
            planned = self._planned = _Planned(waveform, samples, compressor)
        return planned.compressor

    def _take_tag(self, index: int, tag: Any) -> None:
        self._tags.append((index, tag))

    def _consume(self, rows: Rows) -> None:
        """Compress the runs of pulses between waveform tags, and pass the other tags on."""
        pulses, first = rows[0], self._pulse_count
        other_tags: list[tuple[int, Any]] = []
        for index, tag in self._tags:
            if pmt.eq(tag.key, symbol("waveform")):
                self._compress(pulses[self._pulse_count - first : index - first], other_tags)
                self._waveform.take(tag.value)
            else:
                other_tags.append((index, tag))
        self._compress(pulses[self._pulse_count - first :], other_tags)
        self._tags.clear()

    def _compress(self, pulses: np.ndarray, tags: list[tuple[int, Any]]) -> None:
        """Send the profiles of any pulses with `tags`, which is then emptied."""
        assert self._outlet is not None
        if not len(pulses):
            return
        compressor = self._compressor_for(pulses.shape[1])
        if compressor is not self._announced:
            announcement = make_tag("waveform", waveform_pmt(compressor.profile))
            self._outlet.put_tag(self._pulse_count, announcement)
            self._announced = compressor
        for index, tag in tags:
            self._outlet.put_tag(index, tag)
        tags.clear()
        self._emit(compressor.compress(pulses)[None])
        self._pulse_count += len(pulses)

    def _on_pulse(self, message: Pmt) -> None:
        metadata, pulse = split_pdu(message, COMPLEX)
        self._waveform.take_from(Fields(metadata))
        compressor = self._compressor_for(len(pulse))
        metadata = pmt.dict_add(metadata, symbol("waveform"), waveform_pmt(compressor.profile))
        profile = compressor.compress(pulse[None])
        self._publish("pulses", profile, lambda values: pmt.cons(metadata, complex_vector(values)))

"""Goes through the input, a block at a time, until it finds a frame."""

from dataclasses import replace

import numpy as np

from widelane.dsp.rows import as_complex
from widelane.dvbt2.decoding.signalling import SignallingDecoder
from widelane.dvbt2.search.acquire import acquire, samples_needed
from widelane.dvbt2.search.channels import likely_channels
from widelane.dvbt2.search.preamble import find_preambles
from widelane.dvbt2.standard import p1
from widelane.dvbt2.standard.frame import RATES_HZ
from widelane.dvbt2.standard.signalling import Pre
from widelane.dvbt2.symbols.front import Front, Tuning

_BLOCK_SAMPLES = 1 << 18  # of the widest channel that fits
_SURVEYED_SAMPLES = 1 << 16  # of the input
_LEAST_RATE, _MOST_RATE = 0.98, 16  # of a channel's width; the second bounds a frame's memory
_BLOCKS_PER_GUESS = 12  # a little over the longest frame
_BLOCKS_PER_SURVEY = 4  # once that many have held nothing
_GUESS_EVERY = 4  # times that many blocks, which bounds the cost of an empty band
_LARGEST_PART = 1e12  # of a sample; a greater one is damage
_LARGEST_FFT = 32_768
_NEAR_THE_OFFSET = 0.1  # of the width: how far from a stated offset a channel may lie


def widths_held(rate_hz: float, bandwidth_hz: float | None) -> list[float]:
    """The standard's widths that can be received at a sample rate, or only the one given."""
    return [
        width_hz
        for width_hz in RATES_HZ
        if _LEAST_RATE <= rate_hz / width_hz <= _MOST_RATE and bandwidth_hz in (None, width_hz)
    ]


class Scanner:
    """`position` is the input sample from which it goes on. A setting of None leaves that open."""

    def __init__(self, front: Front, bandwidth_hz: float | None, offset_hz: float | None) -> None:
        self._front, self._offset_hz = front, offset_hz
        self._widths_hz = widths_held(front.rate_hz, bandwidth_hz)
        self._decoder = SignallingDecoder()
        self.position, self._blocks = 0, 0
        self._survey: tuple[int, complex, list[tuple[float, float]]] | None = None
        self.latest: Tuning | None = None  # which is tried first
        steps = [front.rate_hz / RATES_HZ[width_hz] for width_hz in self._widths_hz]
        self._block = round(_BLOCK_SAMPLES * min(steps))
        self._look_ahead, self._awaited_end = round(3 * p1.SAMPLES * max(steps)), 0
        self.look_back = round(_LARGEST_FFT * max(steps))

    @property
    def end_needed(self) -> int:
        """The input that the next block needs."""
        return max(self._survey_end + self._look_ahead, self._awaited_end)

    @property
    def _survey_end(self) -> int:
        """A survey is made at the end of the blocks that it serves, to see what starts in them."""
        serves = 1 if self._blocks < _BLOCKS_PER_GUESS else _BLOCKS_PER_SURVEY
        return self.position + (serves - self._blocks % serves) * self._block

    def _surveyed(self) -> tuple[complex, list[tuple[float, float]]]:
        """The DC offset, and the likely channels."""
        front, end = self._front, self._survey_end
        if self._survey is None or self._survey[0] != end:
            stop = min(end, front.history.end)
            held = front.history.span(max(stop - _SURVEYED_SAMPLES, front.history.first), stop)
            parts = as_complex(front.device.to_host(held)).view(np.float32)
            samples = np.where(np.abs(parts) < _LARGEST_PART, parts, np.float32(0)).view(
                np.complex64
            )
            dc = samples.mean()
            self._survey = (
                end,
                complex(dc),
                likely_channels(samples - dc, front.rate_hz, self._widths_hz),
            )
        return self._survey[1], list(self._survey[2])

    def _tunings(self) -> list[Tuning]:
        front, (dc, channels) = self._front, self._surveyed()
        expected_hz = self._offset_hz or 0.0
        near = [
            each for each in channels if abs(each[1] - expected_hz) < _NEAR_THE_OFFSET * each[0]
        ]
        if self._offset_hz is not None:
            channels = near
        # An echo or a radio's filter may hide a channel's edges, so each width is also guessed.
        turn, rest = divmod(self._blocks // _BLOCKS_PER_GUESS, _GUESS_EVERY)
        guess_hz = self._widths_hz[turn % len(self._widths_hz)]
        if not rest and guess_hz not in [width_hz for width_hz, _ in near]:
            channels.append((guess_hz, expected_hz))
        tunings = [
            Tuning(
                bandwidth_hz=width_hz,
                origin=self.position,
                step=front.rate_hz / RATES_HZ[width_hz],
                offset_cycles=offset_hz / front.rate_hz,
                dc=dc,
            )
            for width_hz, offset_hz in channels
        ]
        if latest := self.latest:
            offset_cycles = -latest.offset_cycles if latest.is_inverted else latest.offset_cycles
            again = replace(
                latest, origin=self.position, offset_cycles=offset_cycles, is_inverted=False
            )
            # Another channel is taken only once this one has been away for some time.
            return [again] if self._blocks < 6 * _BLOCKS_PER_GUESS else [again, *tunings]
        return tunings

    def restart(self, position: float, latest: Tuning) -> None:
        self.position, self._blocks, self.latest = (
            max(int(position), self._front.history.first),
            0,
            latest,
        )

    def step(self) -> tuple[Tuning, Pre] | None:
        """Search one block. If what follows a P1 symbol is yet to come it is tried again."""
        front = self._front
        for tuning in self._tunings():
            count = round(self._block / tuning.step) + p1.SAMPLES + p1.MAIN
            samples = front.device.to_host(front.read(tuning, -p1.LEAD, count))[0]
            for sighting in find_preambles(samples):
                if not sighting.preamble.is_t2:
                    continue
                offset_cycles = (
                    -tuning.offset_cycles if sighting.is_inverted else tuning.offset_cycles
                )
                rough = replace(
                    tuning,
                    origin=tuning.origin + (sighting.at - p1.LEAD) * tuning.step,
                    offset_cycles=offset_cycles + sighting.offset_cycles / tuning.step,
                    is_inverted=sighting.is_inverted,
                )
                end = front.end_of(rough, samples_needed(sighting.preamble))
                if end > max(front.history.end, self._awaited_end):
                    self._awaited_end = end
                    return None
                if found := acquire(front, rough, sighting.preamble, self._decoder):
                    return found
        self.position += self._block
        self._blocks += 1
        return None

"""Follows a signal that has been found, one batch of symbols at a time."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from widelane.dsp._history import History
from widelane.dvbt._cells import Demapper, Quality, judge
from widelane.dvbt._channel import estimate_channel
from widelane.dvbt._front import FrontEnd, Symbols, Tuning
from widelane.dvbt._refill import refill
from widelane.dvbt._tps import FRAME_SYMBOLS, Parameters, TpsReader

_CONTEXT = 4  # symbols either side of a batch that lend their pilots
_FIRST_BATCH = 2 * FRAME_SYMBOLS + 4  # holds a whole TPS frame
_LEAST_BATCH = 32
_CPU_BATCH_S, _GPU_BATCH_S = 0.2, 0.8
_CPU_BATCH_SAMPLES, _GPU_BATCH_SAMPLES = 4e6, 32e6
_REREAD_SPACINGS = 0.01  # an error that leaves interference 35 dB down
_REWEIGH = 8.0
_OVERHANG = 1 / 256  # of an FFT window


@dataclass(frozen=True)
class SoftBits:
    """int8 [symbol, coded bit], de-interleaved, any high-priority bits first. Positive is 1."""

    parameters: Parameters
    values: Any


@dataclass(frozen=True)
class SignalStatus:
    """The signal up to `sample`. Without lock the rest is None.

    `cells` are one symbol's equalised data cells, and `response` each carrier's relative power.
    """

    sample: int
    locked: bool = False
    parameters: Parameters | None = None
    bandwidth_hz: float | None = None
    cell_id: int | None = None
    inverted: bool | None = None
    offset_hz: float | None = None
    clock_ppm: float | None = None
    mer_db: float | None = None
    cells: np.ndarray | None = field(default=None, repr=False, compare=False)
    response: np.ndarray | None = field(default=None, repr=False, compare=False)

    def _fields(self) -> dict[str, Any]:
        """Flat, and without the arrays."""
        own = {
            key: value
            for key, value in vars(self).items()
            if key not in ("parameters", "cells", "response")
        }
        return own | {
            each.name: getattr(self.parameters, each.name, None) for each in fields(Parameters)
        }


def _first_run(flags: np.ndarray, length: int) -> int | None:
    index = flags.tobytes().find(b"\1" * length)
    return None if index < 0 else index


class Tracker:
    """`lost_at` becomes the sample from which to search again.

    The signal was found where `tuning` starts, and is followed from `since`. `parameters` serve
    if it ends before a TPS frame does.
    """

    def __init__(
        self,
        front: FrontEnd,
        demapper: Demapper,
        tps: TpsReader,
        tuning: Tuning,
        since: float,
        parameters: Parameters | None,
    ) -> None:
        self._front, self._demapper, self._tps = front, demapper, tps
        self.tuning, self.parameters = tuning, parameters
        self.lost_at: float | None = None
        self._found_at = tuning.start
        symbol = tuning.period * tuning.step
        tuning.advance(math.ceil((since - tuning.start) / symbol))
        gpu = front.device.is_gpu
        samples = min(
            front.rate_hz * (_GPU_BATCH_S if gpu else _CPU_BATCH_S),
            _GPU_BATCH_SAMPLES if gpu else _CPU_BATCH_SAMPLES,
        )
        self._largest = max(int(samples / symbol), _LEAST_BATCH) // 4 * 4
        self._lead, self._count = 0, _FIRST_BATCH

    @property
    def oldest(self) -> int:
        first = self.tuning.position(-self._lead - 1)
        return math.floor(first if self._lead else min(first, self._found_at))

    @property
    def needed(self) -> int:
        return math.ceil(self.tuning.position(self._count + _CONTEXT + 1))

    def run(self, history: History) -> list[SoftBits | SignalStatus]:
        """Take the next batch, or as much of it as a stream that has ended holds."""
        tuning, lead = self.tuning, self._lead
        # The last window may overhang the end a little, as it does when it sits at a guard's edge.
        periods = (history.end - tuning.start) / tuning.step - tuning.frame.size * (1 - _OVERHANG)
        whole = periods // tuning.period + 1
        wanted = lead + self._count + _CONTEXT
        rows = min(wanted, lead + int(whole))
        if rows < max(lead + 1, 8):
            self.lost_at = history.end
            return []
        symbols = self._read(history, rows)
        if symbols is None:
            return []
        good = len(symbols.products)
        count = self._follow_tps(symbols, self._count if good == wanted else good - lead)
        self._front.stopwatch.lap("synchroniser")
        if self.parameters is None or count == 0:
            self.lost_at = tuning.position(good - lead + 0.5)
            return []
        events = self._demodulate(symbols, count, self.parameters)
        if good < wanted and lead + count == good:
            self.lost_at = tuning.position(0.5) if good < rows else history.end
        self._lead, self._count = _CONTEXT, min(2 * self._count, self._largest)
        return events

    def _read(self, history: History, rows: int) -> Symbols | None:
        """The symbols up to the first break in the signal; None if they start with no signal."""
        tuning = self.tuning
        for _ in range(3):
            symbols = self._front.read(history.span, tuning, -self._lead, rows)
            coherence = symbols.coherence()
            good = coherence > max(0.45 * tuning.coherence, 0.2)
            if not self._lead and (first := _first_run(good, 4)) != 0:
                tuning.advance(max(rows - 8, 1) if first is None else first + 1)
                if tuning.position(-_LEAST_BATCH) > self._found_at:
                    self.lost_at = self._found_at + tuning.position(16) - tuning.start
                return None
            # A gap spoils the match for four symbols running, and an impulse for only one.
            if (bad := _first_run(~good, 3)) is not None:
                symbols, coherence = symbols.first(bad + 4), coherence[:bad]
            if len(coherence) < 4 or tuning.correct(symbols.products) < _REREAD_SPACINGS:
                break
        if len(coherence):
            tuning.coherence = float(np.median(coherence))
        return symbols

    def _follow_tps(self, symbols: Symbols, count: int) -> int:
        """Takes up new parameters, and returns how many symbols come before the next change."""
        bits = symbols.tps_bits()[self._lead :]
        shape = self.tuning.mode, self.tuning.guard
        frames = [(at, new) for at, new in self._tps.frames(bits) if (new.mode, new.guard) == shape]
        for index, (at, parameters) in enumerate(frames):
            if at < _CONTEXT or (index == 0 and not self._lead):
                self.parameters = parameters
            elif parameters != self.parameters:
                count = min(count, at)
                break
        self._tps.advance(bits[:count])
        return count

    def _demodulate(
        self, symbols: Symbols, count: int, parameters: Parameters
    ) -> list[SoftBits | SignalStatus]:
        tuning, front, lead, phase = self.tuning, self._front, self._lead, self.tuning.phase
        rows = range(lead, lead + count)
        channel = estimate_channel(front, symbols, tuning, rows)
        front.stopwatch.lap("channel estimator")
        if symbols.bursts:
            refill(front, self._demapper, symbols, rows, channel, tuning, parameters)
            symbols = front.inspect(symbols.spectra, tuning, -lead)
            channel = estimate_channel(front, symbols, tuning, rows)
            front.stopwatch.lap("impulse blanker")
        quality = None
        for _ in range(2):
            before = tuning.noise
            soft, cells, sums = self._demapper.demap(
                symbols.spectra[lead : lead + count], phase, channel, before, parameters
            )
            if count < 16:  # too few to judge by
                break
            quality = judge(tuning.frame, sums, phase, count, data_known=True)
            tuning.power, tuning.noise = channel.power, quality.noise
            if before is None or np.max(quality.noise / before) < _REWEIGH:
                break
        front.stopwatch.lap("equaliser, demapper, inner de-interleavers")
        events: list[SoftBits | SignalStatus] = [SoftBits(parameters, soft)]
        tuning.advance(count)
        tuning.start += channel.lateness * tuning.step
        if quality:
            events.append(self._status(quality, cells))
        return events

    def _status(self, quality: Quality, cells: np.ndarray) -> SignalStatus:
        tuning, front = self.tuning, self._front
        return SignalStatus(
            sample=max(round(tuning.start - tuning.guard_size / 2 * tuning.step), 0),
            locked=True,
            parameters=self.parameters,
            bandwidth_hz=tuning.bandwidth_hz,
            cell_id=self._tps.cell_id,
            inverted=tuning.inverted,
            offset_hz=float(tuning.offset * front.rate_hz * (-1 if tuning.inverted else 1)),
            clock_ppm=float(1e6 * (tuning.step / front.nominal_step(tuning.bandwidth_hz) - 1)),
            mer_db=-10 * math.log10(quality.data_error + 1e-10),
            cells=cells,
            response=quality.response,
        )

"""Follows a signal that has been found, one batch of symbols at a time."""

import math

import numpy as np

from widelane.dsp.history import History
from widelane.dvbt.decoding.decoder import decodes
from widelane.dvbt.receiver.tally import Tally
from widelane.dvbt.search import Lock
from widelane.dvbt.standard.events import Event, SignalStatus, SoftBits
from widelane.dvbt.standard.tps import FRAME_SYMBOLS, SUPERFRAME_SYMBOLS, Parameters, TpsReader
from widelane.dvbt.symbols.cells import Demapper, Quality, judge
from widelane.dvbt.symbols.channel import Channel, estimate_channel
from widelane.dvbt.symbols.front import FrontEnd, Symbols
from widelane.dvbt.symbols.refill import Refiller

_CONTEXT = 4  # symbols either side of a batch that lend their pilots
_FIRST_BATCH = 2 * FRAME_SYMBOLS + 4  # holds a whole TPS frame
_LEAST_BATCH = 32
_CPU_BATCH_S, _GPU_BATCH_S = 0.2, 0.8
_CPU_BATCH_SAMPLES, _GPU_BATCH_SAMPLES = 4e6, 32e6
_REREAD_SPACINGS = 0.01  # an error that leaves interference 35 dB down
_REREAD_AVOIDABLE = 0.25  # of the noise, which is 1 dB
_REWEIGH = 8.0
_OVERHANG = 1 / 256  # of an FFT window


def _first_run(flags: np.ndarray, length: int) -> int | None:
    index = flags.tobytes().find(b"\1" * length)
    return None if index < 0 else index


class Tracker:
    """`lost_at` becomes the sample from which to search again.

    `parameters` serve if the signal ends before a TPS frame does.
    """

    def __init__(
        self,
        front: FrontEnd,
        demapper: Demapper,
        tps: TpsReader,
        tally: Tally,
        lock: Lock,
        parameters: Parameters | None,
    ) -> None:
        self._front, self._demapper, self._tps, self._tally = front, demapper, tps, tally
        self.lock, tuning = lock, lock.tuning
        self._number: int | None = None  # of the next symbol in its superframe
        self._announced: Parameters | None = None  # for the next superframe
        self.tuning, self.parameters = tuning, parameters
        self.lost_at: float | None = None
        self._found_at = tuning.start
        symbol = tuning.period * tuning.step
        tuning.advance(math.ceil((lock.since - tuning.start) / symbol))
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

    def run(self, history: History) -> list[Event]:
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
        symbols, channel = self._prepare(history, symbols, count, self.parameters)
        events = self._demodulate(symbols, channel, count, self.parameters)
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
        if self._announced and self._number == 0:
            self.parameters, self._announced = self._announced, None
        bits = symbols.tps_bits()[self._lead :]
        shape = self.tuning.mode, self.tuning.guard
        frames = self._tps.frames(bits)
        if frames:
            self._number = (frames[0].number * FRAME_SYMBOLS - frames[0].start) % SUPERFRAME_SYMBOLS
        frames = [each for each in frames if (each.parameters.mode, each.parameters.guard) == shape]
        if frames and not self._lead:
            self.parameters = frames[0].parameters
        for start, _, parameters in frames:
            if parameters in (self.parameters, self._announced):
                continue
            if start >= _CONTEXT:
                count = min(count, start)
                break
            if self._still_decodes(symbols):
                self._announced = parameters
            else:
                self.parameters, self._announced = parameters, None
        if self._announced and self._number is not None:
            count = min(count, SUPERFRAME_SYMBOLS - self._number)
        self._tps.advance(bits[:count])
        return count

    def _still_decodes(self, symbols: Symbols) -> bool:
        """Whether the present parameters hold although TPS names others.

        Clause 4.6.2 has a change announced a superframe ahead, but not every modulator does so.
        """
        assert self.parameters is not None
        rows = range(self._lead, min(self._lead + FRAME_SYMBOLS, len(symbols.products)))
        channel = estimate_channel(self._front, symbols, self.tuning, rows)
        spectra, tuning = symbols.spectra[rows.start : rows.stop], self.tuning
        soft = self._demapper.demap(spectra, tuning.phase, channel, tuning.noise, self.parameters)
        return decodes(SoftBits(self.parameters, self._front.device.to_host(soft[0])))

    def _prepare(
        self, history: History, symbols: Symbols, count: int, parameters: Parameters
    ) -> tuple[Symbols, Channel]:
        """The channel of `count` symbols, which are mended first if echoes or bursts ask for it."""
        tuning, front, lead = self.tuning, self._front, self._lead
        rows = range(lead, lead + count)
        channel = estimate_channel(front, symbols, tuning, rows)
        if channel.avoidable > _REREAD_AVOIDABLE:
            tuning.start += channel.lateness * tuning.step
            symbols = front.read(history.span, tuning, -lead, len(symbols.products))
            channel = estimate_channel(front, symbols, tuning, rows)
        front.stopwatch.lap("channel estimator")
        if symbols.bursts:
            refiller = Refiller(front, self._demapper, tuning, parameters, rows)
            symbols, channel = refiller.mend(symbols, channel)
            front.stopwatch.lap("impulse blanker")
        return symbols, channel

    def _demodulate(
        self, symbols: Symbols, channel: Channel, count: int, parameters: Parameters
    ) -> list[Event]:
        tuning, front, lead, phase = self.tuning, self._front, self._lead, self.tuning.phase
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
        missed = self._tally.missed_before(tuning, count, self._number)
        events: list[Event] = [SoftBits(parameters, soft, missed)]
        if self._number is not None:
            self._number = (self._number + count) % SUPERFRAME_SYMBOLS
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
            offset_hz=tuning.centre_hz(front.rate_hz),
            clock_ppm=float(1e6 * (tuning.step / front.nominal_step(tuning.bandwidth_hz) - 1)),
            mer_db=-10 * math.log10(quality.data_error + 1e-10),
            cells=cells,
            response=quality.response,
            other_channels=self.lock.others,
        )

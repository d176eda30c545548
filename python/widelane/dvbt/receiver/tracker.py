"""Follows a signal that has been found, one batch of symbols at a time.

A batch is read from the kept samples with one tuning, and with a few symbols of context on either
side that lend it their pilots. Its pilots then correct the tuning. A batch that shows a large error
is read again, so there are no loop filters, and nothing has to settle.
"""

import math
from functools import partial

import numpy as np

from widelane.dsp.history import History
from widelane.dvbt.decoding.decoder import decodes
from widelane.dvbt.receiver.gaps import GapCounter
from widelane.dvbt.receiver.signalling import Signalling
from widelane.dvbt.search.schedule import Lock
from widelane.dvbt.standard.events import Event, ImpulseResponse, SignalStatus, SoftBits
from widelane.dvbt.standard.frame import PILOT_PHASES
from widelane.dvbt.standard.parameters import Parameters
from widelane.dvbt.standard.tps import FRAME_SYMBOLS
from widelane.dvbt.symbols.cells import Demapped, Demapper
from widelane.dvbt.symbols.channel import Channel, estimate_channel
from widelane.dvbt.symbols.front import FrontEnd
from widelane.dvbt.symbols.pilots import Symbols
from widelane.dvbt.symbols.quality import Quality, measure_quality
from widelane.dvbt.symbols.refill import Refiller

# Lengths in symbols.
_CONTEXT = PILOT_PHASES  # either side of a batch, so that every carrier's pilot is there
_FIRST_BATCH = 2 * FRAME_SYMBOLS + PILOT_PHASES  # holds a whole TPS frame, wherever it starts
_LEAST_FULL_BATCH = 32  # even in a channel so narrow that this takes longer than _CPU_BATCH_S
_LEAST_READ = 2 * PILOT_PHASES  # the fewest that compare the pilots of every phase
_LEAST_MEASURED = 4 * PILOT_PHASES  # the noise is not measured on under four of each pilot

# Batches double up to a duration, which bounds the receiver's delay, or to a number of samples,
# which bounds its memory. The GPU takes longer ones, since each costs it a fixed time.
_CPU_BATCH_S, _GPU_BATCH_S = 0.2, 0.8
_CPU_BATCH_SAMPLES, _GPU_BATCH_SAMPLES = 4e6, 32e6

# A symbol's pilots match if their coherence is over both of these limits.
# The first is set by noise. Summed over 142 pilots, its coherence is typically 0.06, and in
# simulation passes 0.2 in one symbol of 400 at most.
_LEAST_COHERENCE = 0.2
# The second is a share of the signal's own usual coherence, and puts the limit about halfway down
# to noise. At 3.5 dB C/N, about the least that decodes, coherence is 0.86 and scatters by 0.02.
_LEAST_SHARE_OF_USUAL_COHERENCE = 0.45
# Coherence compares symbols that are four apart. So a gap spoils four values running, and an
# impulse only single ones. Three in a row is a gap, even if one of its four passes by chance.
_MISMATCHES_OF_A_GAP = 3
_MATCHES_OF_A_START = PILOT_PHASES
# If the signal has not shown itself this many symbols after where it was found, the lock was false.
# The search then goes on past the 15 symbols that it was found in.
_SYMBOLS_TO_CONFIRM = 32
_SYMBOLS_PAST_A_FALSE_LOCK = 16

# A carrier error of e spacings leaks (π e)² / 3 of each carrier into the others. At this error that
# is 35 dB down, and so 15 dB under the noise that 64-QAM 7/8 bears. Above it a batch is read again.
_REREAD_SPACINGS = 0.01
_MOST_READS = 3
# It is also read again if a better FFT window would remove this share of the noise: 1.25 dB.
_REREAD_AVOIDABLE_NOISE = 0.25
# Bits are weighed by the noise of the batch before. If any carrier's has since risen by this factor
# (9 dB), an interferer has come on, and the batch is demapped again. The value is a choice, with
# room on both sides: in simulation a steady signal shows rises up to 1.2, and a tone that comes on
# 10 dB under it shows about 2000.
_REDEMAP_NOISE_RISE = 8.0
# A window at the edge of its guard can overhang the stream's end. Missing this share of it adds
# noise 24 dB down to that last symbol, which is better than losing the symbol.
_MOST_OVERHANG = 1 / 256
_LEAST_DATA_ERROR = 1e-10  # caps the MER at 100 dB


class Tracker:
    """Demodulates one signal, from where it begins until it is lost.

    Args:
        lock: What the search found.
        front: Reads the symbols.
        demapper: Makes their soft bits.
        signalling: Tells their parameters.
        gaps: Counts the symbols that are missed.

    Attributes:
        lost_at: None while the signal lasts, and then the sample from which to search again.
    """

    def __init__(
        self,
        lock: Lock,
        *,
        front: FrontEnd,
        demapper: Demapper,
        signalling: Signalling,
        gaps: GapCounter,
    ) -> None:
        self.lock = lock
        self.lost_at: float | None = None
        self._front, self._demapper = front, demapper
        self._signalling, self._gaps = signalling, gaps
        self._tuning = tuning = lock.tuning
        self._found_at = tuning.start
        # The signal may have begun before it was found, so go back as far as samples are held.
        tuning.advance(math.ceil((lock.earliest - tuning.start) / tuning.symbol_samples))
        self._is_first_batch = True
        self._batch_size = _FIRST_BATCH
        self._full_batch_size = _full_batch_size(front, tuning.symbol_samples)

    @property
    def parameters(self) -> Parameters | None:
        """Those of the signal, once they are known."""
        return self._signalling.parameters

    @property
    def oldest(self) -> int:
        """The first sample that may still be wanted."""
        first = self._tuning.position(-self._lead - 1)
        return math.floor(min(first, self._found_at) if self._is_first_batch else first)

    @property
    def needed(self) -> int:
        """The samples that must have arrived for the next batch."""
        return math.ceil(self._tuning.position(self._batch_size + _CONTEXT + 1))

    def run(self, history: History) -> list[Event]:
        """Demodulate the next batch, or as much of it as a stream that has ended holds."""
        lead = self._lead
        wanted_rows = lead + self._batch_size + _CONTEXT
        held_rows = min(wanted_rows, lead + self._symbols_held(history))
        if held_rows < _LEAST_READ:
            self.lost_at = history.end
            return []
        symbols = self._read_unbroken(history, held_rows)
        if symbols is None:
            return []
        # Where the signal breaks off there is no next batch, so the context is demodulated too.
        breaks_off = symbols.count < wanted_rows
        count = self._signalling.read(
            symbols.tps_bits()[lead:],
            symbols.count - lead if breaks_off else self._batch_size,
            is_first_batch=self._is_first_batch,
            decodes=partial(self._decodes, symbols),
        )
        self._front.stopwatch.lap("synchroniser")
        parameters = self.parameters
        if parameters is None or count == 0:
            self.lost_at = self._tuning.position(symbols.count - lead + 0.5)
            return []

        rows = range(lead, lead + count)
        symbols, channel = self._estimate_channel(history, symbols, rows, parameters)
        events = self._demodulate(symbols, channel, rows, parameters)
        if breaks_off and rows.stop == symbols.count:
            is_gap = symbols.count < held_rows
            self.lost_at = self._tuning.position(0.5) if is_gap else history.end
        self._is_first_batch = False
        self._batch_size = min(2 * self._batch_size, self._full_batch_size)
        return events

    @property
    def _lead(self) -> int:
        """The rows of context before the next batch."""
        return 0 if self._is_first_batch else _CONTEXT

    def _symbols_held(self, history: History) -> int:
        """The whole FFT windows that have arrived, from the next symbol's on."""
        tuning = self._tuning
        held_periods = (history.end - tuning.start) / tuning.step
        after_first_window = held_periods - tuning.frame.size * (1 - _MOST_OVERHANG)
        return int(after_first_window // tuning.symbol_periods + 1)

    def _read_unbroken(self, history: History, rows: int) -> Symbols | None:
        """Read symbols up to the first gap in the signal, and correct the tuning from them.

        If the first batch does not start with signal, this moves the tuning on and returns None.
        """
        tuning = self._tuning
        least = max(_LEAST_SHARE_OF_USUAL_COHERENCE * tuning.coherence, _LEAST_COHERENCE)
        for _ in range(_MOST_READS):
            symbols = self._front.read(history.span, tuning, -self._lead, rows)
            coherence = symbols.coherence()
            matches = coherence > least
            if self._is_first_batch:
                signal_start = _first_run(matches, _MATCHES_OF_A_START)
                if signal_start != 0:
                    self._skip_to_signal(signal_start, rows)
                    return None
            gap = _first_gap(symbols, matches)
            if gap is not None:
                # The first value to fail compares the first bad symbol with the fourth before it.
                symbols, coherence = symbols.first(gap + PILOT_PHASES), coherence[:gap]
            if symbols.count < _LEAST_READ:
                break
            error_spacings = tuning.correct(symbols.products)
            if error_spacings < _REREAD_SPACINGS:
                break
        if len(coherence):
            tuning.coherence = float(np.median(coherence))
        return symbols

    def _skip_to_signal(self, signal_start: int | None, rows: int) -> None:
        """Move past the noise before a signal, whose pilots first match in row `signal_start`."""
        tuning = self._tuning
        if signal_start is None:
            tuning.advance(max(rows - _LEAST_READ, 1))  # a start may lie in the last few rows
        else:
            tuning.advance(signal_start + 1)  # that row may hold only part of a symbol
        if tuning.position(-_SYMBOLS_TO_CONFIRM) > self._found_at:
            later = tuning.position(_SYMBOLS_PAST_A_FALSE_LOCK)
            self.lost_at = self._found_at + later - tuning.start

    def _decodes(self, symbols: Symbols, parameters: Parameters) -> bool:
        """Whether the batch's first frame gives packets with these parameters."""
        rows = range(self._lead, min(self._lead + FRAME_SYMBOLS, symbols.count))
        channel = estimate_channel(self._front, symbols, self._tuning, rows)
        soft_bits = self._demap(symbols, channel, rows, parameters).soft_bits
        return decodes(SoftBits(parameters, self._front.device.to_host(soft_bits)))

    def _estimate_channel(
        self, history: History, symbols: Symbols, rows: range, parameters: Parameters
    ) -> tuple[Symbols, Channel]:
        """The channel in `rows`, and the symbols, mended if echoes or bursts ask for it."""
        tuning, front = self._tuning, self._front
        channel = estimate_channel(front, symbols, tuning, rows)
        if channel.avoidable_noise > _REREAD_AVOIDABLE_NOISE:
            tuning.shift_window(channel.window_shift_periods)
            symbols = front.read(history.span, tuning, -self._lead, symbols.count)
            channel = estimate_channel(front, symbols, tuning, rows)
        front.stopwatch.lap("channel estimator")
        if symbols.bursts:
            refiller = Refiller(
                front=front,
                demapper=self._demapper,
                tuning=tuning,
                parameters=parameters,
                rows=rows,
            )
            symbols, channel = refiller.mend(symbols, channel)
            front.stopwatch.lap("impulse blanker")
        return symbols, channel

    def _demodulate(
        self, symbols: Symbols, channel: Channel, rows: range, parameters: Parameters
    ) -> list[Event]:
        """The soft bits of `rows`, and a status. The tuning moves on past them."""
        tuning, count = self._tuning, len(rows)
        demapped, quality = self._demap(symbols, channel, rows, parameters), None
        if count >= _LEAST_MEASURED:
            old_noise = tuning.noise
            quality = self._update_noise(demapped, channel)
            if old_noise is not None and np.max(quality.noise / old_noise) >= _REDEMAP_NOISE_RISE:
                demapped = self._demap(symbols, channel, rows, parameters)
                quality = self._update_noise(demapped, channel)
        self._front.stopwatch.lap("equaliser, demapper, inner de-interleavers")

        missed = self._gaps.missed_before(tuning, count, self._signalling.symbol_number)
        events: list[Event] = [SoftBits(parameters, demapped.soft_bits, missed)]
        self._signalling.advance(count)
        tuning.advance(count)
        tuning.shift_window(channel.window_shift_periods)
        if quality:
            events.append(self._status(quality, channel, demapped.first_cells))
        return events

    def _demap(
        self, symbols: Symbols, channel: Channel, rows: range, parameters: Parameters
    ) -> Demapped:
        return self._demapper.demap(
            symbols.spectra[rows.start : rows.stop],
            pilot_phase=self._tuning.pilot_phase,
            channel=channel,
            noise=self._tuning.noise,
            parameters=parameters,
        )

    def _update_noise(self, demapped: Demapped, channel: Channel) -> Quality:
        tuning = self._tuning
        quality = measure_quality(
            tuning.frame, demapped, pilot_phase=tuning.pilot_phase, constellation_is_known=True
        )
        tuning.power, tuning.noise = channel.power, quality.noise
        return quality

    def _status(self, quality: Quality, channel: Channel, cells: np.ndarray) -> SignalStatus:
        tuning, front, echoes = self._tuning, self._front, channel.echoes
        assert echoes
        bin_s = tuning.frame.size * tuning.step / front.rate_hz / echoes.symbol_bins
        # With no echoes the window starts halfway through the next symbol's guard.
        symbol_start = tuning.start - tuning.guard_periods / 2 * tuning.step
        return SignalStatus(
            sample=max(round(symbol_start), 0),
            locked=True,
            parameters=self.parameters,
            bandwidth_hz=tuning.bandwidth_hz,
            cell_id=self._signalling.cell_id,
            inverted=tuning.inverted,
            offset_hz=tuning.centre_hz(front.rate_hz),
            clock_ppm=float(1e6 * (tuning.step / front.nominal_step(tuning.bandwidth_hz) - 1)),
            mer_db=-10 * math.log10(quality.data_error + _LEAST_DATA_ERROR),
            cells=cells,
            response=quality.response,
            impulse_response=ImpulseResponse.of(bin_s * echoes.delays, echoes.shares),
            other_channels=self.lock.others,
        )


def _full_batch_size(front: FrontEnd, symbol_samples: float) -> int:
    """The symbols that batches grow to. It is whole cycles of pilots, so tables can be reused."""
    if front.device.is_gpu:
        samples = min(front.rate_hz * _GPU_BATCH_S, _GPU_BATCH_SAMPLES)
    else:
        samples = min(front.rate_hz * _CPU_BATCH_S, _CPU_BATCH_SAMPLES)
    symbols = max(int(samples / symbol_samples), _LEAST_FULL_BATCH)
    return symbols - symbols % PILOT_PHASES


def _first_gap(symbols: Symbols, matches: np.ndarray) -> int | None:
    """The first value of the symbols' coherence that a gap spoils, or None if there is no gap."""
    gap = _first_run(~matches, _MISMATCHES_OF_A_GAP)
    before_it = symbols if gap is None else symbols.first(gap + PILOT_PHASES)
    slip = before_it.slip_of_a_third()
    return gap if slip is None else slip


def _first_run(flags: np.ndarray, length: int) -> int | None:
    """Where `length` flags in a row are first set, or None if they never are."""
    index = flags.tobytes().find(b"\1" * length)
    return None if index < 0 else index

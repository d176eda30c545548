"""Restores the signal that was blanked along with a burst.

The hole is a few of a symbol's samples, but it disturbs every cell. So the cells' distances from
the points most likely sent, taken back to time and read only at the hole, show what is missing.
Putting that back improves the decisions, and the next round finds more.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from widelane.dvbt.standard.frame import PILOT_PHASES
from widelane.dvbt.standard.parameters import Parameters
from widelane.dvbt.symbols.bursts import BLOCK_SAMPLES, Bursts
from widelane.dvbt.symbols.cells import Demapper
from widelane.dvbt.symbols.channel import Channel, estimate_channel
from widelane.dvbt.symbols.front import FrontEnd
from widelane.dvbt.symbols.pilots import Symbols
from widelane.dvbt.symbols.tuning import Tuning

# This share of one symbol, missing from a whole batch, does not spoil the channel's estimate.
_HARMLESS_SYMBOLS = 0.04
_CPU_GROUP_SAMPLES = 1 << 16  # refilled at a time, so that their arrays stay in the cache
_MOST_ROUNDS = 16  # bounds the time spent on a hole that does not fill
_END_ESTIMATES = 8  # enough for a burst of 10 µs in 8K 64-QAM 2/3 at 26 dB
_LARGEST_STEP = 1.9  # from 2 on, the rounds would not settle
# Noise puts into the hole its share of the window. A hole with under this many times that is full.
_FILLED = 1.2


@dataclass(frozen=True, kw_only=True)
class Refiller:
    """Mends one batch of symbols.

    Attributes:
        front: The front end that read the batch.
        demapper: Finds the points most likely sent.
        tuning: The tuning that the batch was read with.
        parameters: Those of the signal.
        rows: The rows to mend. The first is the tuning's next symbol.
    """

    front: FrontEnd
    demapper: Demapper
    tuning: Tuning
    parameters: Parameters
    rows: range

    def mend(self, symbols: Symbols, channel: Channel) -> tuple[Symbols, Channel]:
        """Fill the holes in place, and estimate the channel anew if they had spoilt it."""
        groups = list(self._groups(symbols))
        undone = sum(self._undo_harmful_blanking(symbols.spectra, channel, each) for each in groups)
        if undone > _HARMLESS_SYMBOLS:
            symbols, channel = self._estimate_again(symbols)
        for bursts in groups:
            self._fill(symbols.spectra, channel, bursts)
        # At either end of a signal the estimate rests on one symbol's pilots, hole and all.
        for bursts in groups:
            rows_from_an_end = min(bursts.rows[0], symbols.count - 1 - bursts.rows[-1])
            if rows_from_an_end < PILOT_PHASES:
                for _ in range(_END_ESTIMATES):
                    symbols, channel = self._estimate_again(symbols)
                    self._fill(symbols.spectra, channel, bursts)
        if sum(each.suspect_shares.sum() for each in groups) > _HARMLESS_SYMBOLS:
            symbols, channel = self._estimate_again(symbols)
        return symbols, channel

    def _groups(self, symbols: Symbols) -> Iterator[Bursts]:
        """The bursts within `rows`: all at once on the GPU, and a few at a time on the CPU."""
        device, parts = self.front.device, symbols.bursts
        rows = np.concatenate([each.rows for each in parts])
        suspect = np.concatenate([each.suspect for each in parts])
        windows = device.xp.concatenate([each.windows for each in parts])
        first, end = np.searchsorted(rows, [self.rows.start, self.rows.stop]).tolist()
        group_size = len(rows) if device.is_gpu else _CPU_GROUP_SAMPLES // self.tuning.frame.size
        for start in range(first, end, group_size):
            group = slice(start, min(start + group_size, end))
            yield Bursts(rows[group], suspect[group], windows[group])

    def _estimate_again(self, symbols: Symbols) -> tuple[Symbols, Channel]:
        symbols = self.front.inspect(symbols.spectra, self.tuning, -self.rows.start)
        return symbols, estimate_channel(self.front, symbols, self.tuning, self.rows)

    def _undo_harmful_blanking(self, spectra: Any, channel: Channel, bursts: Bursts) -> float:
        """Take back the blanking of those rows whose pilots were better before.

        A signal has peaks of its own, above all while a modulator's interleaver is still empty.
        Returns the symbols' worth of error that is thus removed.
        """
        xp, tuning = self.front.device.xp, self.tuning
        phases = (tuning.pilot_phase + bursts.rows - self.rows.start) % PILOT_PHASES
        pilots_of_phase = np.nonzero(tuning.frame.is_pilot)[1].reshape(PILOT_PHASES, -1)
        at_pilots = xp.arange(len(phases))[:, None], xp.asarray(pilots_of_phase[phases])

        def pilot_errors(candidates: Any) -> np.ndarray:
            return self._energies(self._residuals(candidates, channel, bursts.rows)[at_pilots])

        unblanked = self.front.to_carriers(tuning.mode, bursts.windows)
        before = pilot_errors(unblanked)
        after = pilot_errors(spectra[xp.asarray(bursts.rows)])
        harmed = np.flatnonzero(before < after)
        spectra[xp.asarray(bursts.rows[harmed])] = unblanked[xp.asarray(harmed)]
        removed = float(np.sum(after[harmed] - before[harmed]))
        return removed / (pilots_of_phase.shape[1] * channel.power)

    def _fill(self, spectra: Any, channel: Channel, bursts: Bursts) -> None:
        """Run the rounds, each time on the rows whose holes are not yet full."""
        xp, rows, holes = self.front.device.xp, bursts.rows, bursts.suspect
        for _ in range(_MOST_ROUNDS):
            residuals = self._residuals(spectra[xp.asarray(rows)], channel, rows)
            correction = self._part_in_holes(residuals, holes)
            energies = self._energies(residuals)
            steps = xp.asarray(self._steps(energies, channel))
            spectra[xp.asarray(rows)] -= correction * steps[:, None]
            is_unfilled = self._energies(correction) > _FILLED * holes.mean(axis=1) * energies
            if not is_unfilled.any():
                break
            rows, holes = rows[is_unfilled], holes[is_unfilled]

    def _part_in_holes(self, spectra: Any, holes: np.ndarray) -> Any:
        """What is left of `spectra` when, in time, all but the blocks in `holes` are zeroed."""
        front, mode, size = self.front, self.tuning.mode, self.tuning.frame.size
        xp, rows = front.device.xp, len(holes)
        windows = front.to_windows(mode, spectra).reshape(rows, -1, BLOCK_SAMPLES)
        inside = tuple(map(xp.asarray, np.nonzero(holes)))
        kept = xp.zeros_like(windows)
        kept[inside] = windows[inside] * np.float32(1 / size)
        return front.to_carriers(mode, kept.reshape(rows, size))

    def _steps(self, energies: np.ndarray, channel: Channel) -> np.ndarray:
        """How many times its correction each row should take, as wrong decisions hide the rest.

        Random cells lie 2/3 of a squared unit from the nearest point, and show nothing. The share
        that is hidden grows about as the square of the residuals' power over that.
        """
        random_cell_power = 2 / 3 * self.parameters.lattice.unit**2 * channel.power
        random_energy = random_cell_power * np.sum(self.tuning.reliability**2)
        hidden = (energies / random_energy) ** 2
        return (1 / np.maximum(1 - hidden, 1 / _LARGEST_STEP)).astype(np.float32)

    def _residuals(self, spectra: Any, channel: Channel, rows: np.ndarray) -> Any:
        return self.demapper.residuals(
            spectra,
            rows=rows - self.rows.start,
            pilot_phase=self.tuning.pilot_phase,
            channel=channel,
            reliability=self.tuning.reliability,
            parameters=self.parameters,
        )

    def _energies(self, rows: Any) -> np.ndarray:
        """The energy of each row, on the host."""
        parts, device = rows.view(np.float32), self.front.device
        if device.is_gpu:
            return device.to_host((parts * parts).sum(axis=1))
        return np.einsum("rk,rk->r", parts, parts)

"""Restores the signal that was blanked along with a burst.

The hole is a few of a symbol's samples, but it disturbs every cell. So the cells' distances from
the points most likely sent, taken back to time and read only at the hole, show what is missing.
Putting that back improves the decisions, and the next round finds more.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from widelane.dvbt.standard.tps import Parameters
from widelane.dvbt.symbols.bursts import BLOCK, Bursts
from widelane.dvbt.symbols.cells import Demapper
from widelane.dvbt.symbols.channel import Channel, estimate_channel
from widelane.dvbt.symbols.front import FrontEnd, Symbols, Tuning

# This share of one symbol, missing from a whole batch, does not spoil the channel's estimate.
_HARMLESS = 0.04
_CPU_GROUP_SAMPLES = 1 << 16
_MOST_ROUNDS = 16
_PILOT_PHASES = 4  # symbols after which the scattered pilots repeat
_END_ESTIMATES = 8  # enough for a burst of 10 µs in 8K 64-QAM 2/3 at 26 dB
_LARGEST_STEP = 1.9  # from 2 on, the rounds would not settle
# Noise puts into the hole its share of the window. A hole with under this many times that is full.
_FILLED = 1.2


@dataclass(frozen=True)
class Refiller:
    """For the `rows` of one batch of symbols, the first of which is the next of `tuning`."""

    front: FrontEnd
    demapper: Demapper
    tuning: Tuning
    parameters: Parameters
    rows: range

    def mend(self, symbols: Symbols, channel: Channel) -> tuple[Symbols, Channel]:
        """Changes the spectra in place, and estimates the channel anew if they had spoilt it."""
        groups = list(self._within_rows(symbols))
        if sum(self._undo_harm(symbols.spectra, channel, each) for each in groups) > _HARMLESS:
            symbols, channel = self._estimate(symbols)
        for bursts in groups:
            self._fill(symbols.spectra, channel, bursts)
        # At either end of a signal the estimate rests on one symbol's pilots, hole and all.
        last = len(symbols.products) - 1
        for bursts in groups:
            if min(bursts.rows[0], last - bursts.rows[-1]) < _PILOT_PHASES:
                for _ in range(_END_ESTIMATES):
                    symbols, channel = self._estimate(symbols)
                    self._fill(symbols.spectra, channel, bursts)
        if sum(each.suspect.mean(axis=1).sum() for each in groups) > _HARMLESS:
            symbols, channel = self._estimate(symbols)
        return symbols, channel

    def _within_rows(self, symbols: Symbols) -> Iterator[Bursts]:
        """Regrouped: all at once on the GPU, and as many as stay in the cache on the CPU."""
        device, parts = self.front.device, symbols.bursts
        rows = np.concatenate([each.rows for each in parts])
        suspect = np.concatenate([each.suspect for each in parts])
        windows = device.xp.concatenate([each.windows for each in parts])
        first, end = np.searchsorted(rows, [self.rows.start, self.rows.stop]).tolist()
        most = len(rows) if device.is_gpu else _CPU_GROUP_SAMPLES // self.tuning.frame.size
        for start in range(first, end, most):
            group = slice(start, min(start + most, end))
            yield Bursts(rows[group], suspect[group], windows[group])

    def _estimate(self, symbols: Symbols) -> tuple[Symbols, Channel]:
        symbols = self.front.inspect(symbols.spectra, self.tuning, -self.rows.start)
        return symbols, estimate_channel(self.front, symbols, self.tuning, self.rows)

    def _undo_harm(self, spectra: Any, channel: Channel, bursts: Bursts) -> float:
        """Takes back the blanking of those rows whose pilots were better before.

        A signal has peaks of its own, above all while a modulator's interleaver is still empty.
        Returns the symbols' worth of error that is thus removed.
        """
        xp, tuning = self.front.device.xp, self.tuning
        untouched = self.front.to_carriers(tuning.mode, bursts.windows)
        phases = (tuning.phase + bursts.rows - self.rows.start) % 4
        pilots = np.nonzero(tuning.frame.is_pilot)[1].reshape(4, -1)
        at_pilots = xp.arange(len(phases))[:, None], xp.asarray(pilots[phases])
        before, after = (
            self._energies(self._misfit(each, channel, bursts.rows)[at_pilots])
            for each in (untouched, spectra[xp.asarray(bursts.rows)])
        )
        harmed = np.flatnonzero(before < after)
        spectra[xp.asarray(bursts.rows[harmed])] = untouched[xp.asarray(harmed)]
        return float(np.sum(after[harmed] - before[harmed])) / (pilots.shape[1] * channel.power)

    def _fill(self, spectra: Any, channel: Channel, bursts: Bursts) -> None:
        front, mode, size = self.front, self.tuning.mode, self.tuning.frame.size
        xp, rows, holes = front.device.xp, bursts.rows, bursts.suspect
        for _ in range(_MOST_ROUNDS):
            errors = self._misfit(spectra[xp.asarray(rows)], channel, rows)
            windows = front.to_windows(mode, errors).reshape(len(rows), -1, BLOCK)
            inside = tuple(map(xp.asarray, np.nonzero(holes)))
            missing = xp.zeros_like(windows)
            missing[inside] = windows[inside] * np.float32(1 / size)
            change = front.to_carriers(mode, missing.reshape(len(rows), size))
            energies = self._energies(errors)
            spectra[xp.asarray(rows)] -= (
                change * xp.asarray(self._steps(energies, channel))[:, None]
            )
            unfilled = self._energies(change) > _FILLED * holes.mean(axis=1) * energies
            if not unfilled.any():
                break
            rows, holes = rows[unfilled], holes[unfilled]

    def _steps(self, energies: np.ndarray, channel: Channel) -> np.ndarray:
        """How many times what it sees each row should take, as wrong decisions hide the rest.

        Random cells lie 2/3 of a squared unit from the nearest point, and show nothing. The share
        that is hidden grows about as the square of the error's power over that.
        """
        random = 2 / 3 * self.parameters._lattice()[2] ** 2 * channel.power
        hidden = (energies / (random * np.sum(self.tuning.trust**2))) ** 2
        return (1 / np.maximum(1 - hidden, 1 / _LARGEST_STEP)).astype(np.float32)

    def _misfit(self, spectra: Any, channel: Channel, rows: np.ndarray) -> Any:
        tuning, numbers = self.tuning, rows - self.rows.start
        return self.demapper.misfit(
            spectra, numbers, tuning.phase, channel, tuning.trust, self.parameters
        )

    def _energies(self, rows: Any) -> np.ndarray:
        parts, device = rows.view(np.float32), self.front.device
        if device.is_gpu:
            return device.to_host((parts * parts).sum(axis=1))
        return np.einsum("rk,rk->r", parts, parts)

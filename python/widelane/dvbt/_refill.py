"""Restores the signal that was blanked along with a burst.

The hole is a few of a symbol's samples, but it disturbs every cell. So the cells' distances from
the points most likely sent, taken back to time and read only at the hole, show what is missing.
Putting that back improves the decisions, and the next round finds more.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from widelane.dvbt._bursts import BLOCK
from widelane.dvbt._cells import Demapper
from widelane.dvbt._channel import Channel
from widelane.dvbt._front import FrontEnd, Symbols, Tuning
from widelane.dvbt._tps import Parameters

_MOST_ROUNDS = 12
# Wrong decisions hide part of the error, so each round takes more than it sees. Under 2 is stable.
_STEP = 1.4
# Noise puts into the hole its share of the window. A hole with under this much more is filled.
_FILLED = 1.0


def refill(
    front: FrontEnd,
    demapper: Demapper,
    symbols: Symbols,
    rows: range,
    channel: Channel,
    tuning: Tuning,
    parameters: Parameters,
) -> None:
    """Mends the spectra of those `rows` that had bursts. `channel` is that of `rows`."""
    xp = front.device.xp
    misfit = partial(
        demapper.misfit,
        phase=(symbols.phase + rows.start) % 4,
        channel=channel,
        trust=tuning.trust,
        parameters=parameters,
    )
    for bursts in symbols.bursts:
        wanted = np.flatnonzero((bursts.rows >= rows.start) & (bursts.rows < rows.stop))
        if not len(wanted):
            continue
        hit, numbers = xp.asarray(bursts.rows[wanted]), bursts.rows[wanted] - rows.start
        spectra = symbols.spectra[hit]
        left = _fill(front, tuning, misfit, spectra, numbers, bursts.suspect[wanted])
        # A signal has peaks of its own, above all while a modulator's interleaver is still empty.
        untouched = front.to_carriers(tuning.mode, bursts.windows[xp.asarray(wanted)])
        was_better = _energies(front, misfit(untouched, numbers)) < left
        restored = xp.asarray(np.flatnonzero(was_better))
        spectra[restored] = untouched[restored]
        symbols.spectra[hit] = spectra


def _fill(
    front: FrontEnd,
    tuning: Tuning,
    misfit: Callable[[Any, np.ndarray], Any],
    spectra: Any,
    numbers: np.ndarray,
    holes: np.ndarray,
) -> np.ndarray:
    """Fills the [row, block] `holes` of `spectra`. Returns the error's energy left in each row."""
    xp, size = front.device.xp, tuning.frame.size
    left, active = np.zeros(len(spectra)), np.arange(len(spectra))
    for _ in range(_MOST_ROUNDS):
        on_device = xp.asarray(active)
        errors = misfit(spectra[on_device], numbers[active])
        left[active] = _energies(front, errors)
        windows = front.to_windows(tuning.mode, errors).reshape(len(active), -1, BLOCK)
        inside = tuple(map(xp.asarray, np.nonzero(holes[active])))
        missing = xp.zeros_like(windows)
        missing[inside] = windows[inside] * np.float32(_STEP / size)
        change = front.to_carriers(tuning.mode, missing.reshape(len(active), size))
        spectra[on_device] -= change
        from_noise = _STEP**2 * holes[active].mean(axis=1) * left[active]
        active = active[_energies(front, change) > _FILLED * from_noise]
        if not len(active):
            break
    return left


def _energies(front: FrontEnd, rows: Any) -> np.ndarray:
    parts = rows.view(np.float32)
    return front.device.to_host((parts * parts).sum(axis=1))

"""The channel of a receiver that moves too fast for pilots that repeat only every four symbols.

Each symbol's own pilots then serve. They are twelve carriers apart, which is close enough if the
paths lie within a twelfth of a symbol. The continual pilots are not used, and so can judge.
"""

from typing import Any

import numpy as np

from widelane.device import Device
from widelane.dvbt.standard.frame import PILOT_PHASES, PILOT_SPACING, Frame
from widelane.dvbt.symbols.echoes import Echoes
from widelane.dvbt.symbols.pilots import Symbols
from widelane.dvbt.symbols.tuning import Tuning
from widelane.ofdm.delays import Profile, interpolate, measure_profile

_JUDGED_ROWS = 16
_PERIODS_TRIED = range(-2, 3)  # since such pilots show a delay only modulo that twelfth


def _grid_of(symbols: Symbols, rows: range, profile: Profile, frame: Frame, xp: Any) -> Any:
    """As [row, every third carrier]. The rows' step must be odd."""
    pilots = symbols.pilots[
        rows.start : rows.stop : rows.step, : frame.pilot_carriers // PILOT_PHASES
    ]
    grid = xp.empty((len(rows), frame.pilot_carriers), np.complex64)
    for first, row in enumerate(rows[:PILOT_PHASES]):
        alike, phase = slice(first, None, PILOT_PHASES), (symbols.pilot_phase + row) % PILOT_PHASES
        grid[alike] = interpolate(pilots[alike], profile, phase, frame.pilot_carriers, xp)
    return grid


def _error(symbols: Symbols, rows: range, grid: Any, frame: Frame, xp: Any) -> float:
    """How far the continual pilots of some rows are from what a grid makes of them."""
    cells = symbols.spectra[rows.start : rows.stop : rows.step][:, xp.asarray(frame.continual)]
    expected = grid[:, xp.asarray(frame.continual // PILOT_SPACING)]
    errors = cells - expected * xp.asarray(frame.pilot_values[frame.continual], np.float32)
    return float(xp.sum(xp.abs(errors) ** 2))


def follow_motion(
    symbols: Symbols, rows: range, tuning: Tuning, grid: Any, device: Device
) -> Echoes | None:
    """Replace a Channel's `grid` and return the paths, unless it is better as it is."""
    frame, xp, width = tuning.frame, device.xp, tuning.frame.pilot_carriers
    pilots = symbols.pilots[rows.start : rows.stop, : width // PILOT_PHASES]
    middle = tuning.guard_periods / 2
    seen = measure_profile(pilots, PILOT_PHASES, frame.size / PILOT_SPACING, middle, device)
    power, bins = float(seen.powers.sum()), len(seen.powers)
    if not power > 0:
        return None
    first = seen.first + int(seen.powers.argmax()) - bins // 2
    profiles = [seen.starting_at(first + period * bins) for period in _PERIODS_TRIED]
    # Those that are four periods apart fit alike, so the one nearer the guard comes first.
    profiles.sort(key=lambda each: abs(each.delays[bins // 2] - middle))

    step = len(rows) // _JUDGED_ROWS | 1
    judged, old = rows[::step], grid[::step, :, :width]
    errors = [
        _error(symbols, judged, _grid_of(symbols, judged, profile, frame, xp), frame, xp)
        for profile in profiles[:PILOT_PHASES]
    ]
    if not min(errors) < _error(symbols, judged, old[:, 0] + 1j * old[:, 1], frame, xp):
        return None
    best = profiles[int(np.argmin(errors))]
    new = _grid_of(symbols, rows, best, frame, xp)
    grid[:, 0, :width], grid[:, 1, :width] = new.real, new.imag
    paths = np.flatnonzero(best.powers)
    return Echoes(
        delays=best.first + paths,
        shares=best.powers[paths] / power,
        symbol_bins=PILOT_PHASES * PILOT_SPACING * bins,
        guard_bins=tuning.guard_periods / best.bin_samples,
        power=power,
        noise=best.noise / power,
    )

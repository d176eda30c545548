"""Notices a scan whose frequencies are not along its last axis."""

import numpy as np

from widelane.errors import InputError
from widelane.radar.common.values import TINY_FLOAT64, spread_indices

_LEAST_SIDE, _LINES = 12, 16  # the second is along each of the other axes
# These are judgements, which the scenes of qa_scanners.py bear out.
_CURVED, _FLATTER = 0.1, 3.0
_TURNING, _SLOWER = 0.08, 3.0


def _lines(scan: np.ndarray, axis: int) -> np.ndarray:
    moved = np.moveaxis(scan, axis, 0)
    rows, columns = np.ix_(*(spread_indices(side, _LINES) for side in moved.shape[1:]))
    return moved[:, rows, columns].astype(complex)


def _turn(values: np.ndarray, lag: int) -> complex:
    """The mean turn over so many samples. Its size is 1 if all turn alike."""
    power = np.sum(np.abs(values[lag:]) ** 2 + np.abs(values[:-lag]) ** 2) / 2
    return complex(np.vdot(values[:-lag], values[lag:]) / (power + TINY_FLOAT64))


def _curvature(lines: np.ndarray) -> float:
    """How much the turn differs between the two ends, from 0 to 1."""
    steps = np.diff(lines, axis=0)  # without any constant; neighbours then share their noise
    end = len(steps) // 3 + 1
    return abs(_turn(steps[-end:], lag=2) - _turn(steps[:end], lag=2)) / 2


def check_frequency_is_last(scan: np.ndarray) -> None:
    """Along a sweep the phase turns evenly one way. Across an aperture a wavefront is curved."""
    if scan.ndim != 3 or min(scan.shape) < _LEAST_SIDE:
        return
    with np.errstate(all="ignore"):
        lines = [_lines(scan, axis) for axis in range(3)]
        curvatures = [_curvature(each) for each in lines]
        turns = [_turn(each, lag=1) for each in lines]
    for axis, likely in enumerate(("frequency,y,x", "x,frequency,y")):
        others = [1 - axis, 2]
        is_flatter = min(curvatures[other] for other in others) > _FLATTER * curvatures[axis]
        angles = np.abs(np.angle(turns))
        turns_faster = angles[axis] > max(_TURNING, _SLOWER * angles[others].max())
        is_even = abs(turns[axis]) > 0.5 and curvatures[axis] < min(_CURVED / 2, 2 * curvatures[2])
        if (is_flatter and curvatures[2] > _CURVED) or (turns_faster and is_even):
            raise InputError(
                f"the frequencies of this {scan.shape} scan seem to lie along its axis {axis}, not "
                f"its last: name the order, as in --axes {likely}"
            )

"""Faults of a radio that acquisition finds, and that are undone before the samples are used."""

from dataclasses import dataclass

import numpy as np

from widelane.dsp.rows import Rows
from widelane.errors import InputError, check_count, check_range
from widelane.gnss.frontend.band import Band

LONGEST_OFFSET_S = 0.011
LARGEST_TUNING_ERROR_HZ = 60e3


@dataclass(frozen=True, kw_only=True)
class Repairs:
    """What is wrong with the samples of a radio.

    Attributes:
        sample_offsets: How many samples each channel is ahead of the one that is furthest behind.
            It is empty if all are in step.
        inverted: Whether the spectrum is mirrored, as when Q has the other sign.
        tuning_error_hz: What the tuner adds to every carrier, beyond the sample clock's own error.
        one_antenna: Whether the channels all come from one antenna, and so share their noise.
    """

    sample_offsets: tuple[int, ...] = ()
    inverted: bool = False
    tuning_error_hz: float = 0.0
    one_antenna: bool = False

    @property
    def longest_offset(self) -> int:
        """The largest of the offsets, or 0."""
        return max(self.sample_offsets, default=0)


def check_repairs(repairs: Repairs, band: Band) -> Repairs:
    """Return them, or raise InputError."""
    if len(repairs.sample_offsets) not in (0, band.elements):
        raise InputError(f"sample_offsets must have {band.elements} values")
    for offset in repairs.sample_offsets:
        check_count("a sample offset", offset, 0, round(2 * LONGEST_OFFSET_S * band.rate_hz))
    largest_hz = LARGEST_TUNING_ERROR_HZ
    check_range("tuning_error_hz", repairs.tuning_error_hz, -largest_hz, largest_hz)
    return repairs


def repair_once(repairs: Repairs, rows: Rows) -> Rows:
    """Samples that stand alone, repaired. The first `longest_offset` of them are left out."""
    if repairs.sample_offsets:
        longest, count = repairs.longest_offset, len(rows[0])
        offsets = zip(rows, repairs.sample_offsets)
        rows = [row[longest - offset : max(count - offset, 0)] for row, offset in offsets]
    return [_conjugate(row) for row in rows] if repairs.inverted else rows


class Repairer:
    """Repairs a stream, by holding back the channels that are ahead."""

    def __init__(self, repairs: Repairs) -> None:
        self.repairs = repairs
        self.restart()

    def restart(self) -> None:
        """Forget what is held, as after a gap. All are silent until each has its samples again."""
        self._held: Rows = []
        self._silent_samples = self.repairs.longest_offset

    def process(self, rows: Rows) -> Rows:
        """As many samples as were given. With nothing to repair, they are the same rows."""
        if offsets := self.repairs.sample_offsets:
            count, like = len(rows[0]), rows[0]
            held = self._held or [np.zeros((n, *like.shape[1:]), like.dtype) for n in offsets]
            joined = [np.concatenate(parts) for parts in zip(held, rows)]
            rows, self._held = [row[:count] for row in joined], [row[count:] for row in joined]
            for row in rows:
                row[: self._silent_samples] = 0
            self._silent_samples = max(self._silent_samples - count, 0)
        return [_conjugate(row) for row in rows] if self.repairs.inverted else rows


def _conjugate(row: np.ndarray) -> np.ndarray:
    if row.dtype != np.int16:
        return row.conj()
    conjugate = row.copy()
    conjugate[:, 1] = -np.maximum(row[:, 1], -np.iinfo(np.int16).max)
    return conjugate

"""What goes into the correlator bank beside samples, and what it puts out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import _widelane
from widelane.errors import InputError
from widelane.gnss.signals.identity import BY_EXTENDED_PRN
from widelane.settings.gnss import TAPS

LAGS = 3  # early, prompt and late
PHASE_LOCK = 1  # a record's `locked`. It is 2 while only the frequency is followed, and else 0.
RECORD: np.dtype = _widelane.gnss.RECORD

# What a true record can hold. The space-time filter's lag may put it before the first sample.
_FIRST_SAMPLE, _LAST_SAMPLE = -TAPS.high, 2**53 - 1
_LAST_PERIOD = 2**48 - 1  # thousands of years
_REAL_FIELDS = ("fraction", "carrier_cycles", "doppler_hz", "cn0_dbhz", "data", "beam")


def record_bytes(records: np.ndarray) -> np.ndarray:
    """[record, byte]; NumPy copies these many times faster than it does structured arrays."""
    return np.ascontiguousarray(records).view(np.uint8).reshape(records.size, RECORD.itemsize)


def bytes_as_records(rows: np.ndarray) -> np.ndarray:
    """The reverse of record_bytes()."""
    return rows.view(RECORD)[:, 0]


def nothing() -> None:
    """The `meanwhile` of a caller that has no other work."""


class Terms(NamedTuple):
    """The arguments of CorrelatorBank.process() that go with its samples to a back end."""

    lock_pages: bool = False
    meanwhile: Callable[[], None] = nothing


@dataclass(frozen=True)
class Correlations:
    """A batch of code periods of all channels, in time order for each satellite.

    Attributes:
        records: One for each period, with the fields that docs/messages.md lists.
        elements: [record, element, lag]: each element's own early, prompt and late.
        end_sample: All periods that ended before this sample have now been reported.
        twins: The same of the channels that follow a second signal of a satellite, if any.
    """

    records: np.ndarray
    elements: np.ndarray
    end_sample: int
    twins: "Correlations | None" = None

    @staticmethod
    def dtype(elements: int) -> np.dtype:
        """The layout of packed(): a record's fields, then `elements`.

        Args:
            elements: The number of antenna elements.
        """
        return np.dtype([*RECORD.descr, ("elements", "<c8", (elements, LAGS))])

    def packed(self) -> np.ndarray:
        """The batch as one structured array, which is the payload of a `correlations` message."""
        count, elements, _ = self.elements.shape
        row_bytes = elements * LAGS * self.elements.itemsize
        sums = self.elements.view(np.uint8).reshape(count, row_bytes)
        return np.hstack([record_bytes(self.records), sums]).view(self.dtype(elements))[:, 0]

    @classmethod
    def unpack(cls, payload: bytes, elements: int, end_sample: int) -> "Correlations":
        """The reverse of packed(). It raises InputError for bytes that no bank could have made.

        Args:
            payload: The bytes of packed().
            elements: The number of antenna elements.
            end_sample: That of the batch.
        """
        dtype = cls.dtype(elements)
        if len(payload) % dtype.itemsize:
            raise InputError(f"{len(payload)} bytes are not whole records of {dtype.itemsize}")
        rows = np.frombuffer(payload, np.uint8).reshape(-1, dtype.itemsize)
        records = bytes_as_records(rows[:, : RECORD.itemsize].copy())
        is_plausible = (
            _FIRST_SAMPLE <= end_sample <= _LAST_SAMPLE
            and np.isin(records["prn"], list(BY_EXTENDED_PRN)).all()
            and _all_within(records["sample"], _FIRST_SAMPLE, end_sample)
            and _all_within(records["period"], 0, _LAST_PERIOD)
            and all(np.isfinite(records[name]).all() for name in _REAL_FIELDS)
        )
        if not is_plausible:
            raise InputError("its records are damaged")
        return cls(records, np.frombuffer(payload, dtype)["elements"], end_sample)


def _all_within(values: np.ndarray, low: int, high: int) -> bool:
    return bool(np.all((values >= low) & (values <= high)))

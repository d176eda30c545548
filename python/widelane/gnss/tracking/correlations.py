"""What the correlator bank puts out."""

from dataclasses import dataclass

import numpy as np

import _widelane
from widelane.errors import InputError
from widelane.gnss.frontend.spacetime import MAX_TAPS
from widelane.gnss.signals.signal import PRNS

LAGS = 3
RECORD: np.dtype = _widelane.gnss.RECORD


def record_bytes(records: np.ndarray) -> np.ndarray:
    """[record, byte]; NumPy copies these many times faster than it does structured arrays."""
    return np.ascontiguousarray(records).view(np.uint8).reshape(records.size, RECORD.itemsize)


@dataclass(frozen=True)
class Correlations:
    """The code periods that ended before `end_sample`, in time order for each satellite.

    `records` has the fields that docs/messages.md lists. `elements[record, element]` holds early,
    prompt and late.
    """

    records: np.ndarray
    elements: np.ndarray
    end_sample: int

    @staticmethod
    def dtype(elements: int) -> np.dtype:
        """The layout of packed(): a record's fields, then `elements`."""
        return np.dtype([*RECORD.descr, ("elements", "<c8", (elements, LAGS))])

    def packed(self) -> np.ndarray:
        count, elements, _ = self.elements.shape
        sums = self.elements.view(np.uint8).reshape(count, elements * LAGS * 8)
        return np.hstack([record_bytes(self.records), sums]).view(self.dtype(elements))[:, 0]

    @classmethod
    def unpack(cls, payload: bytes, elements: int, end_sample: int) -> "Correlations":
        """The reverse of packed(), for bytes that may not be ours."""
        dtype = cls.dtype(elements)
        if len(payload) % dtype.itemsize:
            raise InputError(f"{len(payload)} bytes are not whole records of {dtype.itemsize}")
        rows = np.frombuffer(payload, np.uint8).reshape(-1, dtype.itemsize)
        records = rows[:, : RECORD.itemsize].copy().view(RECORD)[:, 0]
        valid = (records["prn"] >= PRNS[0]) & (records["prn"] <= PRNS[-1])
        valid &= (records["sample"] >= -MAX_TAPS) & (records["sample"] <= end_sample)
        valid &= (records["period"] >= 0) & (records["period"] < 2**48)
        for name in ("fraction", "carrier_cycles", "doppler_hz", "cn0_dbhz", "data"):
            valid &= np.isfinite(records[name])
        if not (
            valid.all() and np.isfinite(records["beam"]).all() and -MAX_TAPS <= end_sample < 2**53
        ):
            raise InputError("its records are damaged")
        return cls(records, np.frombuffer(payload, dtype)["elements"], end_sample)

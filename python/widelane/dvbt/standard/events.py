"""What the demodulator gives out."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from widelane.dvbt.standard.tps import Parameters


@dataclass(frozen=True)
class SoftBits:
    """int8 [symbol, coded bit], de-interleaved, any high-priority bits first. Positive is 1.

    `missed_symbols` were sent since the last soft bits but not demodulated. It is negative where
    it corrects an earlier estimate, and during an outage it comes without values.
    """

    parameters: Parameters
    values: Any
    missed_symbols: int = 0


@dataclass(frozen=True)
class OtherChannel:
    """A DVB-T channel that is not being received. `level_db` is its power over that one's."""

    offset_hz: float
    bandwidth_hz: float
    level_db: float


@dataclass(frozen=True)
class SignalStatus:
    """The signal up to `sample`. Without lock the rest is None.

    `cells` are one symbol's equalised data cells, and `response` each carrier's relative power.
    """

    sample: int
    locked: bool = False
    parameters: Parameters | None = None
    bandwidth_hz: float | None = None
    cell_id: int | None = None
    inverted: bool | None = None
    offset_hz: float | None = None
    clock_ppm: float | None = None
    mer_db: float | None = None
    cells: np.ndarray | None = field(default=None, repr=False, compare=False)
    response: np.ndarray | None = field(default=None, repr=False, compare=False)
    other_channels: tuple[OtherChannel, ...] | None = None

    def _fields(self) -> dict[str, Any]:
        """Flat, and without the arrays."""
        own = {
            key: value
            for key, value in vars(self).items()
            if key not in ("parameters", "cells", "response")
        }
        if self.other_channels is not None:
            own["other_channels"] = [vars(each) for each in self.other_channels]
        return own | {
            each.name: getattr(self.parameters, each.name, None) for each in fields(Parameters)
        }


Event = SoftBits | SignalStatus

"""What acquisition is asked for, and what it finds."""

from dataclasses import dataclass

import numpy as np

from widelane.gnss.signals.identity import OfSatellite, SatelliteId, System


@dataclass(frozen=True)
class Search:
    """Satellites to seek.

    Attributes:
        satellites: Which ones.
        near_hz: Search only within a bin of this Doppler. By default all Dopplers are searched.
        steering: Search only the beam towards this vector, which has the whole gain of the array.
        is_guess: Whether that vector only picks a beam, which tracking is then to start from.
        span_hz: The lowest and the highest Doppler, in place of the usual ones.
        coherent_periods: How many code periods to sum before their power is taken.
    """

    satellites: list[SatelliteId]
    near_hz: float | None = None
    steering: np.ndarray | None = None
    is_guess: bool = False
    span_hz: tuple[float, float] | None = None
    coherent_periods: int = 1


@dataclass(frozen=True)
class Detection(OfSatellite):
    """A satellite that was found, with all that a tracking channel needs to start.

    Attributes:
        prn: The satellite's number.
        doppler_hz: The carrier's offset, the receiver's oscillator error included.
        code_phase_chips: How long after the first sample its code next starts.
        cn0_dbhz: In the best beam towards it.
        steering: How it reaches each element, with the first real and an RMS of one.
        overlay_phase: That code period's place in the secondary code, or 0 if there is none.
        system: The satellite's system.
    """

    prn: int
    doppler_hz: float
    code_phase_chips: float
    cn0_dbhz: float
    steering: np.ndarray
    overlay_phase: int = 0
    system: System = System.GPS

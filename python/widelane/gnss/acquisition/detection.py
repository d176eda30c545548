"""What acquisition is asked for, and what it finds."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from widelane.gnss.signals.identity import OfSatellite, SatelliteId, System

SAME_PEAK_CHIPS = 1.5  # nearer than this, two signals cannot be told apart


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
        seeks_twins: Whether these are tracked already, and are sought for other signals of theirs.
        is_suspect: Whether some of their peaks are distorted, so that it pays to look beneath them.
    """

    satellites: list[SatelliteId]
    near_hz: float | None = None
    steering: np.ndarray | None = None
    is_guess: bool = False
    span_hz: tuple[float, float] | None = None
    coherent_periods: int = 1
    seeks_twins: bool = False
    is_suspect: bool = False


@dataclass(frozen=True)
class Detection(OfSatellite):
    """A satellite that was found, with all that a tracking channel needs to start.

    Attributes:
        prn: The satellite's number.
        doppler_hz: The carrier's offset, the receiver's oscillator error included.
        code_phase_chips: How long after the first sample its code next starts.
        cn0_dbhz: In the best beam towards it.
        steering: How it reaches each element, with the first real and an RMS of one.
        overlay_phase: That code period's place in the secondary code, or 0 if there is none. It is
            None for E1 and B1C, whose channels find it.
        system: The satellite's system.
        signal: The signal's name.
        twins: Weaker peaks of the same code, as from a spoofer or a distant reflection.
        is_false: Whether it comes from a spoofer's direction.
        is_buried: Whether it shows only once louder signals have been subtracted.
    """

    prn: int
    doppler_hz: float
    code_phase_chips: float
    cn0_dbhz: float
    steering: np.ndarray
    overlay_phase: int | None = 0
    system: System = System.GPS
    signal: str = "l1ca"
    twins: tuple["Detection", ...] = ()
    is_false: bool = False
    is_buried: bool = False


def all_peaks(detections: Iterable[Detection]) -> list[Detection]:
    """Each detection by itself, followed by its twins."""
    return [peak for each in detections for peak in (replace(each, twins=()), *each.twins)]


def is_same_peak(one: Detection, other: Detection, code_chips: int) -> bool:
    apart_chips = math.remainder(one.code_phase_chips - other.code_phase_chips, code_chips)
    return one.satellite_id == other.satellite_id and abs(apart_chips) < SAME_PEAK_CHIPS


def by_satellite(detections: Iterable[Detection], code_chips: int) -> list[Detection]:
    """Each satellite's strongest peak, with its others as twins, in order of satellite."""
    peaks: dict[SatelliteId, list[Detection]] = {}
    for peak in sorted(all_peaks(detections), key=lambda each: -each.cn0_dbhz):
        own = peaks.setdefault(peak.satellite_id, [])
        if not any(is_same_peak(peak, each, code_chips) for each in own):
            own.append(peak)
    return [replace(first, twins=tuple(rest)) for _, (first, *rest) in sorted(peaks.items())]

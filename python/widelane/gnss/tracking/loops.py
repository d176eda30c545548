"""The settings of the tracking loops, which run in the kernel: carrier_loop.h and code_loop.h."""

from dataclasses import dataclass

import numpy as np

from widelane.gnss.signals.signal import Signal
from widelane.settings.gnss import (
    DLL_BANDWIDTH_HZ,
    FLL_BANDWIDTH_HZ,
    PLL_BANDWIDTH_HZ,
    SPACING_CHIPS,
    STEERING_TIME_S,
)

# Two samples are kept a little beyond a chip, as L5 at 20 Msps needs for its fast correlator.
_WIDEST_SPACING_CHIPS = 1.1
_WIDEST_BOC_SPACING_CHIPS = 0.5  # which keeps both on the main peak


@dataclass(frozen=True, kw_only=True)
class Loops:
    """How quickly the channels follow their signals. Wider loops follow more, and are noisier.

    Attributes:
        pll_bandwidth_hz: Of the loop that tracks the carrier's phase.
        fll_bandwidth_hz: Of the frequency loop that helps it to pull in.
        dll_bandwidth_hz: Of the loop that tracks the code's delay, aided by the carrier.
        spacing_chips: From the early correlator to the late one. By default it is two samples: on
            L1 at least a fifth of a chip, on L5 at most about one, and on E1 and B1C at most half.
        steering_time_s: The time over which each steering vector is averaged.
    """

    pll_bandwidth_hz: float = PLL_BANDWIDTH_HZ.default
    fll_bandwidth_hz: float = FLL_BANDWIDTH_HZ.default
    dll_bandwidth_hz: float = DLL_BANDWIDTH_HZ.default
    spacing_chips: float | None = SPACING_CHIPS.default
    steering_time_s: float = STEERING_TIME_S.default

    def __post_init__(self) -> None:
        PLL_BANDWIDTH_HZ.check(self.pll_bandwidth_hz)
        FLL_BANDWIDTH_HZ.check(self.fll_bandwidth_hz)
        DLL_BANDWIDTH_HZ.check(self.dll_bandwidth_hz)
        STEERING_TIME_S.check(self.steering_time_s)
        if self.spacing_chips is not None:
            SPACING_CHIPS.check(self.spacing_chips)


def spacing_chips(loops: Loops, signal: Signal, rate_hz: float) -> float:
    """The distance from the early correlator to the late one."""
    two_samples = 2 * signal.chip_rate_hz / rate_hz
    if signal.is_boc and loops.spacing_chips:
        return min(loops.spacing_chips, _WIDEST_BOC_SPACING_CHIPS)
    if signal.is_boc:  # its fast correlator needs whole samples
        return two_samples * max(round(signal.least_spacing_chips / two_samples), 1)
    default_chips = max(signal.least_spacing_chips, two_samples)
    return loops.spacing_chips or (default_chips if default_chips < _WIDEST_SPACING_CHIPS else 1.0)


def write_loops(setup: np.ndarray, loops: Loops) -> None:
    """Put the loops' settings, but for the spacing, into the kernels' Setup."""
    setup["pll_bandwidth_hz"] = loops.pll_bandwidth_hz
    setup["fll_bandwidth_hz"] = loops.fll_bandwidth_hz
    setup["dll_bandwidth_hz"] = loops.dll_bandwidth_hz
    setup["steering_time_s"] = loops.steering_time_s

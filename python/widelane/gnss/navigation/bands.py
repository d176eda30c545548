"""Makes one range of each satellite, from what one band or two have measured of it.

The ionosphere delays L5 1.79 times as much as L1, so two ranges together are free of it. What the
radio adds to all ranges of L5 is measured on the satellites that both bands hold.
"""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean, median

from widelane.array.geometry import LIGHT_MPS
from widelane.gnss.navigation.epoch import Measurement, Range
from widelane.gnss.navigation.smoothing import Smoother
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import L1_HZ, L5_DISPERSION, L5_HZ

_L5_WEIGHT = 1 / (L5_DISPERSION - 1)  # L1 has one more than this, and the two are subtracted
_WEAKEST_DBHZ = 33.0  # below this, the combination's noise is more than the ionosphere's delay
_LEAST_PAIRS = 3  # fewer cannot tell the ionosphere from the radio's own delay
_MOST_APART_M = 30.0  # than the other pairs; no ionosphere does that, but a spoofer or a slip does
_LONGEST_DELAY_S = 0.01

Ranges = dict[SatelliteId, Range]
_log = logging.getLogger("widelane")


class Combiner:
    """Smooths each band's ranges, and joins them.

    Attributes:
        l5_delay_m: What the radio adds to the ranges of L5, beyond those of L1.
        is_combining: Whether the last ranges were mostly free of the ionosphere.
    """

    def __init__(self) -> None:
        self.l5_delay_m, self.is_combining = 0.0, False
        self._smoothers = {carrier_hz: Smoother(carrier_hz) for carrier_hz in (L1_HZ, L5_HZ)}
        self._measured_s = -math.inf  # when that delay last was
        self._has_warned = False

    def combine(
        self,
        bands: Mapping[float, dict[SatelliteId, Measurement]],
        *,
        time_s: float,
        clock_ms: int,
        break_s: float,
        modelled_m: Mapping[SatelliteId, float],
    ) -> Ranges | None:
        """The ranges in order of satellite, or None if the bands contradict each other.

        Args:
            bands: Each one's measurements, by its carrier.
            time_s: Their time from the first sample.
            clock_ms: What the clock of the ranges reads.
            break_s: When either band last may have dropped samples.
            modelled_m: The broadcast model's delays on L1 at the last solution, if there was one.
        """
        l1, l5 = (self._as_ranges(bands.get(hz, {}), hz, time_s, clock_ms) for hz in (L1_HZ, L5_HZ))
        self.is_combining = False
        excess_m = {
            key: l5[key].range_m - l1[key].range_m - modelled_m[key] / _L5_WEIGHT
            for key in sorted(l1.keys() & l5.keys() & modelled_m.keys())
        }
        paired = self._measure_delay(excess_m, l5, time_s)
        if paired is None:
            return None
        l5 = {key: _less_delay(each, self.l5_delay_m) for key, each in l5.items()}
        if self._measured_s <= break_s:  # the bands cannot be compared
            return max(l1, l5, key=len)

        ranges = {}
        for key in sorted((l1.keys() | l5.keys()) - (excess_m.keys() - paired)):
            own = [band[key] for band in (l1, l5) if key in band]
            is_strong = min(each.cn0_dbhz for each in own) >= _WEAKEST_DBHZ
            if key in paired and len(paired) >= _LEAST_PAIRS and is_strong:
                ranges[key], self.is_combining = _without_ionosphere(*own), True
            else:
                ranges[key] = max(own, key=lambda each: each.cn0_dbhz)
        return ranges

    def _as_ranges(
        self, band: dict[SatelliteId, Measurement], carrier_hz: float, time_s: float, clock_ms: int
    ) -> Ranges:
        smoothed_m = self._smoothers[carrier_hz].smooth(band, time_s, clock_ms)
        scale, is_l5 = L1_HZ / carrier_hz, carrier_hz == L5_HZ
        return {
            key: Range(
                ephemeris=each.ephemeris,
                range_m=range_m - (LIGHT_MPS * each.ephemeris.l5_later_s if is_l5 else 0.0),
                doppler_hz=scale * each.reading.doppler_hz,
                doppler_sigma_hz=scale * each.reading.doppler_sigma_hz,
                cn0_dbhz=each.reading.cn0_dbhz,
                echo_m=each.reading.echo_m,
                dispersion=scale**2,
            )
            for (key, each), range_m in zip(band.items(), smoothed_m)
        }

    def _measure_delay(
        self, excess_m: dict[SatelliteId, float], l5: Ranges, time_s: float
    ) -> set[SatelliteId] | None:
        """Return the satellites that agree on it, or None if most do not."""
        if not excess_m:
            return set()
        delays_m = {key: m / (1 + l5[key].doppler_hz / L1_HZ) for key, m in excess_m.items()}
        middle_m = median(delays_m.values())
        if abs(middle_m) > LIGHT_MPS * _LONGEST_DELAY_S:
            if not self._has_warned:
                self._has_warned = True
                _log.warning(
                    "the bands are %.3g s out of step, so one is used", middle_m / LIGHT_MPS
                )
            self._measured_s = -math.inf
            return set()
        agreeing = {key for key, m in delays_m.items() if abs(m - middle_m) < _MOST_APART_M}
        if 3 * len(agreeing) < 2 * len(delays_m):
            return None
        self.l5_delay_m, self._measured_s = fmean(delays_m[key] for key in agreeing), time_s
        return agreeing


def _less_delay(l5: Range, delay_m: float) -> Range:
    """A band that is late has also seen the satellite where it was a moment ago."""
    return replace(l5, range_m=l5.range_m - delay_m * (1 + l5.doppler_hz / L1_HZ))


def _without_ionosphere(l1: Range, l5: Range) -> Range:
    weights = {1 + _L5_WEIGHT: l1, -_L5_WEIGHT: l5}
    noise = sum(weight**2 / 10 ** (each.cn0_dbhz / 10) for weight, each in weights.items())
    return replace(
        min(l1, l5, key=lambda each: each.doppler_sigma_hz),
        ephemeris=l1.ephemeris,
        range_m=l1.range_m - _L5_WEIGHT * (l5.range_m - l1.range_m),
        cn0_dbhz=-10 * math.log10(noise),
        echo_m=math.hypot(*(weight * each.echo_m for weight, each in weights.items())),
        dispersion=0.0,
    )

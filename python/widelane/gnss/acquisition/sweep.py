"""Searches of the whole sky that find their own Dopplers, whatever the oscillator's error."""

from collections.abc import Sequence
from dataclasses import replace

from widelane.gnss.acquisition.acquisition import Acquisition, Known
from widelane.gnss.acquisition.detection import Detection, Search, by_satellite
from widelane.gnss.acquisition.grid import Survey

_WIDEST_SHARE = 35e-6  # of the carrier: a plain crystal's 30 ppm, the satellites' own, and motion
_MOTION_SHARE = 1.3e-6  # 400 m/s along the line of sight
_RING_HZ = 10e3  # searched at a time
# A satellite beyond the edge of a search shows in its last kilohertz, by a side lobe.
_EDGE_HZ = 1250.0


def sweep(
    acquisition: Acquisition,
    survey: Survey,
    search: Search,
    centre_hz: float,
    tracked: Sequence[Known],
) -> list[Detection]:
    """Search about a centre, and then as far as the satellites that are known suggest."""
    reach_hz, bin_hz = acquisition.max_doppler_hz, acquisition.grid.bin_hz
    widest_hz = max(_WIDEST_SHARE * acquisition.signal.carrier_hz, reach_hz)
    # Once there are satellites nobody waits for a sweep, and it allows for motion too.
    first_hz = reach_hz + (_MOTION_SHARE * acquisition.signal.carrier_hz if tracked else 0)
    low_hz, high_hz = centre_hz - first_hz, centre_hz + first_hz
    spans, found = [(low_hz, high_hz)], []
    while spans:
        for span_hz in spans:
            found += acquisition.search_survey(survey, [replace(search, span_hz=span_hz)])
        found = acquisition.without_ghosts(
            by_satellite(found, acquisition.signal.code_chips), tracked
        )
        if not found:
            break
        dopplers_hz = [each.doppler_hz for each in (*found, *tracked)]
        middle_hz = middle_of(dopplers_hz)
        wanted_low_hz = min(middle_hz - reach_hz + 2 * bin_hz, min(dopplers_hz) - _EDGE_HZ)
        wanted_high_hz = max(middle_hz + reach_hz - 2 * bin_hz, max(dopplers_hz) + _EDGE_HZ)
        # Each new span overlaps the old by a bin, so that a peak on the edge has its neighbours.
        spans = []
        if -widest_hz < low_hz > wanted_low_hz:
            spans.append((wanted_low_hz - bin_hz, low_hz + bin_hz))
            low_hz = wanted_low_hz - bin_hz
        if widest_hz > high_hz < wanted_high_hz:
            spans.append((high_hz - bin_hz, wanted_high_hz + bin_hz))
            high_hz = wanted_high_hz + bin_hz
    return found


def find_centre(acquisition: Acquisition, survey: Survey, search: Search) -> float | None:
    """The Doppler of the first satellite in ever wider rings, or None if there is none."""
    inner_hz = 0.0
    while inner_hz < _WIDEST_SHARE * acquisition.signal.carrier_hz:
        outer_hz = inner_hz + _RING_HZ
        for span_hz in ((inner_hz, outer_hz), (-outer_hz, -inner_hz)):
            if found := acquisition.search_survey(survey, [replace(search, span_hz=span_hz)]):
                return max(found, key=lambda each: each.cn0_dbhz).doppler_hz
        inner_hz = outer_hz
    return None


def middle_of(dopplers_hz: Sequence[float]) -> float:
    return (min(dopplers_hz) + max(dopplers_hz)) / 2

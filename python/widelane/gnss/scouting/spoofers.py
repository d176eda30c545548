"""Finds the peaks of a search that come from spoofers, and makes later searches deaf to them."""

import math
from dataclasses import replace

import numpy as np

import _widelane
from widelane.array.subspace import Subspaces
from widelane.gnss.acquisition.detection import Detection, all_peaks, is_same_peak
from widelane.gnss.acquisition.grid import Survey
from widelane.gnss.acquisition.sweep import sweep
from widelane.gnss.scouting.buried import with_buried
from widelane.gnss.scouting.signatures import (
    LEAST_CODES,
    Arrival,
    apart_from,
    are_loud,
    are_spread,
    code_share,
    find_signature,
    is_one_antenna,
)
from widelane.gnss.scouting.surveyor import Surveyor

MOST_SPOOFERS: int = _widelane.gnss.MAX_NULLS
_LOUD_MS = 8  # a spoofer that is as loud as a jammer shows in these
_MOST_LOUD = 4  # wavefronts that are searched
_LEAST_CODE_SHARE = 0.25


class SpooferSearch:
    """Remembers whether the array has ever seen a sky, and so cannot be one antenna."""

    def __init__(self, surveyor: Surveyor) -> None:
        self._surveyor, self._signal = surveyor, surveyor.acquisition.signal
        self._has_seen_sky = False

    def null(self, found: list[Detection]) -> list[Detection]:
        """Give the surveyor a null for each spoofer, and return their signals.

        `found` is what it has found without any nulls.
        """
        surveyor = self._surveyor
        survey = surveyor.survey()
        if survey is None or survey.nulling.live < 2 or surveyor.lone_element is not None:
            return []
        space = Subspaces(survey.nulling.covariance)
        peaks = all_peaks(found)
        arrivals = self._arrivals(peaks, survey, space)
        self._has_seen_sky |= are_spread(arrivals)
        # The usual beams bury what is as loud as a jammer, so that is searched by itself.
        short = replace(
            survey, cells=survey.cells[:, : math.ceil(_LOUD_MS / self._signal.period_ms)]
        )
        known: list[int] = []
        for wavefront in np.eye(len(space.live))[: min(space.jammers, _MOST_LOUD)]:
            search = replace(surveyor.everything, steering=space.unwhitened(wavefront))
            loud = all_peaks(sweep(surveyor.acquisition, short, search, surveyor.centre_hz, ()))
            is_spoofer = self._make_up_wavefront(loud)
            loud = [new for new in loud if not any(self._is_same(new, old) for old in peaks)]
            if is_spoofer and not known:
                known = list(range(len(peaks), len(peaks) + len(loud)))
            peaks, arrivals = peaks + loud, arrivals + self._arrivals(loud, short, space)

        false: list[Detection] = []
        nulls: list[np.ndarray] = []
        while len(nulls) < min(MOST_SPOOFERS, len(space.live) - 1):
            signature = find_signature(arrivals, space, () if nulls else known)
            if signature is None:
                break
            if not self._has_seen_sky and is_one_antenna(signature, arrivals, self._signal):
                break
            nulls.append(signature.vector)
            steering = signature.vector * np.sqrt(len(signature.vector))
            false += [
                replace(peaks[i], steering=steering, is_false=True) for i in signature.members
            ]
            rest = apart_from(signature, arrivals)
            peaks, arrivals = [peaks[i] for i in rest], [arrivals[i] for i in rest]
        surveyor.nulls = nulls
        return false

    def unbury(self, found: list[Detection], *, is_suspect: bool = False) -> list[Detection]:
        """On one antenna, add the twins that loud or suspect signals may hide."""
        if self._signal.is_boc:  # its codes are long enough to bury little
            return found
        is_loud = are_loud([each.cn0_dbhz for each in found], self._signal)
        if len(found) < LEAST_CODES or not (
            is_loud or is_suspect or any(each.twins for each in found)
        ):
            return found
        surveyor, survey = self._surveyor, self._surveyor.survey()
        if survey is None:
            return found
        element = surveyor.lone_element
        if element is None and survey.nulling.live > 1:
            return found
        element = survey.nulling.live_elements[0] if element is None else element
        return with_buried(surveyor.acquisition, survey, element, found, is_loud=is_loud)

    def without(self, found: list[Detection], false: list[Detection]) -> list[Detection]:
        """What was found behind the nulls, less any false signals that have leaked through."""
        kept = []
        for each in found:
            peaks = [p for p in all_peaks([each]) if not any(self._is_same(p, f) for f in false)]
            if peaks:
                kept.append(replace(peaks[0], twins=tuple(peaks[1:])))
        return kept

    def _make_up_wavefront(self, loud: list[Detection]) -> bool:
        """Whether the codes in a loud wavefront are much of its power, as no jammer's are."""
        share = code_share([each.cn0_dbhz for each in loud], self._signal)
        return len({each.prn for each in loud}) >= LEAST_CODES and share > _LEAST_CODE_SHARE

    def _is_same(self, one: Detection, other: Detection) -> bool:
        return is_same_peak(one, other, self._signal.code_chips)

    def _arrivals(self, peaks: list[Detection], survey: Survey, space: Subspaces) -> list[Arrival]:
        duration_s = survey.cells.shape[1] * self._signal.period_s
        arrivals = []
        for peak in peaks:
            direction = space.direction(survey.nulling.with_jammers(peak.steering))
            snr = 10 ** (peak.cn0_dbhz / 10) * duration_s
            arrivals.append(Arrival(peak.satellite_id, direction[None], snr, peak.cn0_dbhz))
        return arrivals

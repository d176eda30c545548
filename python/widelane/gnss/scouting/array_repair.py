"""Finds what is wrong with an array's channels: they may be out of step, or share one antenna."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from widelane.gnss.acquisition.acquisition import Known
from widelane.gnss.acquisition.detection import Detection, Search
from widelane.gnss.acquisition.grid import Survey
from widelane.gnss.frontend.repairs import LONGEST_OFFSET_S
from widelane.gnss.scouting.offsets import offsets_by_jammer, offsets_by_satellites
from widelane.gnss.scouting.surveyor import Surveyor

FEW = 4  # satellites; with fewer, something may be wrong with the radio
ALIGNING_S = 0.06  # holds the largest offset either way, and two data bits between
_ALIGNING_SATELLITES = 4
_MOST_DOUBTS = 8  # looks in a row at which the data bits do not settle the offsets
_SHARED_COHERENCE = 0.3  # of two channels' noise
_ALIKE = 0.9


class ArrayRepair:
    """Changes a Surveyor's repairs and its lone element.

    Attributes:
        doubts: For how many looks in a row the offsets have been uncertain.
    """

    def __init__(self, surveyor: Surveyor) -> None:
        self._surveyor, self._acquisition = surveyor, surveyor.acquisition
        self.doubts = 0

    def repair(
        self, search: Search, tracked: Sequence[Known], found: list[Detection]
    ) -> list[Detection]:
        """Put the channels in step, and return what the array or one element alone then finds."""
        surveyor = self._surveyor
        survey = surveyor.survey()
        is_jammed = survey is not None and survey.nulling.coherence().max() > _SHARED_COHERENCE
        if (is_jammed or _are_few(found)) and self.align_by_jammer(is_needed=True):
            search, tracked = surveyor.everything, ()
            found, survey = surveyor.sweep(search, tracked), surveyor.survey()
        if survey is None or survey.nulling.live < 2:
            return found
        if surveyor.lone_element is None and (_are_few(found) or _share_noise(found, survey)):
            found = self._try_lone_elements(search, tracked, found, survey)
        return self.align_by_satellites(found)

    def align_by_jammer(self, *, is_needed: bool) -> bool:
        """Whether a jammer has shown that the offsets had to change."""
        rate_hz = self._acquisition.rate_hz
        chip_samples = rate_hz / self._acquisition.signal.chip_rate_hz
        rows = self._surveyor.repaired_rows()
        return self._align(offsets_by_jammer(rows, rate_hz, chip_samples, is_needed=is_needed))

    def align_by_satellites(self, found: list[Detection]) -> list[Detection]:
        """The detections as they were, or all that there are once the offsets have changed."""
        for _ in range(2):  # the second time takes out what the first has left
            if not self._align(self._offsets_by_satellites(found)):
                break
            self._surveyor.use_lone_element(None)
            found = self._surveyor.sweep(self._surveyor.everything, ())
        if self.doubts >= _MOST_DOUBTS:
            self.doubts = 0
        return found

    def _try_lone_elements(
        self, search: Search, tracked: Sequence[Known], found: list[Detection], survey: Survey
    ) -> list[Detection]:
        """The array's detections, unless an element alone has more. Then that element is kept."""
        surveyor = self._surveyor
        # What jammers share does not count, as far as they can be excised.
        surveyor.use_lone_element(survey.nulling.live_elements[0], is_shared=True)
        excised = surveyor.survey() or survey
        is_shared = bool(excised.nulling.coherence().max() > _SHARED_COHERENCE)
        best = None
        # Channels that share their noise differ in how much they add to it, so each is tried.
        for element in survey.nulling.live_elements:
            surveyor.use_lone_element(element, is_shared)
            alone = surveyor.sweep(search, tracked)
            if _count_single(alone) > _count_single(found):
                best, found = element, alone
            if not (is_shared and alone):
                break
        surveyor.use_lone_element(best, is_shared)
        return found

    def _offsets_by_satellites(self, found: list[Detection]) -> list[int]:
        survey = self._surveyor.survey(ALIGNING_S) if len(found) > 1 else None
        if survey is None:
            return []
        strongest = sorted(found, key=lambda each: -each.cn0_dbhz)
        grid, period_s = self._acquisition.grid, self._acquisition.signal.period_s
        # A few show whether anything is wrong, and all are used to say what.
        few = strongest[:_ALIGNING_SATELLITES]
        offsets, is_certain = offsets_by_satellites(grid, survey, few, period_s)
        if any(offsets) and len(strongest) > len(few):
            offsets, is_certain = offsets_by_satellites(grid, survey, strongest, period_s)
        self.doubts = 0 if is_certain else self.doubts + 1
        return offsets

    def _align(self, more: list[int]) -> bool:
        """Add offsets that were measured on repaired samples, and say whether there were any."""
        if not any(more):
            return False
        repairs = self._surveyor.repairs
        offsets = np.add(more, repairs.sample_offsets or 0)
        offsets -= offsets.min()
        if offsets.max() > 2 * LONGEST_OFFSET_S * self._acquisition.rate_hz:
            return False
        kept = tuple(offsets.tolist()) if offsets.any() else ()
        self._surveyor.repairs = replace(repairs, sample_offsets=kept)
        return True


def _count_single(found: list[Detection]) -> int:
    """Channels that are out of step give each code several peaks."""
    return sum(not each.twins for each in found)


def _are_few(found: list[Detection]) -> bool:
    return _count_single(found) < FEW


def _share_noise(found: list[Detection], survey: Survey) -> bool:
    """Whether most satellites come the way that the strongest noise does."""
    if survey.nulling.coherence().max() < _SHARED_COHERENCE:
        return False
    strongest = np.linalg.eigh(survey.nulling.covariance)[1][:, -1]
    shares = [abs(np.vdot(strongest, each.steering)) ** 2 / len(strongest) for each in found]
    return median(shares) > _ALIKE

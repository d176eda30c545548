"""Searches a radio's samples with all that is known of its faults and its surroundings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from widelane.dsp.rows import Rows
from widelane.gnss.acquisition.acquisition import FEW_ELEMENTS_DURATION_S, Acquisition, Known
from widelane.gnss.acquisition.detection import Detection, Search
from widelane.gnss.acquisition.grid import Survey
from widelane.gnss.acquisition.sweep import sweep
from widelane.gnss.frontend.repairs import Repairs, repair_once


class Surveyor:
    """Holds one stretch of samples at a time.

    Attributes:
        everything: The search for all satellites.
        repairs: What is wrong with the radio. Detections are of repaired samples.
        lone_element: The one that is searched in place of the array, if any.
        nulls: The signatures of spoofers, which no beam is to hear.
        centre_hz: The middle of the satellites' Dopplers.
    """

    def __init__(self, acquisition: Acquisition) -> None:
        self.acquisition, signal = acquisition, acquisition.signal
        self.everything = Search(signal.satellites)
        self.repairs = Repairs()
        self.lone_element: int | None = None
        self.nulls: Sequence[np.ndarray] = ()
        self.centre_hz = 0.0
        self._rows: Rows = []
        self._surveys: dict[tuple[Repairs, int], Survey | None] = {}

    def take(self, rows: Rows) -> None:
        """Go on to other samples, as the radio gave them."""
        self._rows, self._surveys = rows, {}

    def repaired_rows(self) -> Rows:
        return repair_once(self.repairs, self._rows)

    def use_lone_element(self, element: int | None, is_shared: bool = False) -> None:
        """`is_shared` says that the elements are one antenna."""
        self.lone_element = element
        self.repairs = replace(self.repairs, one_antenna=is_shared and element is not None)

    def survey(self, duration_s: float | None = None) -> Survey | None:
        """The samples, made ready for a search of the usual length or another."""
        acquisition, period_s = self.acquisition, self.acquisition.signal.period_s
        periods = acquisition.periods
        if duration_s is not None:
            periods = max(round(duration_s / period_s), 1)
        elif self.lone_element is not None:
            periods = max(periods, round(FEW_ELEMENTS_DURATION_S / period_s))
        key, grid = (self.repairs, periods), acquisition.grid
        if key not in self._surveys:
            rows = self.repaired_rows()
            if len(rows[0]) < grid.period_samples and self.repairs.sample_offsets:
                return None
            self._surveys[key] = grid.survey(rows, periods, one_antenna=self.repairs.one_antenna)
        survey = self._surveys[key]
        return survey and grid.with_nulls(survey, self.nulls)

    def sweep(
        self, search: Search, tracked: Sequence[Known], duration_s: float | None = None
    ) -> list[Detection]:
        """Search all Dopplers at which there may be satellites. `tracked` are those in lock."""
        survey = self.survey(duration_s) if search.satellites else None
        if survey is None:
            return []
        return sweep(self.acquisition, survey, self.aimed(search, survey), self.centre_hz, tracked)

    def aimed(self, search: Search, survey: Survey) -> Search:
        """The search, in the lone element's beam if there is one."""
        if self.lone_element is None or search.steering is not None:
            return search
        return replace(search, steering=survey.nulling.alone(self.lone_element), is_guess=True)

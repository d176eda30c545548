"""Searches for a band's other signals, with all that the first signal has shown of the radio."""

from collections.abc import Sequence
from dataclasses import replace

from widelane.dsp.rows import Rows
from widelane.gnss.acquisition.acquisition import Acquisition, Known
from widelane.gnss.acquisition.detection import Detection, Search
from widelane.gnss.scouting.surveyor import Surveyor

_TWINS_WITHIN_HZ = 500.0  # of a tracked signal; all Dopplers would cost ten times as much


class Follower:
    """One more signal, which takes the repairs, the nulls and the oscillator's error as found."""

    def __init__(self, acquisition: Acquisition, leader: Surveyor) -> None:
        self.acquisition, self._leader = acquisition, leader
        self._surveyor = Surveyor(acquisition)

    def look(
        self, rows: Rows, searches: Sequence[Search], known: Sequence[Known], *, is_afresh: bool
    ) -> list[Detection]:
        """Make this signal's part of some searches, or seek all its satellites afresh."""
        acquisition, surveyor, leader = self.acquisition, self._surveyor, self._leader
        searches = [surveyor.everything] if is_afresh else own_part(searches, acquisition)
        shortest = acquisition.grid.period_samples + leader.repairs.longest_offset
        if not searches or len(rows[0]) < shortest:
            return []
        surveyor.take(rows)
        surveyor.repairs, surveyor.nulls = leader.repairs, leader.nulls
        surveyor.lone_element = leader.lone_element
        survey = surveyor.survey()
        surveyor.take([])
        if survey is None:
            return []
        spanned = [each for search in searches for each in self._spanned(search, known)]
        found = acquisition.search_survey(survey, [surveyor.aimed(s, survey) for s in spanned])
        return acquisition.without_ghosts(found, known)

    def _spanned(self, search: Search, known: Sequence[Known]) -> list[Search]:
        if search.near_hz is not None:
            return [search]
        if not search.seeks_twins:
            return [
                replace(
                    search, span_hz=_about(self._leader.centre_hz, self.acquisition.max_doppler_hz)
                )
            ]
        return [
            Search([each.satellite_id], span_hz=_about(each.doppler_hz, _TWINS_WITHIN_HZ))
            for each in known
            if each.satellite_id in search.satellites
        ]


def own_part(searches: Sequence[Search], acquisition: Acquisition) -> list[Search]:
    """The searches, for only those satellites that send an acquisition's signal."""
    systems = acquisition.signal.systems
    parts = [
        replace(search, satellites=[each for each in search.satellites if each.system in systems])
        for search in searches
    ]
    return [search for search in parts if search.satellites]


def _about(centre_hz: float, reach_hz: float) -> tuple[float, float]:
    return centre_hz - reach_hz, centre_hz + reach_hz

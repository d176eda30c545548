"""A fix from a few milliseconds of samples, given the orbits and roughly where and when."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.dsp.rows import Streams, as_rows
from widelane.earth.position import Position
from widelane.errors import InputError
from widelane.gnss.acquisition.acquisition import Acquisition
from widelane.gnss.acquisition.detection import Detection
from widelane.gnss.acquisition.grid import Survey
from widelane.gnss.integrity.protection import Residuals, has_rival, protection_levels
from widelane.gnss.integrity.watch import LEAST_TWINS
from widelane.gnss.navigation.coarse import CoarseSolution, linearise, solve_coarse
from widelane.gnss.navigation.fix import Fix, Observation, quality_fields
from widelane.gnss.orbits.ephemeris import Ephemeris, Orbits, best_ephemerides
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.orbits.paths import Paths
from widelane.gnss.orbits.time import WEEK_S, gps_seconds, utc_of
from widelane.gnss.signals.catalogue import SIGNALS
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.signals.signal import SLICE_S
from widelane.gnss.snapshot import detected
from widelane.gnss.snapshot.collective import best_match
from widelane.gnss.snapshot.ranging import Ranges, Sighting, measure_ranges
from widelane.gnss.snapshot.scores import Scores, score_lags

LONGEST_S = 0.1  # of the samples that are used
_MASK_DEG = 3.0
_LEAST_SATELLITES = 5  # one for each unknown: the place, the time, and the clock's phase


class _Reach(NamedTuple):
    """How far a search goes from where and when it starts."""

    east_m: float
    north_m: float
    up_m: float
    time_s: float


# The near search comes first, as it has fewer chances to match noise and so finds weaker signals.
_NEAR = _Reach(east_m=20e3, north_m=20e3, up_m=600.0, time_s=4.0)
_FAR = _Reach(east_m=100e3, north_m=100e3, up_m=15e3, time_s=60.0)
_REFINING = _Reach(east_m=1e3, north_m=1e3, up_m=600.0, time_s=1.0)

# These are log-likelihoods.
_LEAST_LEAD = 6.0  # of the best match over the next; chance matches lead by up to 4
_SEEN = 3.0  # a satellite's at the predicted lag, from which it is measured
_CERTAIN = 25.0  # which noise does not reach at any lag

_CELLS_OF_LONG_CODES = 2048  # in a millisecond
_AMBIGUITY_M = 100.0
_DOPPLER_FIT_HZ = 30.0  # the largest residual with which a velocity is given


class _Estimate(NamedTuple):
    """A match of the satellites' scores: its place and time, and its Match's lags and lead."""

    position: Position
    gps_s: float
    lags: np.ndarray
    lead: float


class Snapshot:
    """Finds the position and time from a recording too short to hold any navigation data.

    It searches all satellites in view jointly, so that those too weak to be found alone count.
    Those of other signals, and of a long code, join in if they have been found.

    Args:
        acquisition: It gives the signal, the samples' settings and the range of Dopplers.
        navigation: The orbits at that time.
        start: The time of the first sample, to within a minute.
        near: The position, to within 100 km.
    """

    def __init__(
        self,
        acquisition: Acquisition,
        *,
        navigation: NavigationFile,
        start: datetime,
        near: Position,
    ) -> None:
        self._acquisition, self._signal = acquisition, acquisition.signal
        self._near, self._gps_s = near.checked(), gps_seconds(start)
        self._ionosphere = navigation.ionosphere
        self._most_samples = math.ceil(LONGEST_S * acquisition.rate_hz)
        known = best_ephemerides(navigation.ephemerides, self._gps_s)
        if not known:
            raise InputError(navigation.lacks(self._gps_s))
        paths, _ = self._linearise(known, near, self._gps_s)
        self._in_view = [
            ephemeris
            for ephemeris, elevation_deg in zip(known, np.degrees(paths.elevation))
            if elevation_deg > _MASK_DEG
        ]
        self._ephemerides = self._in_view  # those of the present snapshot
        if len(self._in_view) < _LEAST_SATELLITES:
            raise InputError(
                f"the navigation file has {len(self._in_view)} satellites in view at that "
                f"place and time, and a snapshot needs {_LEAST_SATELLITES}"
            )

    def solve(self, streams: Streams, detections: Sequence[Detection] = ()) -> Fix | None:
        """The fix at the first sample, or None if no place and time stands out.

        Args:
            streams: The samples [element, sample], of which the first 100 ms are used.
            detections: What the acquisition found in them. Five give the velocity too. False
                ones are nulled, and there is no fix if several have twins.
        """
        acquisition = self._acquisition
        rows = [row[: self._most_samples] for row in as_rows(streams, acquisition.elements)]
        survey = acquisition.grid.survey(rows)
        true = [each for each in detections if not each.is_false]
        if survey is None or sum(bool(each.twins) for each in true) >= LEAST_TWINS:
            return None
        false = {each.steering.tobytes(): each.steering for each in detections if each.is_false}
        nulls = list(false.values())
        survey = acquisition.grid.with_nulls(survey, nulls)
        scores, others = self._score(survey, true)
        if len(self._ephemerides) < _LEAST_SATELLITES:
            return None

        for reach in (_NEAR, _FAR):
            sightings = self._find_satellites(scores, reach)
            if not sightings:
                continue
            ranges = detected.ranges_of(
                [
                    others[s.ephemeris.satellite_id]
                    for s in sightings
                    if s.ephemeris.satellite_id in others
                ]
            )
            if own := [each for each in sightings if each.ephemeris.satellite_id not in others]:
                ranges = Ranges(*np.hstack([measure_ranges(acquisition, rows, own, nulls), ranges]))
            solution = solve_coarse(
                [sighting.ephemeris for sighting in sightings],
                sent_s=-ranges.code_starts_s,
                sigmas_m=ranges.sigmas_m,
                period_s=SLICE_S,
                near=self._near,
                gps_s=self._gps_s,
                priors=reach,
                least=_LEAST_SATELLITES,
                ionosphere=self._ionosphere,
                signal=self._signal,
            )
            if solution:
                observations = _observations(
                    solution, sightings, ranges.cn0_dbhz, self._signal.carrier_hz
                )
                return self._make_fix(solution, observations, ranges.sigmas_m, true)
        return None

    def _linearise(
        self, ephemerides: list[Ephemeris], where: Position, gps_s: float
    ) -> tuple[Paths, np.ndarray]:
        return linearise(Orbits(ephemerides), where, gps_s, self._ionosphere, self._signal)

    def _score(
        self, survey: Survey, detections: Sequence[Detection]
    ) -> tuple[Scores, dict[SatelliteId, Detection]]:
        """Choose and score the satellites. Return too the detections that stand for some."""
        systems = () if self._signal.is_boc else self._signal.systems
        scored = [each for each in self._in_view if each.system in systems]
        orbits = {each.satellite_id: each for each in self._in_view if each.system not in systems}
        others = {each.satellite_id: each for each in detections if each.satellite_id in orbits}
        self._ephemerides = scored + [orbits[key] for key in others]
        if not scored:
            return detected.scores_of(list(others.values()), _CELLS_OF_LONG_CODES), others
        prns, expected_hz = [each.prn for each in scored], self._expected_dopplers_hz(scored)
        own = score_lags(self._acquisition, survey, prns, expected_hz)
        more = detected.scores_of(list(others.values()), self._acquisition.grid.cells)
        return Scores(*np.hstack([own, more])), others

    def _expected_dopplers_hz(self, ephemerides: list[Ephemeris]) -> np.ndarray:
        """For a receiver at rest, whose oscillator has no error."""
        _, geometry = self._linearise(ephemerides, self._near, self._gps_s)
        range_rates_mps = geometry[:, 3]
        return range_rates_mps * (-self._signal.carrier_hz / LIGHT_MPS)

    def _find_satellites(self, scores: Scores, reach: _Reach) -> list[Sighting]:
        """Those that show where the best match puts them; none if that match is doubtful."""
        likelihoods = scores.likelihoods
        estimate = self._match(likelihoods, self._near, self._gps_s, reach)
        if estimate.lead < _LEAST_LEAD:
            return []
        if np.linalg.norm(self._near.offset_enu_m(estimate.position)) > _NEAR.east_m:
            # So far from where they were linearised, the ranges have curved away.
            estimate = self._match(likelihoods, estimate.position, estimate.gps_s, _REFINING)

        # Each satellite may lie a cell to either side of its predicted lag.
        tried = (np.rint(estimate.lags).astype(int)[:, None] + [-1, 0, 1]) % likelihoods.shape[1]
        at_tried = np.take_along_axis(likelihoods, tried, axis=1)
        lags = tried[np.arange(len(tried)), at_tried.argmax(axis=1)]
        at_lags = at_tried.max(axis=1)
        seen = np.flatnonzero(at_lags > _SEEN)
        # A satellite that is plainly at another lag speaks against the match, and cancels one seen.
        is_elsewhere = (likelihoods.max(axis=1) > _CERTAIN) & (at_lags < _SEEN)
        if len(seen) - is_elsewhere.sum() < _LEAST_SATELLITES:
            return []
        return [
            Sighting(self._ephemerides[index], float(scores.dopplers_hz[index, lag]), lag)
            for index, lag in zip(seen, lags[seen].tolist())
        ]

    def _match(
        self, likelihoods: np.ndarray, where: Position, gps_s: float, reach: _Reach
    ) -> _Estimate:
        paths, geometry = self._linearise(self._ephemerides, where, gps_s)
        cells_per_s = likelihoods.shape[1] / SLICE_S
        match = best_match(
            likelihoods,
            lags=paths.code_s * cells_per_s,
            slopes=geometry * cells_per_s / LIGHT_MPS,
            reach=reach,
        )
        offset_enu_m, offset_s = match.offsets[:3], match.offsets[3]
        position = Position.from_ecef(where.ecef_m() + offset_enu_m @ where.enu_axes())
        return _Estimate(position, gps_s + offset_s, match.lags, match.lead)

    def _motion_mps(
        self,
        solution: CoarseSolution,
        observations: list[Observation],
        detections: Sequence[Detection],
    ) -> np.ndarray:
        """East, north, up and the clock's drift; NaN unless five Dopplers agree.

        The Dopplers are the detections', as the snapshot's own are only good to a bin.
        """
        unknown = np.full(4, np.nan)
        detected_hz = {each.satellite_id: each.doppler_hz for each in detections}
        rows = [i for i, each in enumerate(observations) if each.satellite_id in detected_hz]
        if len(rows) < _LEAST_SATELLITES:
            return unknown
        dopplers_hz = np.array([detected_hz[observations[row].satellite_id] for row in rows])
        wavelength_m, geometry = LIGHT_MPS / self._signal.carrier_hz, solution.geometry[rows]
        excess_mps = -wavelength_m * dopplers_hz - geometry[:, 3]  # over the satellites' own part
        design = np.column_stack([geometry[:, :3], np.ones(len(rows))])
        motion_mps = np.linalg.lstsq(design, excess_mps, rcond=None)[0]
        worst_residual_mps = np.abs(excess_mps - design @ motion_mps).max()
        return motion_mps if worst_residual_mps < _DOPPLER_FIT_HZ * wavelength_m else unknown

    def _make_fix(
        self,
        solution: CoarseSolution,
        observations: list[Observation],
        sigmas_m: np.ndarray,
        detections: Sequence[Detection],
    ) -> Fix | None:
        """None if it is unclear which ranges were wrong."""
        design = np.column_stack([solution.geometry, np.ones(len(observations))])
        residuals = Residuals(design, solution.residual_m, sigmas_m**2, solution.used)
        if not solution.used.all() and has_rival(residuals, _AMBIGUITY_M):
            return None
        design, weights = design[solution.used], sigmas_m[solution.used] ** -2
        dilution = np.linalg.pinv(design.T @ design).diagonal()
        covariance_m2 = np.linalg.pinv(design.T * weights @ design)
        motion_mps = self._motion_mps(solution, observations, detections)
        week, tow_s = divmod(float(solution.gps_s), WEEK_S)
        return Fix(
            time_s=0.0,
            lat_deg=solution.position.lat_deg,
            lon_deg=solution.position.lon_deg,
            height_m=solution.position.height_m,
            velocity_enu_mps=motion_mps[:3].tolist(),
            gps_week=int(week),
            tow_s=tow_s,
            utc=utc_of(solution.gps_s),
            clock_bias_s=float(self._gps_s - solution.gps_s),
            clock_drift=float(motion_mps[3] / LIGHT_MPS),
            hdop=math.sqrt(dilution[:2].sum()),
            pdop=math.sqrt(dilution[:3].sum()),
            ionosphere_corrected=self._ionosphere is not None,
            observations=observations,
            epoch_ms=round(1000 * solution.gps_s),
            **quality_fields(observations, covariance_m2, protection_levels(residuals)),
        )


def _observations(
    solution: CoarseSolution, sightings: list[Sighting], cn0_dbhz: np.ndarray, carrier_hz: float
) -> list[Observation]:
    """They have no carrier phase, as no carrier has been tracked."""
    paths = solution.paths
    in_band = [each for each in SIGNALS.values() if each.carrier_hz == carrier_hz]
    senders = {system: each.name for each in in_band for system in each.systems}
    pseudoranges_m = LIGHT_MPS * paths.code_s + solution.residual_m
    return [
        Observation(
            prn=sighting.ephemeris.prn,
            pseudorange_m=float(pseudoranges_m[index]),
            doppler_hz=sighting.doppler_hz,
            carrier_cycles=math.nan,
            cn0_dbhz=float(cn0_dbhz[index]),
            lock_s=0.0,
            half_cycle_resolved=False,
            azimuth_deg=math.degrees(paths.azimuth[index]),
            elevation_deg=math.degrees(paths.elevation[index]),
            residual_m=float(solution.residual_m[index]),
            used=bool(solution.used[index]),
            system=sighting.ephemeris.system,
            signal=senders[sighting.ephemeris.system],
        )
        for index, sighting in enumerate(sightings)
    ]

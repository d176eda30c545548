"""A fix from a few milliseconds of samples, given the orbits and roughly where and when."""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import partial

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.dsp.rows import Streams, as_rows
from widelane.errors import InputError
from widelane.gnss.acquisition.acquisition import Acquisition
from widelane.gnss.acquisition.detection import Detection
from widelane.gnss.acquisition.grid import Survey
from widelane.gnss.navigation.coarse import CoarseSolution, linearise, solve_coarse
from widelane.gnss.navigation.fix import Fix, Observation
from widelane.gnss.orbits.earth import Position
from widelane.gnss.orbits.ephemeris import Ephemeris, Orbits, best_ephemerides, for_signal
from widelane.gnss.orbits.navigation_file import NavigationFile
from widelane.gnss.orbits.time import WEEK_S, gps_seconds, utc_of
from widelane.gnss.snapshot.collective import best_match

LONGEST_S = 0.1
_MASK_DEG = 3.0
_REACHES = ((20e3, 20e3, 600.0, 4.0), (100e3, 100e3, 15e3, 60.0))  # east, north, up; seconds
_NEARBY = (1e3, 1e3, 600.0, 1.0)
_MOTION_BINS = 2  # 190 m/s on L1
_MOTION_COST = 1.5  # of each bin, as a log-likelihood
_LEAST_LEAD = 6.0  # chance matches, from a wrong place or time, lead by up to 4
_SEEN, _CERTAIN = 3.0, 25.0  # log-likelihoods
_LEAST_SATELLITES = 5
_FINE_CELLS = 1 << 16
_FINE_REACH_CELLS = 1.5
_MULTIPATH_M = 8.0
_DOPPLER_FIT_HZ = 30.0


class Snapshot:
    """Searches all satellites in view jointly, so that those too weak to be found alone count.

    It takes its samples' settings from `acquisition`. `near` must be within 100 km, and `start`,
    the time of the first sample, within a minute.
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
        known = best_ephemerides(navigation.ephemerides, self._gps_s)
        if not known:
            raise InputError(navigation.lacks(self._gps_s))
        elevation = np.degrees(self._linearise(known, near, self._gps_s)[0].elevation)
        self._ephemerides = [
            for_signal(e, self._signal) for e, angle in zip(known, elevation) if angle > _MASK_DEG
        ]
        if len(self._ephemerides) < _LEAST_SATELLITES:
            raise InputError(
                f"the navigation file has {len(self._ephemerides)} satellites in view at that "
                f"place and time, and a snapshot needs {_LEAST_SATELLITES}"
            )
        self._samples = math.ceil(LONGEST_S * acquisition.rate_hz)

    def solve(self, streams: Streams, detections: Sequence[Detection] = ()) -> Fix | None:
        """From up to 100 ms of [element, sample]. Five `detections` give the velocity too."""
        acquisition, signal = self._acquisition, self._signal
        rows = [row[: self._samples] for row in as_rows(streams, acquisition.elements)]
        survey = acquisition.grid.survey(rows)
        if survey is None:
            return None
        rates_mps = self._linearise(self._ephemerides, self._near, self._gps_s)[1][:, 3]
        expected_hz = rates_mps * (-signal.carrier_hz / LIGHT_MPS)
        scores, dopplers_hz = self._scores(survey, expected_hz)
        for reach in _REACHES:
            where, gps_s, lags, lead = self._match(scores, self._near, self._gps_s, reach)
            if lead < _LEAST_LEAD:
                continue
            if np.linalg.norm(self._near.offset_enu_m(where)) > _REACHES[0][0]:  # the Earth curves
                where, gps_s, lags, _ = self._match(scores, where, gps_s, _NEARBY)
            around = (np.rint(lags).astype(int)[:, None] + [-1, 0, 1]) % scores.shape[1]
            found = np.take_along_axis(scores, around, 1)
            strength, best = found.max(axis=1), around[np.arange(len(lags)), found.argmax(axis=1)]
            astray = np.sum((scores.max(axis=1) > _CERTAIN) & (strength < _SEEN))
            seen = np.flatnonzero(strength > _SEEN)
            if astray > len(seen) - _LEAST_SATELLITES:
                continue
            ephemerides = [self._ephemerides[index] for index in seen]
            prns, tried_hz = [e.prn for e in ephemerides], dopplers_hz[seen, best[seen]]
            starts_s, cn0_dbhz, sigmas_m = self._measure(
                rows, prns, tried_hz, best[seen] / scores.shape[1]
            )
            solution = solve_coarse(
                ephemerides,
                -starts_s,
                sigmas_m,
                period_s=signal.period_s,
                near=self._near,
                gps_s=self._gps_s,
                priors=reach,
                least=_LEAST_SATELLITES,
                ionosphere=self._ionosphere,
                signal=signal,
            )
            if solution:
                return self._describe(solution, prns, tried_hz, cn0_dbhz, detections)
        return None

    def _linearise(self, ephemerides: list[Ephemeris], where: Position, gps_s: float) -> tuple:
        return linearise(Orbits(ephemerides), where, gps_s, self._ionosphere, self._signal)

    def _scores(self, survey: Survey, expected_hz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log-likelihood of each [satellite, lag], and the Doppler that gives it."""
        acquisition = self._acquisition
        reach = math.ceil(acquisition.max_doppler_hz / acquisition.grid.bin_hz) + _MOTION_BINS
        tried_hz = expected_hz[:, None] + acquisition.grid.bin_hz * np.arange(-reach, reach + 1)
        power = partial(acquisition.grid.power_map, survey)
        maps = np.array(
            [_likelihood(power(e.prn, hz)) for e, hz in zip(self._ephemerides, tried_hz)]
        )
        # The oscillator's error is common to all, and only the receiver's motion parts them.
        motion = np.arange(-_MOTION_BINS, _MOTION_BINS + 1)
        common = maps.max(axis=2).sum(axis=0)[_MOTION_BINS:-_MOTION_BINS].argmax() + _MOTION_BINS
        maps = maps[:, common + motion] - _MOTION_COST * np.abs(motion)[:, None]
        return maps.max(axis=1), np.take_along_axis(
            tried_hz, common + motion[maps.argmax(axis=1)], 1
        )

    def _match(
        self, scores: np.ndarray, where: Position, gps_s: float, reach: Sequence[float]
    ) -> tuple[Position, float, np.ndarray, float]:
        paths, geometry = self._linearise(self._ephemerides, where, gps_s)
        cells_per_s = scores.shape[1] / self._signal.period_s
        match = best_match(
            scores, paths.code_s * cells_per_s, geometry * cells_per_s / LIGHT_MPS, reach
        )
        moved = Position.from_ecef(where.ecef_m() + match.offsets[:3] @ where.enu_axes())
        return moved, gps_s + match.offsets[3], match.lags, match.lead

    def _measure(
        self, rows: list[np.ndarray], prns: list[int], dopplers_hz: np.ndarray, shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """When each code starts, its C/N0 and its range's noise, from the samples' whole band."""
        signal, coarse = self._signal, self._acquisition
        fine = coarse.grid.at_full_rate()
        survey, measured = fine.survey(rows), []
        assert survey is not None
        reach = round(_FINE_REACH_CELLS * _FINE_CELLS / coarse.grid.cells)
        for prn, doppler_hz, share in zip(prns, dopplers_hz, shares):
            power = fine.power_map(survey, prn, doppler_hz + fine.bin_hz / 2 * np.arange(-1, 2))
            lags = round(share * _FINE_CELLS) + np.arange(-reach, reach + 1)
            smooth = np.fft.irfft(np.fft.rfft(power), _FINE_CELLS) * (_FINE_CELLS / power.shape[1])
            near = smooth[:, lags % _FINE_CELLS]
            snr = max(near.max() - 1, 1e-3)
            sigmas = snr / (power.std() * math.sqrt(1 + 2 * snr))
            chip_m = LIGHT_MPS / signal.chip_rate_hz
            spacing = min(2 * signal.chip_rate_hz / coarse.rate_hz, 1)
            measured.append(
                (
                    lags[near.max(axis=0).argmax()] / _FINE_CELLS * signal.period_s
                    - 0.5 / coarse.rate_hz,
                    float(signal.cn0_dbhz(np.array(snr))),
                    math.hypot(_MULTIPATH_M, chip_m * math.sqrt(spacing) / sigmas),
                )
            )
        starts_s, cn0_dbhz, sigmas_m = np.array(measured).T
        return starts_s, cn0_dbhz, sigmas_m

    def _motion(
        self, solution: CoarseSolution, prns: list[int], detections: Sequence[Detection]
    ) -> np.ndarray:
        """East, north, up and the clock's drift, in m/s; NaN unless five Dopplers agree."""
        found = {each.prn: each.doppler_hz for each in detections}
        rows = [index for index, prn in enumerate(prns) if prn in found]
        if len(rows) >= _LEAST_SATELLITES:
            wavelength_m, geometry = LIGHT_MPS / self._signal.carrier_hz, solution.geometry[rows]
            excess_mps = -wavelength_m * np.array([found[prns[i]] for i in rows]) - geometry[:, 3]
            design = np.column_stack([geometry[:, :3], np.ones(len(rows))])
            motion = np.linalg.lstsq(design, excess_mps, rcond=None)[0]
            if np.abs(excess_mps - design @ motion).max() < _DOPPLER_FIT_HZ * wavelength_m:
                return motion
        return np.full(4, np.nan)

    def _describe(
        self,
        solution: CoarseSolution,
        prns: list[int],
        dopplers_hz: np.ndarray,
        cn0_dbhz: np.ndarray,
        detections: Sequence[Detection],
    ) -> Fix:
        design = np.column_stack([solution.geometry, np.ones(len(prns))])[solution.used]
        dilution = np.linalg.pinv(design.T @ design).diagonal()
        motion, paths = self._motion(solution, prns, detections), solution.paths
        ranges_m = LIGHT_MPS * paths.code_s + solution.residual_m
        sky = (
            np.degrees(paths.azimuth),
            np.degrees(paths.elevation),
            solution.residual_m,
            solution.used,
        )
        columns = (values.tolist() for values in (ranges_m, dopplers_hz, cn0_dbhz, *sky))
        observations = [
            Observation(prn, range_m, doppler_hz, math.nan, cn0, 0.0, False, *seen)
            for prn, range_m, doppler_hz, cn0, *seen in zip(prns, *columns)
        ]
        week, tow_s = divmod(float(solution.gps_s), WEEK_S)
        return Fix(
            time_s=0.0,
            **vars(solution.position),
            velocity_enu_mps=motion[:3].tolist(),
            satellites=int(solution.used.sum()),
            gps_week=int(week),
            tow_s=tow_s,
            utc=utc_of(solution.gps_s),
            clock_bias_s=float(self._gps_s - solution.gps_s),
            clock_drift=float(motion[3] / LIGHT_MPS),
            hdop=math.sqrt(dilution[:2].sum()),
            pdop=math.sqrt(dilution[:3].sum()),
            ionosphere_corrected=self._ionosphere is not None,
            observations=observations,
            epoch_ms=round(1000 * solution.gps_s),
        )


def _likelihood(power: np.ndarray) -> np.ndarray:
    """Of a signal against none, for a floor of mean one that is gamma-distributed."""
    excess = np.maximum(power, 1)
    return (excess - 1 - np.log(excess)) / max(np.minimum(power, 3).var(), 1e-9)

"""The satellites' part of the samples: each one's direct path, and its echoes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from widelane.array.geometry import LIGHT_MPS
from widelane.device import Device
from widelane.errors import InputError
from widelane.gnss.signals.identity import OfSatellite, System, satellite_of
from widelane.gnss.signals.signal import SLICE_S
from widelane.gnss.simulation.delays import Delays, Geometry
from widelane.gnss.simulation.motion.platform import Platform
from widelane.gnss.simulation.radio.antenna import Antenna
from widelane.gnss.simulation.scenario import Echo, Fade, Fault
from widelane.gnss.simulation.sky import Sky
from widelane.gnss.simulation.spoofers import Spoofer
from widelane.gnss.simulation.synthesis import RAY, SPARE_PERIODS, add_emitters


@dataclass(frozen=True)
class SatelliteTruth(OfSatellite):
    """A simulated satellite at the first sample, as a Detection would describe it.

    Attributes:
        prn: The satellite's number.
        azimuth_deg: Clockwise from north.
        elevation_deg: Above the horizon.
        doppler_hz: The carrier's offset, with the oscillator's error in it.
        code_phase_chips: How long after the first sample a code period starts.
        cn0_dbhz: The C/N0 at an ideal element, with the losses by elevation and by fading.
        system: The satellite's system.
        signal: The signal's name.
    """

    prn: int
    azimuth_deg: float
    elevation_deg: float
    doppler_hz: float
    code_phase_chips: float
    cn0_dbhz: float
    system: System = System.GPS
    signal: str = "l1ca"


class SatellitePaths:
    """Every path from a satellite to the array: one direct from each, and then the echoes.

    `cn0_dbhz` has a value for each satellite in view at the start. One that rises later has their
    mean. They lose `horizon_loss_db` times one less the sine of the elevation.
    With a `spoofer`, these are its copies of the direct paths.
    """

    def __init__(
        self,
        sky: Sky,
        delays: Delays,
        platform: Platform,
        *,
        rate_hz: float,
        cn0_dbhz: np.ndarray,
        horizon_loss_db: float,
        fades: Sequence[Fade] = (),
        echoes: Sequence[Echo] = (),
        faults: Sequence[Fault] = (),
        spoofer: Spoofer | None = None,
    ) -> None:
        self._sky, self._signal, self._delays, self._rate_hz = sky, sky.signal, delays, rate_hz
        self._platform, self._horizon_loss_db = platform, horizon_loss_db
        self._fades = [(fade, _satellites_of(sky, fade.prn, "a fade")) for fade in fades]
        self._faults = [(fault, _satellites_of(sky, fault.prn, "a fault")) for fault in faults]
        self._spoofer, prns = spoofer, sky.prns
        sources, copies = _echo_paths(sky, echoes)
        self._echo_azimuths_deg = [echo.azimuth_deg for echo in copies]
        self._echo_elevations_deg = [echo.elevation_deg for echo in copies]

        # These are all [path]. A source is a satellite's index in the sky.
        self._sources = np.array([*range(len(prns)), *sources])
        direct = np.zeros(len(prns))
        self._extra_delays_s = np.append(direct, [echo.delay_m / LIGHT_MPS for echo in copies])
        gains = 10 ** (np.append(direct, [echo.gain_db for echo in copies]) / 20)
        self._cn0_dbhz = np.pad(cn0_dbhz, (0, len(prns) - len(cn0_dbhz)), "mean")
        self._powers = 10 ** (self._cn0_dbhz[self._sources] / 10) / rate_hz * gains**2
        codes = np.array([self._signal.codes(prns[source]) for source in self._sources])
        self._codes = codes.swapaxes(0, 1)  # [component, path, chip]

    def power_at_start(self) -> float:
        """Of all that is in view at the first sample, over the power of the noise in a sample."""
        is_in_view = self._sources < len(self._sky.ephemerides)
        return self._powers[is_in_view].sum() * sum(
            each.amplitude**2 for each in self._signal.components
        )

    def truth(self) -> list[SatelliteTruth]:
        """The satellites that are in view at the first sample."""
        signal = self._signal
        first = self._delays.at(np.zeros(1), SLICE_S)
        to_code_start_s = (first.code_s[0] - self._delays.fraction_s) % signal.period_s
        cn0_dbhz = self._cn0_dbhz - self._losses_db(np.zeros(1), first)[0]
        return [
            SatelliteTruth(
                system=ephemeris.system,
                signal=signal.name,
                prn=ephemeris.prn,
                azimuth_deg=float(first.azimuth_deg[index]),
                elevation_deg=float(first.elevation_deg[index]),
                doppler_hz=float(-signal.carrier_hz * first.carrier_rate[0, index]),
                code_phase_chips=float(to_code_start_s[index] * signal.chip_rate_hz),
                cn0_dbhz=float(cn0_dbhz[index]),
            )
            for index, ephemeris in enumerate(self._sky.ephemerides)
        ]

    def cn0_dbhz(self, time_s: float) -> dict[int, float]:
        """The C/N0 of each satellite that is in view at a time, by extended PRN."""
        times_s = np.array([time_s], float)
        geometry = self._delays.at(times_s, SLICE_S)
        cn0_dbhz = self._cn0_dbhz - self._losses_db(times_s, geometry)[0]
        satellites = [self._signal.satellite_id(prn) for prn in self._sky.prns]
        in_view = np.flatnonzero(geometry.elevation_deg > self._sky.horizon_deg)
        return {satellites[index].extended_prn: float(cn0_dbhz[index]) for index in in_view}

    def add(
        self,
        frame: Any,
        segment_starts: np.ndarray,
        *,
        antenna: Antenna,
        device: Device,
        threads: int,
    ) -> None:
        """Add to a frame [element, sample], whose segments start at those samples."""
        signal, time_s = self._signal, segment_starts / self._rate_hz
        segment_s = frame.shape[1] / len(segment_starts) / self._rate_hz
        geometry = self._delays.at(time_s, segment_s)
        paths = np.flatnonzero(geometry.elevation_deg[self._sources] > self._sky.horizon_deg)
        if not len(paths) or (self._spoofer and not self._spoofer.is_on(time_s).any()):
            return
        sources = self._sources[paths]
        self._add_faults(geometry, time_s)

        # When each segment's leading edge, half a sample before its first, left each satellite.
        edge_s = self._delays.fraction_s + time_s - 0.5 / self._rate_hz
        sent_s = edge_s[:, None] - (geometry.code_s[:, sources] + self._extra_delays_s[paths])
        # The symbols start a period early, for the elements that a wave reaches late.
        first_period = math.floor(1000 * sent_s.min()) // signal.period_ms - 1
        last_period = math.ceil(1000 * sent_s.max()) // signal.period_ms
        first_ms = first_period * signal.period_ms
        symbols = self._sky.symbols(
            first_ms=1000 * self._delays.origin_s + first_ms,
            count=last_period - first_period + SPARE_PERIODS,
            satellites=sources.tolist(),
        )
        rays = self._rays(geometry, paths, sent_s - first_ms / 1000)

        azimuths_deg = np.append(geometry.azimuth_deg, self._echo_azimuths_deg)[paths]
        elevations_deg = np.append(geometry.elevation_deg, self._echo_elevations_deg)[paths]
        if self._spoofer:
            azimuths_deg[:] = self._spoofer.azimuth_deg
            elevations_deg[:] = self._spoofer.elevation_deg
        if self._platform.trajectory is not None:  # Each segment then has a response of its own.
            headings_deg = self._platform.heading_deg(time_s + segment_s / 2)
            azimuths_deg = azimuths_deg - headings_deg[:, None]
        response = antenna.response(azimuths_deg, elevations_deg)
        losses_db = self._losses_db(time_s + segment_s / 2, geometry)[:, sources]
        amplitudes = np.sqrt(self._powers[paths]) * 10 ** (-losses_db / 20)
        gains = response.gains * amplitudes[..., None]
        for component, codes, signs in zip(signal.components, self._codes[:, paths], symbols):
            add_emitters(
                device,
                frame,
                rays=rays,
                codes=codes,
                symbols=signs,
                delays_chips=response.delays_s * signal.pulse_rate_hz,
                gains=gains * (component.phase * component.amplitude),
                threads=threads,
            )

    def _losses_db(self, time_s: np.ndarray, geometry: Geometry) -> np.ndarray:
        """[time, satellite]: how far each is below its `cn0_dbhz`."""
        by_elevation_db = self._horizon_loss_db * (1 - np.sin(np.radians(geometry.elevation_deg)))
        losses_db = np.tile(by_elevation_db, (len(time_s), 1))
        for fade, satellites in self._fades:
            losses_db[:, satellites] += fade.losses_db(time_s)[:, None]
        if self._spoofer:
            losses_db += self._spoofer.losses_db(time_s)[:, None]
        return losses_db

    def _add_faults(self, geometry: Geometry, time_s: np.ndarray) -> None:
        for fault, satellites in self._faults:
            delays_s = fault.errors_m(time_s)[:, None] / LIGHT_MPS
            rates = fault.rate_mps / LIGHT_MPS * (time_s[:, None] >= fault.start_s)
            geometry.code_s[:, satellites] += delays_s
            geometry.carrier_s[:, satellites] += delays_s
            geometry.code_rate[:, satellites] += rates
            geometry.carrier_rate[:, satellites] += rates

    def _rays(self, geometry: Geometry, paths: np.ndarray, sent_s: np.ndarray) -> np.ndarray:
        """[segment, path]. `sent_s` counts from the start of the first symbol."""
        signal, sources = self._signal, self._sources[paths]
        carrier_s = geometry.carrier_s[:, sources] + self._extra_delays_s[paths]
        chip_rates_hz = (1 - geometry.code_rate[:, sources]) * signal.pulse_rate_hz
        dopplers_hz = -signal.carrier_hz * geometry.carrier_rate[:, sources]
        rays = np.empty(sent_s.shape, RAY)
        rays["chip"] = sent_s * signal.pulse_rate_hz
        rays["chip_step"] = chip_rates_hz / self._rate_hz
        rays["cycles"] = -signal.carrier_hz * carrier_s % 1
        rays["cycle_step"] = dopplers_hz / self._rate_hz
        return rays


def _satellites_of(sky: Sky, prn: int | None, what: str) -> list[int]:
    """The index in the sky of the PRN that `what` names, or of every satellite."""
    if prn is None:
        return list(range(len(sky.prns)))
    if satellite_of(prn).system not in sky.signal.systems:
        return []
    in_view = [ephemeris.extended_prn for ephemeris in sky.ephemerides]
    if prn not in in_view:
        raise InputError(f"{what} is of PRN {prn}, and those in view are {in_view}")
    return [in_view.index(prn)]


def _echo_paths(sky: Sky, echoes: Sequence[Echo]) -> tuple[list[int], list[Echo]]:
    """Each echoed path's satellite, as an index in the sky, and its Echo."""
    sources: list[int] = []
    copies: list[Echo] = []
    for echo in echoes:
        echoed = _satellites_of(sky, echo.prn, "an echo")
        sources += echoed
        copies += [echo] * len(echoed)
    return sources, copies

"""GPS Array Simulator: a source of what an array would receive."""

from collections.abc import Sequence
from datetime import datetime
from fractions import Fraction
from typing import Any

import numpy as np
from gnuradio.widelane.base.control import WORK_DONE
from gnuradio.widelane.base.parameters import as_start, sample_limit
from gnuradio.widelane.base.source import SampleSource
from gnuradio.widelane.gps.parameters import as_navigation
from numpy.typing import ArrayLike

from widelane import InputError
from widelane.dsp.rows import SC16_FULL_SCALE, Rows, cut, sample_dtype
from widelane.gnss import Jammer, Position, Simulator, Spoofer, Waypoints, read_scenario
from widelane.recording.captures import unix_seconds
from widelane.safeguards import declare_inputs
from widelane.settings.common import DEVICE, SAMPLE_TYPE
from widelane.settings.gnss import ELEMENTS
from widelane.settings.gnss_simulator import (
    ADC_BITS,
    CN0_DBHZ,
    DELAY_ERRORS_S,
    GAIN_ERRORS_DB,
    PHASE_ERRORS_DEG,
    SEED,
    SIMULATED_DURATION_S,
    SIMULATED_SIGNAL,
)


def _as_jammers(jammers: Sequence[Jammer | Sequence[Any]]) -> list[Jammer]:
    try:
        return [each if isinstance(each, Jammer) else Jammer(*each) for each in jammers]
    except TypeError:
        raise InputError(
            "jammers must be a list of (kind, J/S, azimuth, elevation[, start[, stop]])"
        ) from None


def _as_spoofers(spoofers: Sequence[Spoofer | Sequence[Any]]) -> list[Spoofer]:
    try:
        return [each if isinstance(each, Spoofer) else Spoofer(*each) for each in spoofers]
    except TypeError:
        raise InputError(
            "spoofers must be a list of (dB, azimuth, elevation, east, north[, start[, drag]])"
        ) from None


def _copy_samples(piece: np.ndarray, rows: Rows) -> None:
    """Copy int16 [element, sample, I and Q] to `sc16` rows, or scale it into `fc32` ones."""
    for samples, row in zip(piece, rows):
        if row.dtype == np.int16:
            row[:] = samples
        else:
            scale = np.float32(1 / SC16_FULL_SCALE)
            np.multiply(samples.ravel(), scale, out=row.view(np.float32))


class gps_array_simulator(SampleSource):
    """Simulates an array under the GPS sky and jammers, with one output for each element.

    Like a USRP, it puts an `rx_time` tag on the first sample and after each gap.

    Args:
        rate_hz: The sample rate.
        position: The array's latitude, longitude and height above the ellipsoid.
        elements: The number of output streams.
        sample_type: Their items: "fc32" or "sc16".
        duration_s: How much signal to play; 0 has no end.
        jammers: Each is a Jammer, or (kind, J/S, azimuth, elevation[, start[, stop]]).
        spoofers: Each is a Spoofer, or (dB, azimuth, elevation, east, north[, start[, drag]]).
        signal: Some of "l1ca", "e1" and "b1c", or of "l5" and "e5a", joined by commas.
        scenario_file: A TOML scenario, which can also move the array. What it sets replaces the
            arguments here, except that its jammers and spoofers are added to them.
        positions_m: [element, east north up]. By default, a ring at half a wavelength's spacing.
        start: UTC at the first sample.
        navigation_file: A RINEX navigation file, whose orbits replace the built-in constellation.
        cn0_dbhz: The C/N0 at one element, for all satellites or for each.
        gain_errors_db: The gain error of all elements, or of each.
        phase_errors_deg: The phase error of all elements, or of each.
        delay_errors_s: The delay error of all elements, or of each.
        adc_bits: The converter clips at this size.
        noise_counts: The noise's complex RMS in steps of the converter. By default it is as high as
            the jammers allow without clipping, up to 100.
        seed: Chooses the constellation and the noise.
        device: Where the kernels run: "auto", "cpu" or "cuda".

    Attributes:
        simulator: The engine, which holds the truth.
        samples: How many samples have been played, counting those in gaps.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        position: Sequence[float],
        elements: int = ELEMENTS.default,
        sample_type: str = SAMPLE_TYPE.default,
        duration_s: float = SIMULATED_DURATION_S.default,
        jammers: Sequence[Jammer | Sequence[Any]] = (),
        spoofers: Sequence[Spoofer | Sequence[float]] = (),
        signal: str = SIMULATED_SIGNAL.default,
        scenario_file: str = "",
        positions_m: ArrayLike = (),
        start: str | datetime | None = None,
        navigation_file: str = "",
        cn0_dbhz: ArrayLike = CN0_DBHZ.default,
        gain_errors_db: ArrayLike = GAIN_ERRORS_DB.default,
        phase_errors_deg: ArrayLike = PHASE_ERRORS_DEG.default,
        delay_errors_s: ArrayLike = DELAY_ERRORS_S.default,
        adc_bits: int = ADC_BITS.default,
        noise_counts: float | None = None,
        seed: int = SEED.default,
        device: str = DEVICE.default,
    ) -> None:
        if len(position) != 3:
            raise InputError("position must be latitude, longitude and height")
        self._arguments: dict[str, Any] = {
            "rate_hz": rate_hz,
            "position": Position(*position),
            "array": positions_m if np.size(positions_m) else elements,
            "jammers": _as_jammers(jammers),
            "spoofers": _as_spoofers(spoofers),
            "signal": signal,
            "start": as_start(start),
            "navigation": as_navigation(navigation_file),
            "cn0_dbhz": cn0_dbhz,
            "gain_errors_db": gain_errors_db,
            "phase_errors_deg": phase_errors_deg,
            "delay_errors_s": delay_errors_s,
            "adc_bits": adc_bits,
            "noise_counts": noise_counts,
            "seed": seed,
            "device": device,
        }
        if scenario_file:
            scenario = read_scenario(scenario_file)
            for name in ("jammers", "spoofers"):
                self._arguments[name] += scenario.pop(name, [])
            self._arguments |= scenario
        path, path_file = self._arguments.get("path"), None
        if isinstance(path, Waypoints):
            self._arguments["position"], path_file = None, path.file
        self._begin()
        if self.simulator.elements != elements:
            raise InputError(
                f"there are {self.simulator.elements} positions for {elements} elements"
            )
        self._limit = sample_limit(duration_s, rate_hz)
        super().__init__(
            "GPS Array Simulator", sample_dtype(sample_type), elements, self.simulator.rate_hz
        )
        declare_inputs(self, [scenario_file, navigation_file, path_file])

    def set_jammers(self, jammers: Sequence[Jammer | Sequence[Any]]) -> None:
        """Replace all the jammers while running. The converter's gain stays as it is.

        Args:
            jammers: Each is a Jammer, or (kind, J/S, azimuth, elevation[, start[, stop]]).
        """
        self._later("jammers", lambda: self.simulator.set_jammers(_as_jammers(jammers)))

    def _begin(self) -> None:
        self.simulator = Simulator(**self._arguments)
        self.samples = 0
        self._next_sample: int | None = None  # the one that would follow on without a gap
        self._has_ended = False

    def _play(self, rows: Rows) -> tuple[int, dict[int, Fraction]]:
        if self._has_ended:  # The flowgraph is being run again.
            self._begin()
            self._repeat_changes()
        count = min(len(rows[0]), self._limit - self.samples)
        if not count:
            return WORK_DONE, {}
        written = 0  # It falls short of `count` by the samples in gaps.
        times = {}
        for first, piece in self.simulator.timed_pieces(count):
            if first != self._next_sample:
                elapsed_s = first / Fraction(self.simulator.rate_hz)
                times[written] = unix_seconds(self.simulator.start) + elapsed_s
            length = piece.shape[1]
            _copy_samples(piece, cut(rows, written, written + length))
            self._next_sample = first + length
            written += length
        self.samples += count
        return written, times

    def _close(self) -> None:
        super()._close()
        self._has_ended = True

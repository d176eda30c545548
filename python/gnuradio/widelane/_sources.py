"""Recording Source and GPS Array Simulator."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
from gnuradio.widelane._control import WORK_DONE
from gnuradio.widelane._source import Source
from numpy.typing import ArrayLike

from widelane import InputError
from widelane._errors import check_range
from widelane.dsp._rows import SC16_FULL_SCALE, Rows, cut, sample_dtype
from widelane.gnss import Jammer, Position, Simulator, read_navigation, read_scenario
from widelane.gnss._time import parse_utc
from widelane.recording import Reader, Recording, open_recording
from widelane.recording._describe import Paths

_ENDLESS = 2**62


def _sample_limit(duration_s: float, rate_hz: float) -> int:
    return (
        round(check_range("duration_s", duration_s, 0, 1e9) * rate_hz) if duration_s else _ENDLESS
    )


class recording_source(Source):
    """Plays a recording at baseband, one port for each channel, for `duration_s` or to its end.

    The settings are those of open_recording(), or `paths` is its result. `outputs`, if given, must
    be the number of channels. `samples` counts what has been played.
    """

    def __init__(
        self,
        paths: Paths | Recording,
        *,
        outputs: int | None = None,
        sample_type: str = "fc32",
        sample_format: str | None = None,
        rate_hz: float | None = None,
        channels: int | None = None,
        if_hz: float | None = None,
        carrier_hz: float | None = None,
        conjugate: bool = False,
        skip_bytes: int = 0,
        duration_s: float = 0.0,
    ) -> None:
        if not isinstance(paths, Recording):
            paths = open_recording(
                paths,
                sample_format=sample_format or None,
                rate_hz=rate_hz,
                channels=channels,
                if_hz=if_hz,
                carrier_hz=carrier_hz,
                conjugate=conjugate,
                skip_bytes=skip_bytes,
            )
        self.recording = paths
        if outputs not in (None, paths.channels):
            raise InputError(f"the recording has {paths.channels} channels, not {outputs}")
        self._sample_type = sample_type
        self._limit = _sample_limit(duration_s, paths.rate_hz)
        self._reader: Reader | None = None
        self._first_read_s = time.perf_counter()
        self.samples = 0
        super().__init__("Recording Source", sample_dtype(sample_type), paths.channels)

    def _produce(self, rows: Rows) -> int:
        if self._reader is None:
            self._reader = Reader(self.recording, sample_type=self._sample_type)
            self._first_read_s = time.perf_counter()
            self.samples = 0
        count = 0
        if self.samples < self._limit:
            count = self._reader.read_into(cut(rows, 0, self._limit - self.samples))
        self.samples += count
        return (
            count if count or not (self._reader.ended or self.samples == self._limit) else WORK_DONE
        )

    def _close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = None


def _jammers(jammers: Sequence[Jammer | Sequence[Any]]) -> list[Jammer]:
    try:
        return [each if isinstance(each, Jammer) else Jammer(*each) for each in jammers]
    except TypeError:
        raise InputError(
            "jammers must be a list of (kind, J/S, azimuth, elevation[, start[, stop]])"
        ) from None


class gps_array_simulator(Source):
    """Plays a widelane.gnss.Simulator, one port for each element, for `duration_s` or for ever.

    `position` is latitude, longitude and height. `simulator` holds the truth. What
    `scenario_file` sets replaces the arguments, but its jammers are added.
    """

    def __init__(
        self,
        *,
        rate_hz: float,
        position: Sequence[float],
        elements: int = 4,
        sample_type: str = "fc32",
        duration_s: float = 0.0,
        jammers: Sequence[Jammer | Sequence[Any]] = (),
        signal: str = "l1ca",
        scenario_file: str = "",
        positions_m: ArrayLike = (),
        start: str | datetime | None = None,
        navigation_file: str = "",
        cn0_dbhz: ArrayLike = 45.0,
        gain_errors_db: ArrayLike = 0.0,
        phase_errors_deg: ArrayLike = 0.0,
        delay_errors_s: ArrayLike = 0.0,
        adc_bits: int = 16,
        noise_counts: float | None = None,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        if len(position) != 3:
            raise InputError("position must be latitude, longitude and height")
        self._arguments: dict[str, Any] = {
            "rate_hz": rate_hz,
            "position": Position(*position),
            "array": positions_m if np.size(positions_m) else elements,
            "jammers": _jammers(jammers),
            "signal": signal,
            "start": as_start(start),
            "navigation": read_navigation(navigation_file) if navigation_file else None,
            "cn0_dbhz": cn0_dbhz,
            "gain_errors_db": gain_errors_db,
            "phase_errors_deg": phase_errors_deg,
            "delay_errors_s": delay_errors_s,
            "adc_bits": adc_bits,
            "noise_counts": noise_counts,
            "seed": seed,
            "device": device,
        }
        scenario = read_scenario(scenario_file) if scenario_file else {}
        self._arguments["jammers"] += scenario.pop("jammers", [])
        self._arguments |= scenario
        self.simulator = Simulator(**self._arguments)
        if self.simulator.elements != elements:
            raise InputError(
                f"there are {self.simulator.elements} positions for {elements} elements"
            )
        self._limit = _sample_limit(duration_s, rate_hz)
        self._rewind = False
        self.samples = 0
        super().__init__("GPS Array Simulator", sample_dtype(sample_type), elements)

    def set_jammers(self, jammers: Sequence[Jammer | Sequence[Any]]) -> None:
        self._later("jammers", lambda: self.simulator.set_jammers(_jammers(jammers)))

    def _produce(self, rows: Rows) -> int:
        if self._rewind:
            self.simulator, self.samples, self._rewind = Simulator(**self._arguments), 0, False
            self._repeat_changes()
        done, count = 0, min(len(rows[0]), self._limit - self.samples)
        for piece in self.simulator.pieces(count):
            for row, samples in zip(cut(rows, done, done + piece.shape[1]), piece):
                if row.dtype == np.int16:
                    row[:] = samples
                else:
                    scale = np.float32(1 / SC16_FULL_SCALE)
                    np.multiply(samples.ravel(), scale, out=row.view(np.float32))
            done += piece.shape[1]
        self.samples += count
        return done if count else WORK_DONE

    def _close(self) -> None:
        self._rewind = True


def as_start(start: str | datetime | None) -> datetime | None:
    """GRC passes a time as text, and empty text for none."""
    return (parse_utc(start) if start else None) if isinstance(start, str) else start

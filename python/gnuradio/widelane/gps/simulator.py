"""GPS Array Simulator."""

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
from widelane.gnss import Jammer, Position, Simulator, read_scenario
from widelane.recording.captures import unix_seconds
from widelane.safeguards import declare_inputs


def _jammers(jammers: Sequence[Jammer | Sequence[Any]]) -> list[Jammer]:
    try:
        return [each if isinstance(each, Jammer) else Jammer(*each) for each in jammers]
    except TypeError:
        raise InputError(
            "jammers must be a list of (kind, J/S, azimuth, elevation[, start[, stop]])"
        ) from None


class gps_array_simulator(SampleSource):
    """Plays a widelane.gnss.Simulator, one port for each element, for `duration_s` or for ever.

    `position` is latitude, longitude and height. `simulator` holds the truth. What
    `scenario_file` sets replaces the arguments, but its jammers are added. Like a USRP, it puts an
    `rx_time` tag on the first sample and after each gap.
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
        scenario = read_scenario(scenario_file) if scenario_file else {}
        self._arguments["jammers"] += scenario.pop("jammers", [])
        self._arguments |= scenario
        self.simulator = Simulator(**self._arguments)
        if self.simulator.elements != elements:
            raise InputError(
                f"there are {self.simulator.elements} positions for {elements} elements"
            )
        self._limit = sample_limit(duration_s, rate_hz)
        self._rewind = False
        self._end = -1  # of the last piece
        self.samples = 0
        super().__init__(
            "GPS Array Simulator", sample_dtype(sample_type), elements, self.simulator.rate_hz
        )
        declare_inputs(self, [scenario_file, navigation_file])

    def set_jammers(self, jammers: Sequence[Jammer | Sequence[Any]]) -> None:
        self._later("jammers", lambda: self.simulator.set_jammers(_jammers(jammers)))

    def _play(self, rows: Rows) -> tuple[int, dict[int, Fraction]]:
        if self._rewind:
            self.simulator, self.samples, self._rewind = Simulator(**self._arguments), 0, False
            self._end = -1
            self._repeat_changes()
        done, count = 0, min(len(rows[0]), self._limit - self.samples)
        times = {}
        for first, piece in self.simulator.timed_pieces(count):
            if first != self._end:
                since_s = first / Fraction(self.simulator.rate_hz)
                times[done] = unix_seconds(self.simulator.start) + since_s
            self._end = first + piece.shape[1]
            for row, samples in zip(cut(rows, done, done + piece.shape[1]), piece):
                if row.dtype == np.int16:
                    row[:] = samples
                else:
                    scale = np.float32(1 / SC16_FULL_SCALE)
                    np.multiply(samples.ravel(), scale, out=row.view(np.float32))
            done += piece.shape[1]
        self.samples += count
        return (done if count else WORK_DONE), times

    def _close(self) -> None:
        super()._close()
        self._rewind = True

"""SAR Simulator, Phase History Source and Pulse Framer: vectors tagged with positions."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.control import WORK_DONE
from gnuradio.widelane.base.messages import make_tag, symbol
from gnuradio.widelane.base.source import Source
from gnuradio.widelane.base.time_tags import ELAPSED, RX_TIME, RateCheck
from gnuradio.widelane.radar.messages import reals, vector_dtype, waveform_pmt
from numpy.typing import ArrayLike

from widelane import InputError
from widelane.dsp.rows import SC16_FULL_SCALE, Rows, sample_dtype
from widelane.radar import PhaseHistory, PulseFramer, SarSimulator, Track, open_history, read_track
from widelane.radar.common.simulator import SIX_TARGET_WAVEFORM, SIX_TARGETS, straight_path
from widelane.radar.common.waveform import Waveform
from widelane.safeguards import declare_inputs


class _HistorySource(Source):
    def __init__(self, title: str, history: PhaseHistory) -> None:
        self._pulses, self._next = history, 0
        super().__init__(title, vector_dtype(history.length), 1)

    def _produce(self, rows: Rows) -> int:
        history, first = self._pulses, self._next
        count = min(len(rows[0]), history.pulses - first, self._call_items)
        if not count:
            return WORK_DONE
        rows[0][:count] = history.read(first, first + count)
        for pulse in range(first, first + count):
            tags = {"position": reals(history.positions_m[pulse])}
            if pulse == 0:
                tags["waveform"] = waveform_pmt(history.waveform)
            if pulse == 0 or history.reference_m[pulse] != history.reference_m[pulse - 1]:
                tags["reference_m"] = pmt.from_double(history.reference_m[pulse])
            if history.tuning is not None:
                tags["tuning"] = reals(history.tuning[pulse])
            for key, value in tags.items():
                self.add_item_tag(0, self.nitems_written(0) + pulse - first, symbol(key), value)
        self._next += count
        return count

    def _close(self) -> None:
        self._next = 0


class phase_history_source(_HistorySource):
    """Plays the files that open_history() reads. `paths` may be one pattern, such as `*.mat`.

    `samples`, if not 0, must be the length of a pulse.
    """

    def __init__(
        self,
        paths: str | Path | Sequence[str | Path],
        *,
        samples: int = 0,
        channel: str = "",
        conjugate: bool = False,
    ) -> None:
        if isinstance(paths, str) and not Path(paths).exists():
            paths = sorted(glob.glob(paths)) or paths  # noqa: PTH207 (the pattern may be absolute)
        history = open_history(paths, channel=channel)
        if samples not in (0, history.length):
            raise InputError(f"the pulses have {history.length} samples, not {samples}")
        super().__init__("Phase History Source", history.conjugated() if conjugate else history)


class sar_simulator(_HistorySource):
    """Plays a widelane.radar.SarSimulator; the defaults are its six-target scene.

    The path is `positions_m`, or else `pulses` equal steps. `simulator` holds the truth.
    """

    def __init__(
        self,
        *,
        targets: Sequence[Sequence[float]] = SIX_TARGETS,
        waveform: Waveform | None = None,
        samples: int = 1001,
        pulses: int = 1024,
        start_m: ArrayLike = (0, -383.625, 1000),
        step_m: ArrayLike = (0, 0.75, 0),
        positions_m: ArrayLike = (),
        beamwidth_deg: float = 0.0,
        path_error_m: float = 0.0,
        noise: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.simulator = SarSimulator(
            targets=targets,
            positions_m=positions_m
            if np.size(positions_m)
            else straight_path(start_m, step_m, pulses),
            waveform=waveform or SIX_TARGET_WAVEFORM,
            samples=samples,
            beamwidth_deg=beamwidth_deg,
            path_error_m=path_error_m,
            noise=noise,
            seed=seed,
            device="cpu",
        )
        super().__init__("SAR Simulator", self.simulator.history)


class pulse_framer(Block):
    """A widelane.radar.PulseFramer that follows `rx_time` tags. `track` is a CSV file or a Track.

    `waveform`, if given, is tagged onto the first pulse.
    """

    def __init__(
        self,
        track: str | Path | Track,
        *,
        rate_hz: float,
        interval: int,
        samples: int,
        offset: int = 0,
        time_offset_s: float = 0.0,
        waveform: Waveform | None = None,
        sample_type: str = "fc32",
    ) -> None:
        self._track = track if isinstance(track, Track) else read_track(track)
        self._arguments: dict[str, Any] = {
            "rate_hz": rate_hz,
            "interval": interval,
            "samples": samples,
            "offset": offset,
            "time_offset_s": time_offset_s,
        }
        self._waveform = waveform
        self._begin()
        super().__init__(
            "Pulse Framer",
            inputs=[sample_dtype(sample_type)],
            outputs=[vector_dtype(self.framer.samples)],
            rate_check=RateCheck(rate_hz),
        )
        if not isinstance(track, Track):
            declare_inputs(self, [track])

    def _begin(self) -> None:
        self.framer = PulseFramer(self._track, **self._arguments)
        self._times: list[tuple[int, int, float]] = []
        self._taken = self._sent = 0

    def _take_tag(self, index: int, tag: Any) -> None:
        if pmt.eq(tag.key, RX_TIME) or pmt.eq(tag.key, ELAPSED):
            try:
                whole_s, fraction_s = pmt.to_python(tag.value)
                self._times.append((index - self._taken, int(whole_s), float(fraction_s)))
            except (TypeError, ValueError, OverflowError):
                self._drop("an rx_time tag", InputError("it is not whole and fractional seconds"))

    def _consume(self, rows: Rows) -> None:
        stream, done = rows[0], 0
        if stream.dtype == np.int16:
            stream = (stream * np.float32(1 / SC16_FULL_SCALE)).view(np.complex64)[:, 0]
        for index, whole_s, fraction_s in self._times:
            self._frame(stream[done:index])
            self.framer.set_time(whole_s, fraction_s)
            done = index
        self._frame(stream[done:])
        self._times.clear()
        self._taken += len(stream)

    def _frame(self, stream: np.ndarray) -> None:
        assert self._outlet is not None
        framed = self.framer.process(stream)
        for time_s, position_m in zip(framed.times_s, framed.positions_m):
            tags = {"position": reals(position_m), "time_s": pmt.from_double(time_s)}
            if self._waveform and not self._sent:
                tags["waveform"] = waveform_pmt(self._waveform)
            for key, value in tags.items():
                self._outlet.put_tag(self._sent, make_tag(key, value))
            self._sent += 1
        self._emit(framed.samples[None])

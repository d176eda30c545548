"""SAR Simulator, Phase History Source and Pulse Framer: vectors tagged with positions."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.control import WORK_DONE
from gnuradio.widelane.base.messages import Pmt, make_tag, symbol
from gnuradio.widelane.base.source import Source
from gnuradio.widelane.base.time_tags import ELAPSED, RX_TIME, RateCheck
from gnuradio.widelane.radar.messages import provenance_pmt, reals, vector_dtype, waveform_pmt
from numpy.typing import ArrayLike

from widelane import InputError
from widelane.dsp.rows import SC16_FULL_SCALE, Rows, sample_dtype
from widelane.radar import (
    PhaseHistory,
    Provenance,
    PulseFramer,
    SarSimulator,
    Track,
    open_history,
    read_track,
)
from widelane.radar.sar.projection.waveform import Waveform
from widelane.radar.sar.simulator import (
    SIX_TARGET_START_M,
    SIX_TARGET_STEP_M,
    SIX_TARGET_WAVEFORM,
    SIX_TARGETS,
    straight_path,
)
from widelane.safeguards import declare_inputs
from widelane.settings.common import SAMPLE_TYPE
from widelane.settings.radar import NOISE, SEED
from widelane.settings.sar import (
    FIRST_PULSE_OFFSET,
    PATH_ERROR,
    SIMULATED_BEAMWIDTH,
    SIMULATED_PULSES,
    SIMULATED_SAMPLES,
    TIME_OFFSET,
)


def _tags_of(history: PhaseHistory, pulse: int) -> dict[str, Pmt]:
    """The waveform and the reference range hold until the next tag, so only changes are sent."""
    tags = {"position": reals(history.positions_m[pulse])}
    if pulse == 0:
        tags["waveform"] = waveform_pmt(history.waveform)
    if pulse == 0 or history.reference_m[pulse] != history.reference_m[pulse - 1]:
        tags["reference_m"] = pmt.from_double(history.reference_m[pulse])
    if pulse == 0 and history.provenance.as_keys():
        tags["provenance"] = provenance_pmt(history.provenance)
    rows = {
        "tuning": history.tuning,
        "receiver": history.receivers_m,
        "velocity": history.velocities_mps,
    }
    tags |= {key: reals(values[pulse]) for key, values in rows.items() if values is not None}
    if history.times_s is not None:
        tags["time_s"] = pmt.from_double(history.times_s[pulse])
    return tags


class _HistorySource(Source):
    """Plays a phase history once, as a tagged vector for each pulse."""

    def __init__(self, title: str, history: PhaseHistory) -> None:
        self._phase_history, self._next_pulse = history, 0
        super().__init__(title, vector_dtype(history.length), 1)

    def _produce(self, rows: Rows) -> int:
        history, first = self._phase_history, self._next_pulse
        count = min(len(rows[0]), history.pulses - first, self._call_items)
        if not count:
            return WORK_DONE
        rows[0][:count] = history.read(first, first + count)
        for index in range(count):
            for key, value in _tags_of(history, first + index).items():
                self._tag(index, symbol(key), value)
        self._next_pulse += count
        return count

    def _close(self) -> None:
        self._next_pulse = 0


class phase_history_source(_HistorySource):
    """Plays recorded pulses as vectors, tagged with their positions and their waveform.

    Args:
        paths: One .npz or CPHD file, or Gotcha .mat files in order of flight. One name may be a
            pattern, such as `*.mat`.
        samples: The length that a pulse must have, or 0 to take the file's.
        channel: Which of a CPHD file's channels to play; by default its reference channel.
        conjugate: For a radar with the opposite sign of phase.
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
    """Plays the echoes of point targets as tagged vectors; by default the six-target scene.

    `simulator` is the widelane.radar.SarSimulator, which holds the truth.

    Args:
        targets: Each is x, y and z in metres, and perhaps an amplitude.
        waveform: What the samples are; by default, range profiles at UHF.
        samples: The samples in a pulse.
        pulses: The pulses along a straight path.
        start_m: That path's first position.
        step_m: Its step from one pulse to the next, as x, y and z.
        positions_m: Any other path, as [pulse, 3], in place of those three.
        beamwidth_deg: A target is lit only within this beam about broadside; 0 lights them all.
        path_error_m: How far the antenna strays from the positions in the tags, at most.
        noise: The RMS of each sample's noise.
        seed: Chooses the path error and the noise.
    """

    def __init__(
        self,
        *,
        targets: Sequence[Sequence[float]] = SIX_TARGETS,
        waveform: Waveform | None = None,
        samples: int = SIMULATED_SAMPLES.default,
        pulses: int = SIMULATED_PULSES.default,
        start_m: ArrayLike = SIX_TARGET_START_M,
        step_m: ArrayLike = SIX_TARGET_STEP_M,
        positions_m: ArrayLike = (),
        beamwidth_deg: float = SIMULATED_BEAMWIDTH.default,
        path_error_m: float = PATH_ERROR.default,
        noise: float = NOISE.default,
        seed: int = SEED.default,
    ) -> None:
        if not np.size(positions_m):
            positions_m = straight_path(start_m, step_m, pulses)
        self.simulator = SarSimulator(
            targets=targets,
            positions_m=positions_m,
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
    """Cuts a radio's stream into pulses, and tags each with its time and position.

    It follows `rx_time` tags across overflows. `framer` is the widelane.radar.PulseFramer.

    Args:
        track: Where the antenna was, by time: a CSV file or a Track.
        rate_hz: The stream's sample rate.
        interval: The samples from the start of one pulse to the start of the next.
        samples: How many of those to keep as the pulse.
        offset: The samples of the stream before the first pulse.
        time_offset_s: What is added to the radio's time to give the track's.
        waveform: What the pulses are, to tag onto the first.
        sample_type: The stream's items: "fc32", or "sc16" for pairs of int16.
    """

    def __init__(
        self,
        track: str | Path | Track,
        *,
        rate_hz: float,
        interval: int,
        samples: int,
        offset: int = FIRST_PULSE_OFFSET.default,
        time_offset_s: float = TIME_OFFSET.default,
        waveform: Waveform | None = None,
        sample_type: str = SAMPLE_TYPE.default,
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
        # For each time tag among the coming samples: its index there, and its seconds.
        self._times: list[tuple[int, int, float]] = []
        self._samples_taken = self._pulses_sent = 0

    def _take_tag(self, index: int, tag: Any) -> None:
        if pmt.eq(tag.key, RX_TIME) or pmt.eq(tag.key, ELAPSED):
            try:
                whole_s, fraction_s = pmt.to_python(tag.value)
                self._times.append((index - self._samples_taken, int(whole_s), float(fraction_s)))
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
        self._samples_taken += len(stream)

    def _frame(self, stream: np.ndarray) -> None:
        assert self._outlet is not None
        framed = self.framer.process(stream)
        for pulse, time_s in enumerate(framed.times_s):
            tags = {
                "position": reals(framed.positions_m[pulse]),
                "velocity": reals(framed.velocities_mps[pulse]),
                "time_s": pmt.from_double(time_s),
            }
            if self._track.origin and not self._pulses_sent:
                tags["provenance"] = provenance_pmt(Provenance(self._track.origin))
            if self._waveform and not self._pulses_sent:
                tags["waveform"] = waveform_pmt(self._waveform)
            for key, value in tags.items():
                self._outlet.put_tag(self._pulses_sent, make_tag(key, value))
            self._pulses_sent += 1
        self._emit(framed.samples[None])

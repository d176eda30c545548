"""The engine for DVB-T2: it chooses a PLP, counts the frames that are missed, and reports."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from widelane.device import Device
from widelane.dvbt.decoding.decoder import DecoderStatus
from widelane.dvbt.receiver.engine import Output, Status
from widelane.dvbt.search.scope import Band
from widelane.dvbt.standard.events import ImpulseResponse, SignalStatus
from widelane.dvbt2.decoding.pipe import PipeDecoder
from widelane.dvbt2.follower import Event, Follower, Outage, ReadFrame
from widelane.dvbt2.parameters import listed, parameters_of
from widelane.dvbt2.standard.frame import RATES_HZ
from widelane.dvbt2.standard.signalling import Plp, Post
from widelane.dvbt2.symbols.front import Tuning

_DRAWN_CELLS = 6000
_MOST_DROPS = 1 << 16  # kept while there is no signal
_ROUNDING_FRAMES = 0.02  # by which the time that has passed may overstate a gap


class _Seen(NamedTuple):
    """The latest frame of the PLP. Its `period` is in input samples, on average."""

    origin: float
    period: float
    post: Post
    plp: Plp


class T2Engine:
    """It takes the PLP of that number, or with None the first that has a transport stream."""

    def __init__(self, follower: Follower, plp: int | None, device: Device, threads: int) -> None:
        self._follower, self._wanted, self._device = follower, plp, device
        self._pipe = PipeDecoder(device, threads)
        self._signal = SignalStatus(0)
        self._seen: _Seen | None = None
        self._missed_frames = 0.0  # since then, of which the pipe has been told
        self._drops: deque[tuple[int, float]] = deque(maxlen=_MOST_DROPS)  # where, and how many
        self._is_decoding = False

    def process(self, samples: np.ndarray, lock_pages: bool) -> Iterator[Output]:
        for event in self._follower.process(samples, lock_pages):
            yield from self._take(event)

    def flush(self) -> Iterator[Output]:
        for event in self._follower.flush():
            yield from self._take(event)
        yield self._status()

    def note_drop(self, sample: int, duration_s: float) -> None:
        self._drops.append((sample, duration_s * self._follower.front.rate_hz))

    def recent_samples(self, most: int) -> np.ndarray:
        return self._follower.front.history.recent(most)

    def release(self) -> None:
        self._follower.front.history.release()

    def _take(self, event: Event) -> Iterator[Output]:
        if isinstance(event, Tuning):
            yield Band(event.centre_hz(self._follower.front.rate_hz), event.bandwidth_hz)
            return
        self._is_decoding = False
        if isinstance(event, Outage):
            self._signal = SignalStatus(event.sample)
            if self._seen:
                self._miss((event.sample - self._seen.origin) / self._seen.period - 1)
        else:
            if plp := self._chosen(event.post):
                self._count_gap_before(event, plp)
                packets = self._pipe.take(event.equalised, event.shape, event.pre, event.post, plp)
                self._is_decoding = len(packets) > 0
                yield packets
            self._signal = self._measured(event, plp)
        yield self._status()

    def _chosen(self, post: Post) -> Plp | None:
        if self._wanted is None:
            return next((plp for plp in post.plps if listed(plp).kind == "data"), None)
        return next((plp for plp in post.plps if plp.number == self._wanted), None)

    def _miss(self, frames: float) -> None:
        """So many have been missed since the latest. It replaces any earlier estimate."""
        assert self._seen
        frames = max(frames, 0)
        if frames != self._missed_frames:
            self._pipe.miss(self._seen.plp, frames - self._missed_frames)
            self._missed_frames = frames

    def _count_gap_before(self, frame: ReadFrame, plp: Plp) -> None:
        """The time shows the least that is missing, and the frame's number any cut out."""
        origin, post, dropped = frame.tuning.origin, frame.post, 0.0
        frame_samples = frame.shape.samples * frame.tuning.step
        fef_samples = post.fef_samples * frame.tuning.step
        while self._drops and self._drops[0][0] < origin + frame.shape.guard_samples:
            dropped += self._drops.popleft()[1]
        if seen := self._seen:
            elapsed = origin - seen.origin + dropped - fef_samples
            least = max(math.ceil(elapsed / seen.period - _ROUNDING_FRAMES), 1)
            unseen = (post.frame_number - seen.post.frame_number - least) % frame.pre.frames
            self._miss(least + unseen - 1)
        period = frame_samples + fef_samples / max(post.fef_interval, 1)
        self._seen, self._missed_frames = _Seen(origin, period, post, plp), 0

    def _measured(self, frame: ReadFrame, plp: Plp | None) -> SignalStatus:
        tuning, equalised, rate_hz = frame.tuning, frame.equalised, self._follower.front.rate_hz
        own_rate_hz, profile = RATES_HZ[tuning.bandwidth_hz], equalised.profile
        response = self._device.to_host(equalised.responses[0][0])
        powers = np.square(response.real) + np.square(response.imag)
        return SignalStatus(
            sample=round(tuning.origin + frame.shape.samples * tuning.step),
            locked=True,
            parameters=parameters_of(frame.pre, plp),
            bandwidth_hz=tuning.bandwidth_hz,
            cell_id=frame.pre.cell_id,
            inverted=tuning.is_inverted,
            offset_hz=tuning.centre_hz(rate_hz),
            clock_ppm=float(1e6 * (tuning.step * own_rate_hz / rate_hz - 1)),
            mer_db=10 * math.log10(max(equalised.snr, 1e-3)),
            cells=self._pipe.some_cells(_DRAWN_CELLS),
            response=powers / (powers.mean() + np.finfo(np.float32).tiny),
            impulse_response=ImpulseResponse.of(profile.delays / own_rate_hz, profile.powers),
            plps=tuple(listed(each) for each in frame.post.plps),
        )

    def _status(self) -> Status:
        counts = DecoderStatus(
            synchronised=self._is_decoding,
            packets=self._pipe.unpacker.packets,
            uncorrectable=0,
            channel_ber=None,
            viterbi_ber=None,
            lost=self._pipe.unpacker.lost_so_far,
        )
        return Status(self._signal, counts)

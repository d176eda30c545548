"""Finds a DVB-T2 signal, and follows it from frame to frame."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from widelane.device import Device
from widelane.dvbt2.decoding.signalling import SignallingDecoder
from widelane.dvbt2.search.scanner import Scanner
from widelane.dvbt2.standard import p1
from widelane.dvbt2.standard.frame import Frame
from widelane.dvbt2.standard.signalling import Post, Pre
from widelane.dvbt2.symbols.equaliser import Equalised, Equaliser, read_windows
from widelane.dvbt2.symbols.front import Front, Tuning

# A frame is read again if its tuning was off by this much, in carriers, at the channel's edge.
_WORST_ERROR = 0.008
_OUTAGE_STATUS_S, _LONGEST_FRAME_S = 1.0, 0.25
_DC_FRAMES = 8  # over which the input's mean is taken, since the middle carrier adds to it
_MOST_SPARE_SAMPLES = 8_000_000
_LEAST_SHARE = 0.98  # of a last frame that must be there; the code may make up for the rest


@dataclass(frozen=True, eq=False)
class ReadFrame:
    """A frame with its signalling."""

    shape: Frame
    tuning: Tuning
    equalised: Equalised
    pre: Pre
    post: Post


@dataclass(frozen=True)
class Outage:
    """There is no signal up to this sample of the input."""

    sample: int


Event = Tuning | ReadFrame | Outage  # a Tuning tells that a signal has just been found


def _corrected(tuning: Tuning, shape: Frame, equalised: Equalised) -> tuple[Tuning, float]:
    """A better tuning, and how far off this one was, in carriers at the channel's edge."""
    per_symbol = 2 * math.pi * shape.symbol_samples / shape.fft_size
    carriers = equalised.turning.phase_step_rad / per_symbol
    clock_error = equalised.turning.slope_step_rad / per_symbol
    better = replace(
        tuning,
        step=tuning.step / (1 + clock_error),
        offset_cycles=tuning.offset_cycles + carriers / (shape.fft_size * tuning.step),
    )
    return better, abs(carriers) + abs(clock_error) * shape.carriers / 2


class Follower:
    """`tuning` is that of the next frame, or None while one is being searched for."""

    def __init__(
        self,
        rate_hz: float,
        device: Device,
        threads: int,
        *,
        bandwidth_hz: float | None = None,
        offset_hz: float | None = None,
    ) -> None:
        self.front = Front(rate_hz, device, threads)
        self._threads = threads
        self._scanner = Scanner(self.front, bandwidth_hz, offset_hz)
        self._signalling = SignallingDecoder()
        self._equaliser: Equaliser | None = None
        self.tuning: Tuning | None = None
        self._search_again_from = 0.0  # if the next frame is not where it is expected
        self._latest_post: Post | None = None
        self._due_by = (
            _LONGEST_FRAME_S * rate_hz
        )  # the next frame's start, unless the signal is lost
        self._outage_reported_at: int | None = None
        self._frames_in_a_row = 0

    def process(self, samples: np.ndarray, lock_pages: bool) -> Iterator[Event]:
        """Take more input. Each step sees just what it needs, however much more there is."""
        history = self.front.history
        while True:
            needed = self._needed(is_last=False)
            count = max(needed - history.end, 0)
            # With spare room, what is held need not be moved at each step.
            room_until = needed + min(2 * (needed - history.first), _MOST_SPARE_SAMPLES)
            history.append(samples[:count], room_until=room_until, lock_pages=lock_pages)
            samples = samples[count:]
            if history.end < needed:
                return
            yield from self._step()

    def flush(self) -> Iterator[Event]:
        while self.front.history.end >= self._needed(is_last=True):
            yield from self._step()
        if self._outage_reported_at is not None:
            yield Outage(self.front.history.end)

    def _needed(self, *, is_last: bool) -> int:
        if self.tuning is None:
            return self._scanner.position + p1.SAMPLES if is_last else self._scanner.end_needed
        assert self._equaliser
        count = self._equaliser.frame.samples
        return self.front.end_of(self.tuning, _LEAST_SHARE * count if is_last else count + p1.MAIN)

    def _step(self) -> Iterator[Event]:
        if self.tuning is not None:
            assert self._equaliser
            if frame := self._read(self.tuning, self._equaliser):
                self._outage_reported_at = None
                yield frame
            return
        self._search()
        if self.tuning is not None:
            yield self.tuning
            return
        position, latest = self._scanner.position, self._outage_reported_at
        is_news = latest is None or position > latest + _OUTAGE_STATUS_S * self.front.rate_hz
        if position > self._due_by and is_news:
            self._outage_reported_at = position
            yield Outage(min(position, self.front.history.end))

    def _search(self) -> None:
        self.front.history.forget(self._scanner.position - self._scanner.look_back)
        if found := self._scanner.step():
            self.tuning, pre = found
            self._latest_post, self._frames_in_a_row = None, 0
            self._search_again_from = self._past_p1(self.tuning, pre.shape)
            if self._equaliser is None or self._equaliser.frame != pre.shape:
                self._equaliser = Equaliser(pre.shape, self.front.device, self._threads)

    def _past_p1(self, tuning: Tuning, shape: Frame) -> float:
        return tuning.origin + (2 * p1.SAMPLES + shape.guard_samples) * tuning.step

    def _equalised(self, tuning: Tuning, equaliser: Equaliser) -> Equalised:
        windows = read_windows(self.front, tuning, equaliser.frame)
        return equaliser.equalise(equaliser.spectra(windows))

    def _with_better_dc(self, tuning: Tuning, shape: Frame) -> Tuning:
        self._frames_in_a_row += 1
        dc = self.front.mean(tuning.origin, tuning.origin + shape.samples * tuning.step)
        if dc is None:
            return tuning
        return replace(
            tuning, dc=tuning.dc + (dc - tuning.dc) / min(self._frames_in_a_row, _DC_FRAMES)
        )

    def _read(self, tuning: Tuning, equaliser: Equaliser) -> ReadFrame | None:
        shape = equaliser.frame
        tuning = self._with_better_dc(tuning, shape)
        equalised = self._equalised(tuning, equaliser)
        pre = self._signalling.pre(equalised, shape)
        better, error = _corrected(tuning, shape, equalised)
        if error > _WORST_ERROR and (pre or self._latest_post is None):
            second = self._equalised(better, equaliser)
            if second.snr > equalised.snr:
                tuning, equalised, pre = better, second, self._signalling.pre(second, shape)
                better, _ = _corrected(tuning, shape, equalised)
            else:
                better = tuning
        if pre is None or pre.shape != shape:
            self._scanner.restart(self._search_again_from, tuning)
            self.tuning = None
            return None
        post = self._signalling.post(equalised, shape, pre)
        self._go_on(better, shape, equalised, post, pre)
        return ReadFrame(shape, tuning, equalised, pre, post) if post else None

    def _go_on(
        self, tuning: Tuning, shape: Frame, equalised: Equalised, post: Post | None, pre: Pre
    ) -> None:
        """Expect the next frame after this one, and after any future extension frame."""
        if post is None and self._latest_post:
            post = replace(
                self._latest_post, frame_number=(self._latest_post.frame_number + 1) % pre.frames
            )
        self._latest_post = post
        samples = shape.samples + equalised.profile.best_shift(shape.guard_samples)
        if post and post.fef_interval and (post.frame_number + 1) % post.fef_interval == 0:
            samples += post.fef_samples
        # If samples are dropped, the next frame comes early.
        self._search_again_from = self._past_p1(tuning, shape)
        self.front.history.forget(int(tuning.origin))
        self._due_by = tuning.origin + (samples + p1.SAMPLES) * tuning.step
        self.tuning = replace(tuning, origin=tuning.origin + samples * tuning.step)

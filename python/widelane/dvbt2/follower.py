"""Finds a DVB-T2 signal, and follows it from frame to frame."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from widelane.device import Device
from widelane.dvbt2.decoding.signalling import SignallingDecoder
from widelane.dvbt2.search.scanner import Scanner
from widelane.dvbt2.standard import p1
from widelane.dvbt2.standard.frame import Frame
from widelane.dvbt2.standard.signalling import Post, Pre
from widelane.dvbt2.symbols.equaliser import Equalised, Equaliser, read_bins
from widelane.dvbt2.symbols.front import Front, Tuning

# A frame is read again if its tuning was off by this much, in carriers, at the channel's edge.
_WORST_ERROR = 0.008
_LEAST_SHARE = 0.98  # of a last frame that must be there; the code may make up for the rest


@dataclass(frozen=True, eq=False)
class ReadFrame:
    """A frame with its signalling. `post` is None if that part could not be decoded."""

    shape: Frame
    tuning: Tuning
    equalised: Equalised
    pre: Pre
    post: Post | None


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
        self._scanner = Scanner(self.front, bandwidth_hz, offset_hz)
        self._signalling = SignallingDecoder()
        self._equaliser: Equaliser | None = None
        self.tuning: Tuning | None = None
        self._search_again_from = 0.0  # if the next frame is not where it is expected
        self._latest_post: Post | None = None

    def frames(self, samples: Any, *, is_last: bool = False) -> Iterator[ReadFrame]:
        """Take more input, and give the frames that it completes."""
        front, scanner = self.front, self._scanner
        if len(samples):
            front.append(samples)
        while True:
            if self.tuning is None:
                if front.end < (scanner.position + p1.SAMPLES if is_last else scanner.end_needed):
                    return
                self._search()
                continue
            assert self._equaliser
            count = self._equaliser.frame.samples + p1.MAIN
            if front.end < front.end_of(
                self.tuning, _LEAST_SHARE * count - p1.MAIN if is_last else count
            ):
                return
            if frame := self._read(self.tuning, self._equaliser):
                yield frame

    def _search(self) -> None:
        self.front.forget_before(self._scanner.position - self._scanner.look_back)
        if found := self._scanner.step():
            self.tuning, pre = found
            self._latest_post = None
            self._search_again_from = self._past_p1(self.tuning, pre.shape)
            if self._equaliser is None or self._equaliser.frame != pre.shape:
                self._equaliser = Equaliser(pre.shape, self.front.device)

    def _past_p1(self, tuning: Tuning, shape: Frame) -> float:
        return tuning.origin + (2 * p1.SAMPLES + shape.guard_samples) * tuning.step

    def _equalised(self, tuning: Tuning, equaliser: Equaliser) -> Equalised:
        bins = read_bins(self.front, tuning, equaliser.frame)
        return equaliser.equalise(equaliser.carriers_of(bins))

    def _read(self, tuning: Tuning, equaliser: Equaliser) -> ReadFrame | None:
        shape, equalised = equaliser.frame, self._equalised(tuning, equaliser)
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
        return ReadFrame(shape, tuning, equalised, pre, post)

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
        self.front.forget_before(tuning.origin)
        self.tuning = replace(tuning, origin=tuning.origin + samples * tuning.step)

"""Runs the Viterbi kernels, which decode overlapping windows, on either back end.

A step is one input bit of the encoder. A window is a segment of steps with an overlap on each
side, in which the decoder finds its way and whose bits it discards. Windows do not depend on each
other, so each vector lane or GPU thread decodes one.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from widelane.device import Device
from widelane.device.choice import check_threads
from widelane.device.kernels import kernel, launch
from widelane.device.transfer import Pipeline, page_locked
from widelane.device.workspace import Workspace
from widelane.errors import InputError
from widelane.fec.bits import divide_up, round_up
from widelane.fec.code import ConvolutionalCode
from widelane.settings.fec import SEGMENT

LANES = 32  # 16-bit metrics in the widest vectors, those of AVX-512
SEGMENT_UNIT, OVERLAP_UNIT = 32, 16  # kSegmentUnit and kOverlapUnit of widelane/fec/viterbi.h
# The usual truncation depth is 2.5 (K - 1) / (1 - rate) steps, and an overlap is twice that.
_DEPTH_FACTOR = 5
_LONGEST_OVERLAP = 2048
# The automatic segment is 16 overlaps, so that they add an eighth to the work, within these limits.
_SEGMENT_OVERLAPS = 16
_SHORTEST_AUTOMATIC_SEGMENT, _LONGEST_AUTOMATIC_SEGMENT = 1024, 2048
_CERTAIN = 127  # the size of the soft value of a bit that is known

# Work is cut into pieces, whose size bounds the memory that is in use and changes no result.
_CPU_PIECE_STEPS = 1 << 20  # for each thread
_GPU_PIECE_DECISION_BYTES = 320 << 20
_GPU_PIECE_LEAST_STATES = 64  # codes with fewer states get no longer pieces
_GPU_THREADS = 64  # kThreads of fec/viterbi.cu
_GPU_ALIGNMENT_BYTES = 8  # that of the kernel's struct Soft


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A row of windows: an overlap, then segments one after another, then another overlap.

    All lengths are in steps, and step 0 is the first of the first segment.

    Attributes:
        segment: The length of each segment.
        overlap: The length of each overlap.
        steps: How many steps are to be decoded. The last segment may reach beyond them.
        first_received: The first step for which there are values; negative within the overlap.
        received: How many steps have values.
        stream_step: The place of step 0 in its stream, which gives the phase of the puncturing.
        mode: Says what lies before and after the steps that were received.
    """

    segment: int
    overlap: int
    steps: int
    first_received: int
    received: int
    stream_step: int = 0
    mode: str = "streaming"

    @property
    def windows(self) -> int:
        return divide_up(self.steps, self.segment)

    @property
    def span(self) -> int:
        """The length of all segments."""
        return self.windows * self.segment

    @property
    def width(self) -> int:
        """The length of the whole row."""
        return self.span + 2 * self.overlap


# The int8 values as [row, value], their layout, and uint8 [row, span / 8] for the decoded bits.
Job = tuple[Any, Layout, Any]


def _automatic_segment(overlap: int) -> int:
    steps = max(_SEGMENT_OVERLAPS * overlap, _SHORTEST_AUTOMATIC_SEGMENT)
    steps = min(steps, _LONGEST_AUTOMATIC_SEGMENT)
    # An odd multiple of the unit keeps the lanes' inputs out of each other's cache sets.
    return steps + SEGMENT_UNIT


class WindowDecoder:
    """Decodes rows of windows for one code, and counts the channel's errors.

    Args:
        code: The code.
        device: Where the kernels run.
        segment: The length of a stream's segments, or 0 for the fastest.
        threads: The number of CPU threads.

    Attributes:
        overlap: The length of overlap that this code needs.
        piece_steps: About the most steps that one job should have.
        compared: How many of the soft values so far were not zero.
        wrong: How many of those have a sign that contradicts the decoded bits.
    """

    def __init__(self, code: ConvolutionalCode, device: Device, segment: int, threads: int) -> None:
        self.code = code
        self.device = device
        self._threads = check_threads(threads)
        depth = math.ceil(_DEPTH_FACTOR * (code.constraint - 1) / (1 - code.rate))
        self.overlap = min(round_up(depth, OVERLAP_UNIT), _LONGEST_OVERLAP)
        if SEGMENT.check(segment) % SEGMENT_UNIT:
            raise InputError(f"segment must be a multiple of {SEGMENT_UNIT}, not {segment}")
        self.segment = int(segment) or _automatic_segment(self.overlap)
        self.piece_steps = _CPU_PIECE_STEPS * self._threads
        self.compared = self.wrong = 0
        self._workspace = Workspace(device)
        # The values of one step for which the register is known to hold nothing but zeros.
        self._zero_step = np.array(
            [_CERTAIN if polynomial < 0 else -_CERTAIN for polynomial in code.polynomials], np.int8
        )
        if device.is_gpu:
            self._prepare_gpu()

    def allocate(self, shape: tuple[int, int], like: Any) -> Any:
        """Room for decoded bytes, on the host or on the GPU, wherever the array `like` is."""
        if not isinstance(like, np.ndarray):
            return self.device.xp.empty(shape, np.uint8)
        return page_locked(shape, np.uint8) if self.device.is_gpu else np.empty(shape, np.uint8)

    def run(self, jobs: Iterable[Job], *, lock_pages: bool = False) -> None:
        """Decode the jobs. `lock_pages` page-locks values that go from the host to a GPU."""
        if self.device.is_gpu:
            self._run_on_gpu(jobs, lock_pages)
            return
        for values, layout, bits in jobs:
            compared, wrong = self.code.kernels.decode(
                soft=self.whole_rows(values, layout),
                segment=layout.segment,
                overlap=layout.overlap,
                steps=layout.steps,
                bits=bits,
                threads=self._threads,
            )
            self.compared += compared
            self.wrong += wrong

    def release(self) -> None:
        """Undo the page locks."""
        if self.device.is_gpu:
            self._pipeline.release()

    def whole_rows(self, values: Any, layout: Layout) -> Any:
        """The rows as the kernels take them, with a value for every output of every step."""
        outputs, width = self.code.outputs, layout.width
        if not self.code.is_punctured and layout.received == width:
            return values
        rows = self._workspace.empty("staged", (len(values), width * outputs), np.int8)
        start = layout.overlap + layout.first_received
        stop = start + layout.received
        if self.code.is_punctured:
            self._depuncture(values, layout, rows, start * outputs)
        else:
            rows[:, start * outputs : stop * outputs] = values
        if layout.received < width:
            self._pad(rows.reshape(len(values), width, outputs), start, stop, layout.mode)
        return rows

    def _depuncture(self, values: Any, layout: Layout, rows: Any, column: int) -> None:
        """Spread the values over `rows` from that column on, with zeros for what was not sent."""
        code, period = self.code, len(self.code.puncture)
        count = layout.received * code.outputs
        phase = (layout.stream_step + layout.first_received) * code.outputs % period
        if not self.device.is_gpu:
            code.puncturing_kernels.depuncture(
                all=rows, first=column, count=count, phase=phase, sent=values
            )
            return
        source = values, np.uint32(values.shape[1])
        pattern = self._sent_before, np.uint32(period), np.uint32(phase), np.uint32(count)
        target = rows[:, column:], np.uint32(rows.shape[1])
        launch("fec/coding.cu", "depuncture", len(values) * count, *source, *pattern, *target)

    def _pad(self, steps: Any, start: int, stop: int, mode: str) -> None:
        """Fill [row, step, output] before `start` and from `stop` on, as the mode implies."""
        if mode == "tail-biting":
            # The frame is a circle, so it lies before and after itself.
            for low, high in ((0, start), (stop, steps.shape[1])):
                repeats = start + (self.device.xp.arange(low, high) - start) % (stop - start)
                steps[:, low:high] = steps.take(repeats, axis=1)
            return
        # A run of certain zeros forces the decoder into state zero. Values of 0 tell it nothing.
        steps[:, :start] = 0 if mode == "streaming" else self._zero_step
        steps[:, stop:] = self._zero_step if mode == "terminated" else 0

    def _prepare_gpu(self) -> None:
        code, xp = self.code, self.device.xp
        polynomials = sum(abs(each) << (16 * i) for i, each in enumerate(code.polynomials))
        self._kernel = kernel(
            "fec/viterbi.cu",
            "decode",
            f"CONSTRAINT={code.constraint}",
            f"OUTPUTS={code.outputs}",
            f"POLYNOMIALS={polynomials}ull",
            f"INVERTED={code.inverted_mask}",
        )
        self._states = 1 << (code.constraint - 1)
        # The kernel keeps a bit for each state and step of a segment and of its second overlap.
        kept_steps = _GPU_PIECE_DECISION_BYTES * 8 / max(self._states, _GPU_PIECE_LEAST_STATES)
        useful_share = self.segment / (self.segment + self.overlap)
        self.piece_steps = int(kept_steps * useful_share)
        self._pipeline = Pipeline()
        self._zero_step = xp.asarray(self._zero_step)
        self._sent_before = xp.asarray(code.sent_before, np.int32)
        self._tally = xp.zeros(2, np.uint64)

    def _run_on_gpu(self, jobs: Iterable[Job], lock_pages: bool) -> None:
        xp = self.device.xp
        in_use = []  # device arrays must outlive the other streams' use of them
        for values, layout, bits in jobs:
            in_use.append(values)
            values_made = xp.cuda.get_current_stream().record()
            with self._pipeline.turn() as copier:
                copier.stream.wait_event(values_made)
                if not isinstance(values, np.ndarray):
                    is_aligned = values.data.ptr % _GPU_ALIGNMENT_BYTES == 0
                    self._launch(values if is_aligned else values.copy(), layout, bits)
                    continue
                uploaded, result = xp.empty(values.shape, np.int8), xp.empty(bits.shape, np.uint8)
                # An array that owns its memory is a copy made here, and is too soon freed to lock.
                lock = lock_pages and not values.flags.owndata
                copier.upload(values, uploaded.data.ptr, lock=lock)
                self._launch(uploaded, layout, result)
                copier.download(bits, result.data.ptr)
        self._pipeline.wait()
        self.compared, self.wrong = self._tally.tolist()

    def _launch(self, values: Any, layout: Layout, bits: Any) -> None:
        all_windows = len(values) * layout.windows
        threads = round_up(all_windows, _GPU_THREADS)
        soft = self.whole_rows(values, layout)
        decision_bytes = threads * (layout.segment + layout.overlap) * self._states // 8
        decisions = self.device.xp.empty(decision_bytes, np.uint8)
        sizes = np.array([all_windows, layout.windows, layout.segment, layout.overlap], np.int32)
        arguments = (*sizes, np.int64(layout.steps), soft, decisions, bits, self._tally)
        self._kernel((threads // _GPU_THREADS,), (_GPU_THREADS,), arguments)

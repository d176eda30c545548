"""Runs the Viterbi kernels, which decode overlapping windows, on either back end."""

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
from widelane.errors import InputError, check_count
from widelane.fec.code import ConvolutionalCode

LANES = 32  # of the widest vectors
SEGMENT_UNIT, OVERLAP_UNIT = 32, 16
_MAX_SEGMENT, _MAX_OVERLAP = 8192, 2048
_GPU_THREADS = 64
_CPU_PIECE_STEPS = 1 << 20
_GPU_PIECE_BYTES = 160 << 20  # of decisions


def round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


@dataclass(frozen=True)
class Layout:
    """A row: `overlap` steps, then segments that hold `steps`, then `overlap` more steps.

    Values were received for `received` steps from `first`, counted from the first segment, and
    step 0 is `origin` steps into the puncturing. The mode says what lies around them.
    """

    segment: int
    overlap: int
    steps: int
    first: int
    received: int
    origin: int = 0
    mode: str = "streaming"

    @property
    def span(self) -> int:
        return round_up(self.steps, self.segment)


Job = tuple[Any, Layout, Any]  # int8 [row, value], and uint8 [row, span / 8] for the result


class WindowDecoder:
    """`compared` and `wrong` count the soft values that were not zero, and those of wrong sign."""

    def __init__(self, code: ConvolutionalCode, device: Device, segment: int, threads: int) -> None:
        self.code, self.device, self._threads = code, device, check_threads(threads)
        # Twice the usual truncation depth, 2.5 (K - 1) / (1 - rate).
        depth = math.ceil(5 * (code.constraint - 1) / (1 - code.rate))
        self.overlap = min(round_up(depth, OVERLAP_UNIT), _MAX_OVERLAP)
        if check_count("segment", segment, 0, _MAX_SEGMENT) % SEGMENT_UNIT:
            raise InputError(f"segment must be a multiple of {SEGMENT_UNIT}, not {segment}")
        # An odd multiple keeps the lanes' inputs out of each other's cache sets.
        self.segment = int(segment) or min(max(16 * self.overlap, 1024), 2048) + SEGMENT_UNIT
        self.compared = self.wrong = 0
        self._workspace = Workspace(device)
        self.piece_steps = _CPU_PIECE_STEPS * self._threads
        self._zeros = np.array([127 if p < 0 else -127 for p in code.polynomials], np.int8)
        if device.is_gpu:
            self._prepare_gpu()

    def allocate(self, shape: tuple[int, int], like: Any) -> Any:
        """Room for results, where `like` lives."""
        if not isinstance(like, np.ndarray):
            return self.device.xp.empty(shape, np.uint8)
        return page_locked(shape, np.uint8) if self.device.is_gpu else np.empty(shape, np.uint8)

    def run(self, jobs: Iterable[Job], *, lock_pages: bool = False) -> None:
        """Each job should have about `piece_steps` steps at most."""
        if self.device.is_gpu:
            self._run_on_gpu(jobs, lock_pages)
            return
        for values, layout, bits in jobs:
            sizes = layout.segment, layout.overlap, layout.steps
            counts = self.code._native.decode(
                self._stage(values, layout), *sizes, bits, self._threads
            )
            self.compared += counts[0]
            self.wrong += counts[1]

    def release(self) -> None:
        if self.device.is_gpu:
            self._pipeline.release()

    def _stage(self, values: Any, layout: Layout) -> Any:
        """The rows with a value for every output of every step."""
        code, xp, n = self.code, self.device.xp, self.code.outputs
        width = layout.span + 2 * layout.overlap
        start = layout.overlap + layout.first
        stop = start + layout.received
        if code.puncture == (1,) and layout.received == width:
            return values
        staged = self._workspace.empty("staged", (len(values), width * n), np.int8)
        phase = (layout.origin + layout.first) * n % len(code.puncture)
        if code.puncture == (1,):
            staged[:, start * n : stop * n] = values
        elif self.device.is_gpu:
            count = layout.received * n
            pattern = self._kept_before, *np.array([len(code.puncture), phase, count], np.uint32)
            source = values, np.uint32(values.shape[1])
            target = staged[:, start * n :], np.uint32(width * n)
            launch("fec/coding.cu", "depuncture", len(values) * count, *source, *pattern, *target)
        else:
            code._puncturing.depuncture(staged, start * n, layout.received * n, phase, values)
        if layout.received < width:
            steps = staged.reshape(len(values), width, n)
            if layout.mode == "tail-biting":
                for low, high in ((0, start), (stop, width)):
                    repeats = start + (xp.arange(low, high) - start) % layout.received
                    steps[:, low:high] = steps.take(repeats, axis=1)
            else:
                # A known state is what a certain run of zeros leads to.
                steps[:, :start] = 0 if layout.mode == "streaming" else self._zeros
                steps[:, stop:] = self._zeros if layout.mode == "terminated" else 0
        return staged

    def _prepare_gpu(self) -> None:
        code, xp = self.code, self.device.xp
        polynomials = sum(abs(p) << 16 * i for i, p in enumerate(code.polynomials))
        self._kernel = kernel(
            "fec/viterbi.cu",
            "decode",
            f"CONSTRAINT={code.constraint}",
            f"OUTPUTS={code.outputs}",
            f"POLYNOMIALS={polynomials}ull",
            f"INVERTED={code._inverted}",
        )
        self._states = 1 << (code.constraint - 1)
        useful = self.segment / (self.segment + self.overlap)
        self.piece_steps = int(_GPU_PIECE_BYTES * 8 / max(self._states, 64) * useful)
        self._pipeline = Pipeline()
        self._zeros = xp.asarray(self._zeros)
        self._kept_before = xp.asarray(code._kept_before, np.int32)
        self._tally = xp.zeros(2, np.uint64)

    def _run_on_gpu(self, jobs: Iterable[Job], lock_pages: bool) -> None:
        xp = self.device.xp
        waiting = []  # device arrays must outlive the other streams' use of them
        for values, layout, bits in jobs:
            waiting.append(values)
            made = xp.cuda.get_current_stream().record()
            with self._pipeline.turn() as copier:
                copier.stream.wait_event(made)
                if not isinstance(values, np.ndarray):
                    self._launch(values.copy() if values.data.ptr % 8 else values, layout, bits)
                    continue
                uploaded, result = xp.empty(values.shape, np.int8), xp.empty(bits.shape, np.uint8)
                # An array that owns its memory is a copy made here, and soon freed.
                copier.upload(
                    values, uploaded.data.ptr, lock=lock_pages and not values.flags.owndata
                )
                self._launch(uploaded, layout, result)
                copier.download(bits, result.data.ptr)
        self._pipeline.wait()
        self.compared, self.wrong = self._tally.tolist()

    def _launch(self, values: Any, layout: Layout, bits: Any) -> None:
        windows = layout.span // layout.segment
        threads = round_up(len(values) * windows, _GPU_THREADS)
        size = threads * (layout.segment + layout.overlap) * self._states // 8
        sizes = np.array([len(values) * windows, windows, layout.segment, layout.overlap], np.int32)
        arrays = (
            self._stage(values, layout),
            self.device.xp.empty(size, np.uint8),
            bits,
            self._tally,
        )
        self._kernel(
            (threads // _GPU_THREADS,), (_GPU_THREADS,), (*sizes, np.int64(layout.steps), *arrays)
        )

"""The correlator bank's GPU back end.

Three stages overlap, each on its own stream: one batch is copied up while the running sums of the
batch before are formed and the channels track the one before that.
"""

from collections import deque

import cupy
import numpy as np

from widelane.device.kernels import kernel
from widelane.device.transfer import Copier, borrow_stream, page_locked
from widelane.dsp.rows import Rows
from widelane.gnss.frontend.spacetime import HISTORY
from widelane.gnss.frontend.spacetime_gpu import GpuFilter
from widelane.gnss.tracking.correlations import RECORD, Correlations
from widelane.gnss.tracking.track_cpu import Tables

_THREADS = 512
_CLUSTER = 8  # multiprocessors that share a satellite with a long code
_SLOTS = 4  # enough work in flight to cover the host while it navigates
_STAGES = ("sum_sc16", "sum_fc32", "block_statistics", "solve_blocks", "track_channels")


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


class _Slot:
    """The memory of one batch in flight."""

    def __init__(self, tables: Tables, columns: int) -> None:
        blocks, length, n = tables.batch_blocks, tables.block_samples, tables.elements
        self.samples = cupy.empty((n, blocks * length), np.complex64)  # or as many of sc16
        self.running = cupy.empty(blocks * columns * (length + 2), np.complex64)
        self.solutions = cupy.empty(blocks * 2 * n * n, np.complex128)
        self.host = {
            "records": page_locked(tables.record_shape, RECORD),
            "sums": page_locked(tables.sum_shape, np.complex64),
            "statistics": page_locked((HISTORY + blocks, n * n + 1), np.complex128),
            "channels": page_locked(tables.channels.shape, tables.channels.dtype),
        }
        if tables.filter:
            shape = HISTORY + blocks, tables.filter.window.shape[1]
            self.host["filter"] = page_locked(shape, np.complex128)
        self.device = {
            name: cupy.zeros(array.nbytes, np.uint8) for name, array in self.host.items()
        }
        self.done = cupy.cuda.Event(disable_timing=True)
        self.first_sample = self.count = self.blocks = 0


class GpuTracker:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._uploader = Copier()
        self._summing, self._tracking = borrow_stream(self), borrow_stream(self)
        self._setup, self._channels, self._edges, self._signs = (
            cupy.empty(array.nbytes, np.uint8) for array in self._shared()
        )
        self._history = cupy.zeros(tables.window.nbytes, np.uint8)
        self._damaged = cupy.zeros(tables.batch_blocks, np.int32)
        self._groups = -(-tables.elements // 4)
        n = tables.elements
        columns = n if n < 3 else 4 * self._groups
        self._free = deque(_Slot(tables, columns) for _ in range(_SLOTS))  # filled from the left
        self._flying: deque[_Slot] = deque()
        clustered = tables.setup["codes"] > 1 and int(cupy.cuda.Device().compute_capability) >= 90
        cluster = _CLUSTER if clustered else 1
        sizes = {
            "ELEMENTS": n,
            "CODES": tables.setup["codes"],
            "THREADS": _THREADS,
            "CLUSTER": cluster,
        }
        defines = [f"{name}={value}" for name, value in sizes.items()]
        self._kernels = [kernel("gnss/track.cu", name, *defines) for name in _STAGES]
        self._tracking_grid = (len(tables.channels) * cluster,)
        self._filter = tables.filter and GpuFilter(
            tables.filter, tables.batch_blocks, tables.block_samples
        )
        self._sc16 = False
        self._stale = True
        cupy.cuda.get_current_stream().synchronize()  # our streams do not wait for the zeroing

    def feed(self, rows: Rows, first_sample: int, lock_pages: bool) -> list[Correlations]:
        """Queue whole blocks, or one short last block, and return the batches that are ready."""
        tables, count = self._tables, len(rows[0])
        sample_bytes = rows[0].nbytes // count
        self._sc16 = sample_bytes == 4
        batch = tables.batch_blocks * tables.block_samples
        ready = self.drain() if count < tables.block_samples else []
        done = 0
        while done < count:
            if not self._free:
                ready.append(self._land())
            slot = self._free[0]
            if slot.count == 0:
                slot.first_sample = first_sample + done
            taken = min(count - done, batch - slot.count)
            for element, row in enumerate(rows):
                address = slot.samples.data.ptr + (element * batch + slot.count) * sample_bytes
                self._uploader.upload(row[done : done + taken], address, lock=lock_pages)
            slot.count += taken
            done += taken
            if slot.count == batch:
                self._launch()
        while self._flying and self._flying[0].done.done:
            ready.append(self._land())
        self._uploader.stream.synchronize()  # the caller may now reuse its rows
        return ready

    def drain(self) -> list[Correlations]:
        """Finish all that is queued, which brings the tables up to date."""
        if self._free and self._free[0].count:
            self._launch()
        return [self._land() for _ in range(len(self._flying))]

    def tables_changed(self) -> None:
        self._stale = True

    def release(self) -> None:
        self._uploader.release()

    def _shared(self) -> tuple[np.ndarray, ...]:
        return self._tables.setup, self._tables.channels, self._tables.edges, self._tables.signs

    def _launch(self) -> None:
        tables, slot = self._tables, self._free.popleft()
        sum_sc16, sum_fc32, block_statistics, solve_blocks, track_channels = self._kernels
        length = np.int32(min(slot.count, tables.block_samples))
        slot.blocks = slot.count // int(length)
        blocks = np.int32(slot.blocks)
        pitch = np.int64(tables.batch_blocks * tables.block_samples)
        statistics, history = slot.device["statistics"], self._history
        if self._stale:
            self._stale = False
            targets = self._setup, self._channels, self._edges, self._signs
            for array, target in zip(self._shared(), targets):
                self._uploader.upload(_bytes(array), target.data.ptr)

        self._summing.wait_event(self._uploader.stream.record())
        with self._summing as stream:
            statistics.data.copy_from_device_async(history.data, history.size, stream)
            samples, sc16 = slot.samples, self._sc16
            if self._filter:
                sizes = slot.blocks, int(length)
                samples = self._filter.process(samples, sc16, *sizes, slot.device["filter"])
            (sum_sc16 if sc16 and not self._filter else sum_fc32)(
                (slot.blocks, self._groups),
                (_THREADS,),
                (samples, pitch, length, slot.running, self._damaged),
            )
            block_statistics(
                (slot.blocks,),
                (_THREADS,),
                (self._setup, slot.running, length, self._damaged, statistics),
            )
            newest = statistics.data + slot.blocks * history.size // HISTORY
            history.data.copy_from_device_async(newest, history.size, stream)
            solve_blocks((slot.blocks,), (1,), (self._setup, statistics, blocks, slot.solutions))

        self._tracking.wait_event(self._summing.record())
        with self._tracking as stream:
            track_channels(
                self._tracking_grid,
                (_THREADS,),
                (
                    self._setup, slot.running, slot.solutions, length, blocks,
                    np.int64(slot.first_sample), self._edges, self._signs, self._channels,
                    slot.device["records"], slot.device["sums"],
                ),
            )  # fmt: skip
            for name, source in {**slot.device, "channels": self._channels}.items():
                source.data.copy_to_host_async(slot.host[name].ctypes.data, source.size, stream)
            slot.done.record(stream)
        self._flying.append(slot)

    def _land(self) -> Correlations:
        slot = self._flying.popleft()
        slot.done.synchronize()
        _bytes(self._tables.channels)[:] = _bytes(slot.host["channels"])
        statistics = slot.host["statistics"][: HISTORY + slot.blocks]
        if self._tables.filter:
            self._tables.filter.collect(slot.host["filter"][: HISTORY + slot.blocks])
        end_sample, slot.count = slot.first_sample + slot.count, 0
        self._free.append(slot)
        return self._tables.collect(slot.host["records"], slot.host["sums"], statistics, end_sample)

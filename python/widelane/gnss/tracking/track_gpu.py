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
from widelane.gnss.tracking.tables import Tables

_THREADS = 512
_CLUSTER = 8  # multiprocessors that share a satellite with a long code
_FIRST_WITH_CLUSTERS = 90  # the compute capability
_GROUP = 4  # elements whose running sums are interleaved, as kGroup in track.cu
_BUFFERS = 4  # enough work in flight to cover the host while it navigates
_STAGES = ("sum_sc16", "sum_fc32", "block_statistics", "solve_blocks", "track_channels")


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


class _Batch:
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
    """A Tracker that keeps copies of the tables on the device, and several batches in flight."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._uploader = Copier()
        self._summing, self._tracking = borrow_stream(self), borrow_stream(self)
        self._setup, self._channels, self._edges, self._signs = (
            cupy.empty(array.nbytes, np.uint8) for array in self._shared()
        )
        self._history = cupy.zeros(tables.window.nbytes, np.uint8)
        self._damaged = cupy.zeros(tables.batch_blocks, np.int32)
        self._groups = -(-tables.elements // _GROUP)
        n = tables.elements
        columns = n if n < 3 else _GROUP * self._groups
        self._free = deque(_Batch(tables, columns) for _ in range(_BUFFERS))  # filled from the left
        self._flying: deque[_Batch] = deque()
        has_clusters = int(cupy.cuda.Device().compute_capability) >= _FIRST_WITH_CLUSTERS
        cluster = _CLUSTER if has_clusters and tables.setup["short_runs"] else 1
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
        pitch = tables.batch_blocks * tables.block_samples
        ready = self.drain() if count < tables.block_samples else []
        done = 0
        while done < count:
            if not self._free:
                ready.append(self._land())
            batch = self._free[0]
            if batch.count == 0:
                batch.first_sample = first_sample + done
            taken = min(count - done, pitch - batch.count)
            for element, row in enumerate(rows):
                address = batch.samples.data.ptr + (element * pitch + batch.count) * sample_bytes
                self._uploader.upload(row[done : done + taken], address, lock=lock_pages)
            batch.count += taken
            done += taken
            if batch.count == pitch:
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
        """Queue the kernels of the batch that was being filled, and the copies of its results."""
        tables, batch = self._tables, self._free.popleft()
        sum_sc16, sum_fc32, block_statistics, solve_blocks, track_channels = self._kernels
        length = np.int32(min(batch.count, tables.block_samples))
        batch.blocks = batch.count // int(length)
        blocks = np.int32(batch.blocks)
        pitch = np.int64(tables.batch_blocks * tables.block_samples)
        statistics, history = batch.device["statistics"], self._history
        if self._stale:
            self._stale = False
            targets = self._setup, self._channels, self._edges, self._signs
            for array, target in zip(self._shared(), targets):
                self._uploader.upload(_bytes(array), target.data.ptr)

        self._summing.wait_event(self._uploader.stream.record())
        with self._summing as stream:
            statistics.data.copy_from_device_async(history.data, history.size, stream)
            samples, sc16 = batch.samples, self._sc16
            if self._filter:
                sizes = batch.blocks, int(length)
                samples = self._filter.process(samples, sc16, *sizes, batch.device["filter"])
            (sum_sc16 if sc16 and not self._filter else sum_fc32)(
                (batch.blocks, self._groups),
                (_THREADS,),
                (samples, pitch, length, batch.running, self._damaged),
            )
            block_statistics(
                (batch.blocks,),
                (_THREADS,),
                (self._setup, batch.running, length, self._damaged, statistics),
            )
            newest = statistics.data + batch.blocks * history.size // HISTORY
            history.data.copy_from_device_async(newest, history.size, stream)
            solve_blocks((batch.blocks,), (1,), (self._setup, statistics, blocks, batch.solutions))

        self._tracking.wait_event(self._summing.record())
        with self._tracking as stream:
            track_channels(
                self._tracking_grid,
                (_THREADS,),
                (
                    self._setup, batch.running, batch.solutions, length, blocks,
                    np.int64(batch.first_sample), self._edges, self._signs, self._channels,
                    batch.device["records"], batch.device["sums"],
                ),
            )  # fmt: skip
            for name, source in {**batch.device, "channels": self._channels}.items():
                source.data.copy_to_host_async(batch.host[name].ctypes.data, source.size, stream)
            batch.done.record(stream)
        self._flying.append(batch)

    def _land(self) -> Correlations:
        """Wait for the oldest batch in flight, and free its memory for another."""
        batch = self._flying.popleft()
        batch.done.synchronize()
        _bytes(self._tables.channels)[:] = _bytes(batch.host["channels"])
        statistics = batch.host["statistics"][: HISTORY + batch.blocks]
        if self._tables.filter:
            self._tables.filter.collect(batch.host["filter"][: HISTORY + batch.blocks])
        end_sample, batch.count = batch.first_sample + batch.count, 0
        self._free.append(batch)
        return self._tables.collect(
            batch.host["records"], batch.host["sums"], statistics, end_sample
        )

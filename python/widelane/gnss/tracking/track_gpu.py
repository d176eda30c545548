"""The correlator bank's GPU back end; sums.cu and track.cu have the kernels.

Three stages overlap, each on its own stream: one batch is copied up while the running sums of the
batch before are formed and the channels track the one before that.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import cupy
import numpy as np

from widelane.device.choice import compute_capability
from widelane.device.kernels import kernel
from widelane.device.transfer import Copier, borrow_stream, page_locked
from widelane.dsp.rows import Rows
from widelane.gnss.frontend.spacetime import HISTORY
from widelane.gnss.frontend.spacetime_gpu import GpuFilter
from widelane.gnss.tracking.correlations import RECORD, Correlations, Terms
from widelane.gnss.tracking.tables import Tables

_THREADS = 512
# A channel's threads. With fewer, its loops have more registers, and many elements' sums have room.
_MANY_THREADS, _FEW_THREADS, _FEWEST_THREADS = 512, 384, 256
_SMALL_ARRAY, _LARGE_ARRAY = 4, 9
# How many multiprocessors share a channel of L5, by the number of signals, one of a band with BOC,
# and one of C/A alone. All channels together should not need more than a GPU has.
_FAST_CHIP_CLUSTERS, _BOC_CLUSTER, _CA_CLUSTER = {1: 8, 2: 4}, 2, 4
_FIRST_WITH_CLUSTERS = 90  # the compute capability
_GROUP = 4  # elements whose running sums are interleaved, as kGroup in gpu_tables.h
_BATCHES = 3  # enough work in flight to cover the host while it navigates
_PROMPT_BLOCKS = 100  # so many are not kept waiting for a batch to fill
_SC16_BYTES = 4


@dataclass(frozen=True)
class _Kernels:
    """By their names in the source, and the sizes of the last one."""

    cluster: int
    channel_threads: int
    sum_sc16: Any
    sum_fc32: Any
    block_statistics: Any
    solve_blocks: Any
    track_channels: Any


class _Batch:
    """The memory of one batch of blocks, and how much of it is filled.

    `device` has the bytes of each result, and `host` the page-locked array that it is copied to.
    """

    def __init__(self, tables: Tables) -> None:
        blocks, length, n = tables.batch_blocks, tables.block_samples, tables.elements
        self.samples = cupy.empty((n, blocks * length), np.complex64)  # or as many of sc16
        # One or two elements are a group of their own size, and more are padded to whole groups.
        columns = n if n <= 2 else _GROUP * math.ceil(n / _GROUP)
        self.running_sums = cupy.empty(blocks * columns * (length + 2), np.complex64)
        self.solutions = cupy.empty(blocks * tables.shapes * 4 * n * n, np.complex128)
        self.host = {
            "records": page_locked(tables.record_shape, RECORD),
            "sums": page_locked(tables.sum_shape, np.complex64),
            "statistics": page_locked((HISTORY + blocks, *tables.window.shape[1:]), np.complex128),
            "channels": page_locked(tables.channels.shape, tables.channels.dtype),
        }
        if tables.filter:
            shape = HISTORY + blocks, tables.filter.window.shape[1]
            self.host["filter"] = page_locked(shape, np.complex128)
        self.device = {
            name: cupy.zeros(array.nbytes, np.uint8) for name, array in self.host.items()
        }
        self.finished = cupy.cuda.Event(disable_timing=True)
        self.first_sample = 0
        self.count = 0  # of samples
        self.blocks = 0


class GpuTracker:
    """A Tracker that keeps copies of the tables on the device, and several batches in flight."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._pitch = tables.batch_blocks * tables.block_samples  # a batch's samples of an element
        self._uploader = Copier()
        self._summing, self._tracking = borrow_stream(self), borrow_stream(self)
        self._free = deque(_Batch(tables) for _ in range(_BATCHES))  # the first is being filled
        self._in_flight: deque[_Batch] = deque()
        self._is_sc16 = False

        # The device's copies of the tables, and what one batch leaves for the next.
        self._setup, self._channels, self._edges, self._signs = (
            cupy.empty(array.nbytes, np.uint8)
            for array in (tables.setup, tables.channels, tables.edges, tables.signs)
        )
        self._copies_are_stale = True
        self._window = cupy.zeros(tables.window.nbytes, np.uint8)
        self._damaged = cupy.zeros(tables.batch_blocks, np.int32)

        # By the number of live shapes. Plain chips alone have a leaner kernel.
        self._variants = {shapes: _compile(tables, shapes) for shapes in {1, tables.shapes}}
        self._filter = tables.filter and GpuFilter(
            tables.filter, tables.batch_blocks, tables.block_samples
        )
        cupy.cuda.get_current_stream().synchronize()  # our streams do not wait for the zeroing

    def feed(self, rows: Rows, first_sample: int, terms: Terms) -> list[Correlations]:
        """Queue whole blocks, or one short last block, and return the batches that are ready."""
        count = len(rows[0])
        sample_bytes = rows[0].nbytes // count
        self._is_sc16 = sample_bytes == _SC16_BYTES
        # A batch's blocks are all of one length, so a short one needs a batch of its own.
        ready = self.drain() if count < self._tables.block_samples else []
        done = 0
        while done < count:
            if not self._free:
                ready.append(self._finish_oldest())
            batch = self._free[0]
            if batch.count == 0:
                batch.first_sample = first_sample + done
            taken = min(count - done, self._pitch - batch.count)
            for element, row in enumerate(rows):
                offset = (element * self._pitch + batch.count) * sample_bytes
                address = batch.samples.data.ptr + offset
                self._uploader.upload(row[done : done + taken], address, lock=terms.lock_pages)
            batch.count += taken
            done += taken
            if batch.count == self._pitch:
                self._launch()
        if self._free and self._free[0].count >= _PROMPT_BLOCKS * self._tables.block_samples:
            self._launch()
        terms.meanwhile()
        while self._in_flight and self._in_flight[0].finished.done:
            ready.append(self._finish_oldest())
        self._uploader.stream.synchronize()  # the caller may now reuse its rows
        return ready

    def drain(self) -> list[Correlations]:
        """Finish all that is queued, which brings the tables up to date."""
        if self._free and self._free[0].count:
            self._launch()
        return [self._finish_oldest() for _ in range(len(self._in_flight))]

    def tables_changed(self) -> None:
        """They are copied up again before the next batch."""
        self._copies_are_stale = True

    def release(self) -> None:
        """Unlock the pages that feed() has locked."""
        self._uploader.release()

    @property
    def _kernels(self) -> _Kernels:
        return self._variants[self._tables.live_shapes]

    def _upload_tables(self) -> None:
        tables, upload = self._tables, self._uploader.upload
        upload(_bytes(tables.setup), self._setup.data.ptr)
        upload(_bytes(tables.channels), self._channels.data.ptr)
        for slot in tables.new_replicas:
            for rows, copy in ((tables.edges, self._edges), (tables.signs, self._signs)):
                upload(_bytes(rows[slot]), copy.data.ptr + slot * rows[slot].nbytes)
        tables.new_replicas.clear()

    def _launch(self) -> None:
        """Queue the kernels of the batch that was being filled, and the copies of its results."""
        batch = self._free.popleft()
        length = min(batch.count, self._tables.block_samples)
        batch.blocks = batch.count // length
        if self._copies_are_stale:
            self._copies_are_stale = False
            self._upload_tables()
        self._summing.wait_event(self._uploader.stream.record())
        with self._summing as stream:
            self._queue_sums(batch, length, stream)
        self._tracking.wait_event(self._summing.record())
        with self._tracking as stream:
            self._queue_tracking(batch, length, stream)
        self._in_flight.append(batch)

    def _queue_sums(self, batch: _Batch, length: int, stream: Any) -> None:
        """What no channel's loops affect: the filter, the running sums and the covariances."""
        kernels, window, statistics = self._kernels, self._window, batch.device["statistics"]
        statistics.data.copy_from_device_async(window.data, window.size, stream)
        samples, is_sc16 = batch.samples, self._is_sc16
        if self._filter:
            samples = self._filter.process(
                samples, is_sc16, batch.blocks, length, statistics=batch.device["filter"]
            )
            is_sc16 = False
        sum_samples = kernels.sum_sc16 if is_sc16 else kernels.sum_fc32
        sum_samples(
            (batch.blocks, math.ceil(self._tables.elements / _GROUP)),
            (_THREADS,),
            (samples, np.int64(self._pitch), np.int32(length), batch.running_sums, self._damaged),
        )
        kernels.block_statistics(
            (batch.blocks, self._tables.shapes),
            (_THREADS,),
            (self._setup, batch.running_sums, np.int32(length), self._damaged, statistics),
        )
        block_bytes = window.size // HISTORY
        newest = statistics.data + batch.blocks * block_bytes
        window.data.copy_from_device_async(newest, window.size, stream)
        kernels.solve_blocks(
            (batch.blocks, self._tables.live_shapes),
            (1,),
            (self._setup, statistics, batch.solutions),
        )

    def _queue_tracking(self, batch: _Batch, length: int, stream: Any) -> None:
        """The channels, and then the copies of all results to the host."""
        arguments = (
            self._setup,
            batch.running_sums,
            batch.solutions,
            np.int32(length),
            np.int32(batch.blocks),
            np.int64(batch.first_sample),
            self._edges,
            self._signs,
            self._channels,
            batch.device["records"],
            batch.device["sums"],
        )
        grid = (len(self._tables.channels) * self._kernels.cluster,)
        self._kernels.track_channels(grid, (self._kernels.channel_threads,), arguments)
        results = {**batch.device, "channels": self._channels}  # all batches share the channels
        for name, source in results.items():
            source.data.copy_to_host_async(batch.host[name].ctypes.data, source.size, stream)
        batch.finished.record(stream)

    def _finish_oldest(self) -> Correlations:
        """Wait for the oldest batch in flight, and free its memory for another."""
        tables, batch = self._tables, self._in_flight.popleft()
        batch.finished.synchronize()
        results, filled = batch.host, HISTORY + batch.blocks
        _bytes(tables.channels)[:] = _bytes(results["channels"])
        if tables.filter:
            tables.filter.collect(results["filter"][:filled])
        end_sample = batch.first_sample + batch.count
        batch.count = 0
        self._free.append(batch)
        return tables.collect(
            results["records"], results["sums"], results["statistics"][:filled], end_sample
        )


def _compile(tables: Tables, live_shapes: int) -> _Kernels:
    setups = tables.setup[tables.setup["shape"] < live_shapes]
    has_boc, cluster = setups["is_boc"].any(), _CA_CLUSTER
    if compute_capability() < _FIRST_WITH_CLUSTERS:
        cluster = 1
    elif setups["short_runs"].any():
        cluster = _BOC_CLUSTER if has_boc else _FAST_CHIP_CLUSTERS[len(setups)]
    needs_many = setups["short_runs"].any() and tables.elements <= _SMALL_ARRAY
    threads = _MANY_THREADS if needs_many else _FEW_THREADS
    if tables.elements >= _LARGE_ARRAY:
        threads = _FEWEST_THREADS
    elements = f"ELEMENTS={tables.elements}"
    codes = f"CODES={setups['codes'].max()}", f"PROBES={int(has_boc)}", f"CLUSTER={cluster}"
    names = "sum_sc16", "sum_fc32", "block_statistics", "solve_blocks"
    return _Kernels(
        cluster=cluster,
        channel_threads=threads,
        track_channels=kernel(
            "gnss/track.cu", "track_channels", elements, f"THREADS={threads}", *codes
        ),
        **{name: kernel("gnss/sums.cu", name, elements, f"THREADS={_THREADS}") for name in names},
    )


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)

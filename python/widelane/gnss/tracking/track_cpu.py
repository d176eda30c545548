"""The correlator bank's buffers, and its CPU back end."""

import numpy as np

import _widelane
from widelane.dsp.rows import Rows
from widelane.gnss.frontend.spacetime import HISTORY, CpuFilter, SpaceTime
from widelane.gnss.tracking.correlations import LAGS, RECORD, Correlations, record_bytes


class Tables:
    """What a back end and the bank share. The bank touches it only after drain()."""

    def __init__(
        self, setup: np.ndarray, block_samples: int, batch_blocks: int, filter: SpaceTime | None
    ) -> None:
        self.filter = filter
        self.setup = setup
        self.block_samples = block_samples
        self.batch_blocks = batch_blocks
        self.elements = int(setup["elements"])
        count = int(setup["channels"])
        self.channels = np.zeros(count, _widelane.gnss.CHANNEL)
        self.edges = np.zeros((count, int(setup["codes"]), int(setup["table_size"])), np.float32)
        self.signs = np.zeros_like(self.edges)
        self.window = np.zeros((HISTORY, self.elements**2 + 1), complex)  # the last statistics
        self.damaged_values = 0
        self.record_shape = (count, int(setup["capacity"]))
        self.sum_shape = (*self.record_shape, self.elements, LAGS)

    def collect(
        self, records: np.ndarray, sums: np.ndarray, statistics: np.ndarray, end_sample: int
    ) -> Correlations:
        """Copy out what a batch wrote. `statistics` is the history and then its own blocks."""
        self.window = statistics[-HISTORY:].copy()
        self.damaged_values += int(statistics[HISTORY:, -1].imag.sum())
        counts = self.channels["records"] * (self.channels["prn"] > 0)
        written = np.flatnonzero(np.arange(records.shape[1]) < counts[:, None])
        return Correlations(
            record_bytes(records).take(written, 0).view(RECORD)[:, 0],
            sums.reshape(records.size, *sums.shape[2:]).take(written, 0),
            end_sample,
        )


class CpuTracker:
    def __init__(self, tables: Tables, threads: int) -> None:
        self._tables = tables
        self._threads = threads
        self._records = np.zeros(tables.record_shape, RECORD)
        self._sums = np.zeros(tables.sum_shape, np.complex64)
        floats = _widelane.gnss.scratch_floats(tables.setup, tables.block_samples)
        self._scratch = np.zeros(threads * floats, np.float32)
        most = tables.batch_blocks * tables.block_samples
        self._filter = tables.filter and CpuFilter(tables.filter.setup, most, threads)

    def feed(self, rows: Rows, first_sample: int, lock_pages: bool) -> list[Correlations]:
        """Track up to one batch of whole blocks, or one short last block."""
        tables, count = self._tables, len(rows[0])
        length = min(count, tables.block_samples)
        if self._filter and tables.filter:
            rows = self._filter.process(rows, length)
            tables.filter.collect(self._filter.statistics)
        statistics = np.empty((HISTORY + count // length, tables.window.shape[1]), complex)
        statistics[:HISTORY] = tables.window
        tables.channels["records"] = 0
        _widelane.gnss.track(
            tables.setup, rows, length, first_sample, tables.edges, tables.signs, tables.channels,
            statistics, self._records, self._sums, self._scratch, self._threads,
        )  # fmt: skip
        return [tables.collect(self._records, self._sums, statistics, first_sample + count)]

    def drain(self) -> list[Correlations]:
        return []

    def tables_changed(self) -> None:
        pass

    def release(self) -> None:
        pass

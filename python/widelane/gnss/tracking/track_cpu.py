"""The correlator bank's CPU back end."""

import numpy as np

import _widelane
from widelane.dsp.rows import Rows
from widelane.gnss.frontend.spacetime import HISTORY, CpuFilter
from widelane.gnss.tracking.correlations import RECORD, Correlations, Terms
from widelane.gnss.tracking.tables import Tables


class CpuTracker:
    """A Tracker that works in the tables themselves, and is done when feed() returns."""

    def __init__(self, tables: Tables, threads: int) -> None:
        self._tables = tables
        self._threads = threads
        self._records = np.zeros(tables.record_shape, RECORD)
        self._sums = np.zeros(tables.sum_shape, np.complex64)
        floats = _widelane.gnss.scratch_floats(tables.setup[:1], tables.block_samples)
        self._scratch = np.zeros(threads * floats, np.float32)
        most_samples = tables.batch_blocks * tables.block_samples
        self._filter = tables.filter and CpuFilter(tables.filter.setup, most_samples, threads)

    def feed(self, rows: Rows, first_sample: int, terms: Terms) -> list[Correlations]:
        """Track up to one batch of whole blocks, or one short last block."""
        tables, count = self._tables, len(rows[0])
        length = min(count, tables.block_samples)
        if self._filter and tables.filter:
            rows = self._filter.process(rows, length)
            tables.filter.collect(self._filter.statistics)
        statistics = np.empty((HISTORY + count // length, *tables.window.shape[1:]), complex)
        statistics[:HISTORY] = tables.window
        tables.channels["records"] = 0
        _widelane.gnss.track(
            setup=tables.setup,
            samples=rows,
            length=length,
            first_sample=first_sample,
            edges=tables.edges,
            signs=tables.signs,
            channels=tables.channels,
            statistics=statistics,
            records=self._records,
            sums=self._sums,
            scratch=self._scratch,
            threads=self._threads,
            meanwhile=terms.meanwhile,
        )
        return [tables.collect(self._records, self._sums, statistics, first_sample + count)]

    def drain(self) -> list[Correlations]:
        return []

    def tables_changed(self) -> None:
        """There is no copy of them to renew."""

    def release(self) -> None:
        """No memory is page-locked."""

"""Takes whole blocks through the defence that is in use and into a back end's correlators."""

import logging
from typing import Protocol

import numpy as np

from widelane.device import Device
from widelane.dsp.rows import SC16_FULL_SCALE, Rows, cut
from widelane.gnss.frontend.band import Band
from widelane.gnss.frontend.defence import Defence, Defender
from widelane.gnss.frontend.excision import Excisor
from widelane.gnss.frontend.lookout import Lookout
from widelane.gnss.signals.catalogue import SignalSet
from widelane.gnss.signals.signal import Signal
from widelane.gnss.tracking.correlations import Correlations, Terms
from widelane.gnss.tracking.tables import Tables
from widelane.gnss.tracking.track_cpu import CpuTracker

INTERVAL_BLOCKS = 500  # between looks at the channels and their delays

# A batch is one call of the kernels. It is shorter where its samples have to be copied.
_BATCH_BLOCKS = 100
_FILTERED_BATCH_VALUES = 2 << 20  # for each thread
_GPU_BATCH_BLOCKS, _GPU_BATCH_VALUES = 250, 20 << 20
_log = logging.getLogger("widelane")


class Tracker(Protocol):
    """A back end: it runs the kernels on the Tables that it was made with."""

    def feed(self, rows: Rows, first_sample: int, terms: Terms) -> list[Correlations]:
        """Take whole blocks, or one short last block, and return the batches that are ready."""

    def drain(self) -> list[Correlations]:
        """Finish all that was fed, which brings the tables up to date."""

    def tables_changed(self) -> None:
        """Be told that the tables are about to be edited."""

    def release(self) -> None:
        """Unlock any memory that was page-locked."""


class Pipeline:
    """The way of the samples. The defence may change under the channels, which carry on.

    Attributes:
        lookout: It chooses the defence.
        defence: The one in use.
        filter: That defence's space-time filter, if it has one.
        excisor: Its excisor, likewise.
        taken: How many samples have come in.
        block_start: How many have gone on to the correlators. The first look is held back until it
            has been judged, and excision holds back one block.
    """

    def __init__(
        self, band: Band, signals: SignalSet, defender: Defender, device: Device, threads: int
    ) -> None:
        self._band, self._signals, self._defender = band, signals, defender
        self._defends_boc = signals.first.is_boc
        self._device, self._threads = device, threads
        self.lookout = Lookout(band, defender)
        self.defence = defender.least
        self.filter = defender.make_filter(self.defence)
        self.excisor: Excisor | None = None
        self.taken = self.block_start = 0
        self._tables = Tables(band, signals, self._batch_blocks(), self.filter)
        self._tracker = self._make_tracker()
        self._holds_first_look = defender.is_automatic
        self._ready: list[Correlations] = []
        self._has_warned = self._is_sc16 = False

    @property
    def lag(self) -> int:
        """The samples by which the filter delays."""
        return self.filter.lag if self.filter else 0

    @property
    def full_scale(self) -> float:
        """As the correlators see it. Only bare `sc16` reaches them in counts."""
        return SC16_FULL_SCALE if self._is_sc16 and not (self.filter or self.excisor) else 1.0

    def tables(self) -> Tables:
        """The tables, up to date, to be read."""
        self._ready += self._tracker.drain()
        return self._tables

    def editable(self) -> Tables:
        """The tables, to be edited."""
        tables = self.tables()
        self._tracker.tables_changed()
        return tables

    def defend(self, signal: Signal) -> None:
        """Be told that a signal is tracked. From the first with BOC on, the defence is wider."""
        if signal.is_boc and not self._defends_boc:
            self._defends_boc = True
            self._defender.defend(signal)
            self.lookout.forget()
            if self.filter:
                self._change_filter()

    def feed(self, rows: Rows, terms: Terms) -> None:
        """Take whole blocks, or one short last block."""
        self._is_sc16 = rows[0].dtype == np.int16
        while len(rows[0]):
            count, ends_look = self.lookout.watch(
                rows, self.taken, lambda: self.tables().covariance()
            )
            self.taken += count
            if not self._holds_first_look:
                self._defend(cut(rows, 0, count), terms)
            if ends_look:
                self._end_look()
            rows = cut(rows, count)

    def jump(self, samples: int) -> None:
        """Carry every channel across whole blocks at its present Doppler."""
        self.release_first_look()
        self.editable().coast(samples)
        self.taken += samples
        self.block_start += samples

    def release_first_look(self) -> None:
        """Do not wait for the rest of it."""
        if self._holds_first_look and self.taken:
            self._end_look()

    def finish(self) -> None:
        """Pass on all that is held back, at the end of the input."""
        self.release_first_look()
        if self.excisor:
            self._correlate(self.excisor.flush(), Terms())

    def take_ready(self) -> list[Correlations]:
        """The batches that have been finished since the last call."""
        # Whichever reads the samples first counts the damaged ones.
        if (self.filter or self._tables).damaged_values and not self._has_warned:
            self._has_warned = True
            _log.warning("some samples are NaN, infinite or absurdly large; they are read as zero")
        ready, self._ready = self._ready, []
        return ready

    def unlock_pages(self) -> None:
        self._tracker.release()

    def _end_look(self) -> None:
        rows = self.lookout.end_look(self.taken)
        self._change_defence(self.lookout.defence)
        if self._holds_first_look:
            self._holds_first_look = False
            self._defend(rows, Terms())

    def _change_defence(self, new: Defence) -> None:
        old, self.defence = self.defence, new
        old_unit, old_lag = self.full_scale, self.lag
        old_size, new_size = (each.excision and each.excision.frame_samples for each in (old, new))
        if self.excisor and new.excision and new_size == old_size:
            self.excisor.excision = new.excision
        elif new_size != old_size:
            if self.excisor:
                self._correlate(self.excisor.flush(), Terms())
            delay = self._band.block_samples
            self.excisor = Excisor(new.excision, delay) if new.excision else None
        if (new.taps, new.blanking) != (old.taps, old.blanking):
            self._change_filter()
        if (self.full_scale, self.lag) != (old_unit, old_lag):
            self.editable().carry_on(self.full_scale / old_unit, self.lag - old_lag)

    def _change_filter(self) -> None:
        old = self.tables()
        self._tracker.release()
        self.filter = self._defender.make_filter(self.defence)
        self._tables = Tables(self._band, self._signals, self._batch_blocks(), self.filter)
        self._tables.take_over(old)
        self._tracker = self._make_tracker()

    def _defend(self, rows: Rows, terms: Terms) -> None:
        if not self.excisor:
            self._correlate(rows, terms)
            return
        step = _BATCH_BLOCKS * self._band.block_samples  # this bounds the memory
        for first in range(0, len(rows[0]), step):
            self._correlate(self.excisor.process(cut(rows, first, first + step)), Terms())

    def _correlate(self, rows: Rows, terms: Terms) -> None:
        """With a filter, stop at the end of each interval for it to learn the channels' delays."""
        size = self._band.block_samples
        interval = INTERVAL_BLOCKS * size
        # Excision leaves whole blocks in its last call, and may add a short one to them.
        while count := len(rows[0]) // size * size or len(rows[0]):
            if not self._device.is_gpu:  # the GPU back end cuts its own batches
                count = min(count, self._tables.batch_blocks * size)
            if self.filter:
                count = min(count, interval - self.block_start % interval)
            first_sample = self.block_start - self.lag
            self._ready += self._tracker.feed(cut(rows, 0, count), first_sample, terms)
            self.block_start += count
            rows = cut(rows, count)
            if self.filter and self.block_start % interval == 0:
                tables = self.tables()
                channels = tables.channels_in_use()
                self.filter.end_interval(channels[channels["locked"] > 0], tables.covariance())

    def _batch_blocks(self) -> int:
        block_values = self._band.block_samples * self._band.elements
        if self._device.is_gpu:
            return min(_GPU_BATCH_BLOCKS, _GPU_BATCH_VALUES // block_values)
        if self.filter:
            most = self._threads * _FILTERED_BATCH_VALUES // block_values
            return min(_BATCH_BLOCKS, max(most, 1))
        return (
            _BATCH_BLOCKS if self._threads == 1 else INTERVAL_BLOCKS
        )  # threads take time to start

    def _make_tracker(self) -> Tracker:
        if not self._device.is_gpu:
            return CpuTracker(self._tables, self._threads)
        from widelane.gnss.tracking.track_gpu import GpuTracker  # it imports CuPy

        return GpuTracker(self._tables)

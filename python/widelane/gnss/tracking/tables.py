"""The memory that the correlator bank shares with its kernels; channel.h defines the structs."""

from collections.abc import Sequence

import numpy as np

import _widelane
from widelane.gnss.frontend.band import Band
from widelane.gnss.frontend.spacetime import HISTORY, SpaceTime
from widelane.gnss.signals.catalogue import SignalSet
from widelane.gnss.signals.identity import SatelliteId
from widelane.gnss.tracking.correlations import LAGS, Correlations
from widelane.gnss.tracking.pool import ChannelPool
from widelane.gnss.tracking.replicas import lay_overlay, lay_runs
from widelane.gnss.tracking.setups import make_setups

MOST_CHANNELS = 64  # for a satellite each; no sky has so many in one band
TWIN_CHANNELS = 16  # for second signals
LONG_WINDOW_BLOCKS = 100


class Tables:
    """The channels, their replicas and the latest statistics.

    A back end may be working on its own copy, so the bank touches these only after its drain().
    """

    def __init__(
        self, band: Band, signals: SignalSet, batch_blocks: int, filter: SpaceTime | None
    ) -> None:
        self.filter = filter
        self.elements, self.block_samples = band.elements, band.block_samples
        self.batch_blocks = batch_blocks
        self.own_channels = min(len(signals.senders), MOST_CHANNELS)
        slots, aligns = self.own_channels + TWIN_CHANNELS, bool(filter and filter.aligns)
        self.setup = make_setups(
            band, signals, slots=slots, batch_blocks=batch_blocks, aligns=aligns
        )
        self.shapes = int(self.setup["shapes"][0])
        self.pool = ChannelPool(slots)
        self.channels = np.zeros(slots, _widelane.gnss.CHANNEL)
        self.edges = np.zeros((slots, self.setup["slot_floats"][0]), np.float32)
        self.signs = np.zeros(self.edges.shape, np.float32)
        self.new_replicas: set[int] = set()  # slots, for a back end that has copies to clear
        # The last blocks' statistics, laid out as statistics_size() in channel.h says.
        self.window = np.zeros((HISTORY, self.shapes, self.elements**2 + 1), complex)
        self._long_window: list[np.ndarray] = []  # the same for longer, in batches
        self.damaged_values = 0
        self.record_shape = (slots, int(self.setup["capacity"][0]))
        self.sum_shape = (*self.record_shape, self.elements, LAGS)
        self._signals = signals

    @property
    def live_shapes(self) -> int:
        """How many shapes of chip have their statistics measured."""
        return int(self.setup["live_shapes"][0])

    def open_channel(self, satellite: SatelliteId, doppler_hz: float) -> np.void:
        """Take a slot, lay a satellite's codes in it, and return its new channel to be filled."""
        slot, signal = self.pool.take(satellite), self._signals.senders[satellite]
        index = self._signals.signals.index(signal)
        self.channels[slot] = np.zeros((), self.channels.dtype)
        channel, setup = self.channels[slot], self.setup[index]
        channel["prn"], channel["signal"] = satellite.extended_prn, index
        channel["doppler_hz"] = doppler_hz
        shape = setup["slices"] * setup["codes"], setup["table_size"]
        rows = (each[slot, : np.prod(shape)].reshape(shape) for each in (self.edges, self.signs))
        lay_runs(signal, satellite.number, channel, *rows)
        lay_overlay(signal, satellite.number, channel)
        self.new_replicas.add(slot)
        self._count_shapes()
        return channel

    def close_channel(self, slot: int) -> None:
        self.channels["prn"][slot] = 0
        self.pool.free(slot)
        self._count_shapes()

    def _count_shapes(self) -> None:
        """The second shape's statistics cost time only while a channel needs them."""
        signals = self.channels["signal"][self.pool.in_use()]
        self.setup["live_shapes"] = self.setup["shape"][signals].max(initial=0) + 1

    def channels_in_use(self) -> np.ndarray:
        """A copy of them, in order of satellite."""
        return self.channels[self.pool.in_use()]

    def covariances(self) -> np.ndarray:
        """[shape]: that of the noise and interference in the prompts, over the last blocks."""
        return self._covariances_of(self.window)

    def covariance(self) -> np.ndarray:
        """Their mean, which shows a jammer whichever signals it reaches."""
        return _mean_of_measured(self.covariances())

    def long_covariance(self) -> np.ndarray:
        """The same over up to LONG_WINDOW_BLOCKS."""
        blocks = np.concatenate(self._long_window or [self.window])
        return _mean_of_measured(self._covariances_of(blocks[-LONG_WINDOW_BLOCKS:]))

    def _covariances_of(self, statistics: np.ndarray) -> np.ndarray:
        total = statistics.sum(axis=0)
        products, chips = total[:, :-1], total[:, -1:].real
        scale = self._signals.first.slice_chips / np.maximum(chips, 1)
        return (products * scale).reshape(-1, self.elements, self.elements)

    def set_spacings(self, spacings_chips: Sequence[float] | np.ndarray) -> None:
        """Set each signal's distance from early to late. The filter has to know the first."""
        self.setup["half_spacing_chips"] = np.divide(spacings_chips, 2)
        if self.filter:
            samples_per_chip = self.setup["rate_hz"][0] / self._signals.first.chip_rate_hz
            self.filter.setup["half_spacing"] = spacings_chips[0] / 2 * samples_per_chip

    def take_over(self, old: "Tables") -> None:
        """Go on with the channels and settings of tables that had another filter."""
        own = {name: self.setup[name].copy() for name in ("capacity", "aligns")}
        self.setup[...] = old.setup
        self.setup["capacity"], self.setup["aligns"] = own["capacity"], own["aligns"]
        self.set_spacings(2 * old.setup["half_spacing_chips"])
        self.pool, self.channels = old.pool, old.channels
        self.edges, self.signs = old.edges, old.signs
        self.new_replicas = set(self.pool.in_use())
        self.channels["code_delays"] = 0

    def carry_on(self, scale: float, later_samples: int) -> None:
        """Let the channels follow samples that are now `scale` times as large, and come later."""
        channels, learning = self.channels, self.channels["learning"]
        for name in ("sums", "data_sums", "probe_sums", "steering"):
            channels[name] *= scale
        learning["residuals"] *= scale
        learning["mean_step"] *= scale
        self.window[..., :-1] *= scale**2
        self._long_window = []
        channels["start"] += later_samples

    def coast(self, samples: int) -> None:
        """Carry every channel across whole blocks at its present Doppler."""
        channels, slots = self.channels, self.pool.in_use()
        period_samples = self._signals.first.slice_chips * channels["samples_per_chip"][slots]
        periods = np.floor((samples - channels["start"][slots] - 0.5) / period_samples)
        channels["start"][slots] += periods * period_samples - samples
        cycles = channels["doppler_hz"][slots] * periods * period_samples / self.setup["rate_hz"][0]
        channels["carrier_cycles"][slots] += cycles
        channels["period"][slots] += periods.astype(np.int64)
        patterns = self.setup["pattern_periods"][channels["signal"][slots]]
        channels["place"][slots] = channels["period"][slots] % patterns
        channels["search"][slots] = np.zeros((), channels.dtype["search"])
        channels["unlocked_periods"][slots] += periods.astype(np.int64)

    def collect(
        self, records: np.ndarray, sums: np.ndarray, statistics: np.ndarray, end_sample: int
    ) -> Correlations:
        """Copy out what a batch wrote. `statistics` is the history and then its own blocks."""
        self.window = statistics[-HISTORY:].copy()
        self._long_window.append(statistics[HISTORY:][-LONG_WINDOW_BLOCKS:].copy())
        while sum(map(len, self._long_window[1:])) >= LONG_WINDOW_BLOCKS:
            del self._long_window[0]
        self.damaged_values += int(statistics[HISTORY:, 0, -1].imag.sum())
        slots, roles = self.pool.in_use(), self.channels["role"].tolist()
        own = [slot for slot in slots if not roles[slot]]  # which is Role.OWN
        others = [slot for slot in slots if roles[slot]]

        def written_by(slots: list[int], twins: Correlations | None) -> Correlations:
            periods = _widelane.gnss.written_periods(self.channels, slots, records, sums)
            return Correlations(periods[0], periods[1], end_sample, twins)

        return written_by(own, written_by(others, None) if others else None)


def _mean_of_measured(covariances: np.ndarray) -> np.ndarray:
    """A shape that no channel has is not measured, and has zeros."""
    return covariances.sum(axis=0) / max(np.count_nonzero(covariances.any(axis=(1, 2))), 1)

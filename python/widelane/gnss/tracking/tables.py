"""The memory that the correlator bank shares with its kernels; channel.h defines the structs."""

import numpy as np

import _widelane
from widelane.gnss.frontend.band import BLOCK_S, Band
from widelane.gnss.frontend.spacetime import HISTORY, SpaceTime
from widelane.gnss.signals.signal import Component, Signal
from widelane.gnss.tracking.correlations import LAGS, Correlations, bytes_as_records, record_bytes
from widelane.gnss.tracking.pool import ChannelPool, Role

CHANNELS = 32  # for a satellite each
TWIN_CHANNELS = 16  # for second signals
_SLOTS = CHANNELS + TWIN_CHANNELS
LONG_WINDOW_BLOCKS = 100
_COVARIANCE_CHIPS = 1023  # of each block; more would cost time and gain little
_SHORT_RUNS_FROM_HZ = 5e6  # between the chip rates of 1.023 and 10.23 MHz that signals have
# The carrier is held over a run of equal chips. Turning this far, it loses 0.1 dB in that run.
_LARGEST_TURN_CYCLES = 0.08
_DOPPLER_MARGIN_HZ = 1e3  # for the Doppler to change after the runs are laid
_SPARE_RUNS = 5  # beyond those that the GPU's estimate of a run's number can be off by


def _secondary_bits(component: Component, periods: int) -> int:
    """The secondary code, repeated over `periods`, with bit p set if it inverts period p."""
    inverted = np.flatnonzero(component.secondary_signs(np.arange(periods)) < 0)
    return sum(1 << period for period in inverted.tolist())


def _make_setup(band: Band, signal: Signal, batch_blocks: int, aligns: bool) -> np.ndarray:
    """All but the loops and the beamformer, which the bank sets and may change."""
    setup = np.zeros((), _widelane.gnss.SETUP)
    setup["rate_hz"] = band.rate_hz
    setup["elements"] = band.elements
    setup["channels"] = _SLOTS
    setup["capacity"] = batch_blocks + 2  # a period may end at either edge of a batch
    setup["aligns"] = aligns

    setup["carrier_hz"] = signal.carrier_hz
    setup["chip_rate_hz"] = signal.chip_rate_hz
    setup["code_chips"] = signal.code_chips
    setup["table_size"] = signal.code_chips + _widelane.gnss.TABLE_PADDING
    setup["chip_step"] = max(round(signal.chip_rate_hz * BLOCK_S) // _COVARIANCE_CHIPS, 1)
    setup["short_runs"] = signal.chip_rate_hz >= _SHORT_RUNS_FROM_HZ
    setup["codes"] = len(signal.components)
    setup["pattern_periods"] = signal.pattern_periods
    setup["symbol_periods"] = signal.tracked.periods_per_symbol
    setup["tracked_secondary"] = _secondary_bits(signal.tracked, signal.pattern_periods)
    setup["data_secondary"] = _secondary_bits(signal.data, signal.pattern_periods)
    setup["data_phase"] = signal.data.phase
    return setup


class Tables:
    """The channels, their replicas and the latest statistics.

    A back end may be working on its own copy, so the bank touches these only after its drain().
    """

    def __init__(
        self, band: Band, signal: Signal, batch_blocks: int, filter: SpaceTime | None
    ) -> None:
        self.filter = filter
        self.elements, self.block_samples = band.elements, band.block_samples
        self.batch_blocks = batch_blocks
        self.setup = _make_setup(band, signal, batch_blocks, bool(filter and filter.aligns))
        self.pool = ChannelPool(_SLOTS)
        self.channels = np.zeros(_SLOTS, _widelane.gnss.CHANNEL)
        # [slot, code, run]: the chip with which each run of equal chips starts, and its sign.
        replica_shape = (_SLOTS, len(signal.components), int(self.setup["table_size"]))
        self.edges = np.zeros(replica_shape, np.float32)
        self.signs = np.zeros(replica_shape, np.float32)
        # The last blocks' statistics, laid out as statistics_size() in channel.h says.
        self.window = np.zeros((HISTORY, self.elements**2 + 1), complex)
        self._long_window: list[np.ndarray] = []  # the same for longer, in batches
        self.damaged_values = 0
        self.record_shape = (_SLOTS, int(self.setup["capacity"]))
        self.sum_shape = (*self.record_shape, self.elements, LAGS)
        self._signal = signal

    def open_channel(self, prn: int, doppler_hz: float) -> np.void:
        """Take a slot, lay a satellite's codes in it, and return its new channel to be filled."""
        slot = self.pool.take(self._signal.satellite_id(prn))
        self.channels[slot] = np.zeros((), self.channels.dtype)
        channel = self.channels[slot]
        channel["prn"], channel["doppler_hz"] = prn, doppler_hz
        self._lay_runs(slot, self._signal.codes(prn), doppler_hz)
        return channel

    def close_channel(self, slot: int) -> None:
        self.channels["prn"][slot] = 0
        self.pool.free(slot)

    def channels_in_use(self) -> np.ndarray:
        """A copy of them, in order of satellite."""
        return self.channels[self.pool.in_use()]

    def covariance(self) -> np.ndarray:
        """That of the noise and interference in the elements' prompts, over the last blocks."""
        return self._covariance_of(self.window)

    def long_covariance(self) -> np.ndarray:
        """The same over up to LONG_WINDOW_BLOCKS."""
        blocks = np.concatenate(self._long_window or [self.window])
        return self._covariance_of(blocks[-LONG_WINDOW_BLOCKS:])

    def _covariance_of(self, statistics: np.ndarray) -> np.ndarray:
        total = statistics.sum(axis=0)
        products, chips = total[:-1], total[-1].real
        scale = self._signal.code_chips / max(chips, 1)
        return products.reshape(self.elements, self.elements) * scale

    def set_spacing(self, spacing_chips: float) -> None:
        """Set the distance from early to late, which the filter has to know too."""
        self.setup["half_spacing_chips"] = spacing_chips / 2
        if self.filter:
            samples_per_chip = self.setup["rate_hz"] / self._signal.chip_rate_hz
            self.filter.setup["half_spacing"] = spacing_chips / 2 * samples_per_chip

    def take_over(self, old: "Tables") -> None:
        """Go on with the channels and settings of tables that had another filter."""
        own = {name: self.setup[name].item() for name in ("capacity", "aligns")}
        self.setup[...] = old.setup
        self.setup["capacity"], self.setup["aligns"] = own["capacity"], own["aligns"]
        self.set_spacing(2 * old.setup["half_spacing_chips"].item())
        self.pool, self.channels = old.pool, old.channels
        self.edges, self.signs = old.edges, old.signs
        self.channels["code_delays"] = 0

    def carry_on(self, scale: float, later_samples: int) -> None:
        """Let the channels follow samples that are now `scale` times as large, and come later."""
        channels, learning = self.channels, self.channels["learning"]
        for sums in (channels["sums"], channels["data_sums"], channels["steering"]):
            sums *= scale
        learning["residuals"] *= scale
        learning["mean_step"] *= scale
        self.window[:, :-1] *= scale**2
        self._long_window = []
        channels["start"] += later_samples

    def coast(self, samples: int) -> None:
        """Carry every channel across whole blocks at its present Doppler."""
        channels, slots = self.channels, self.pool.in_use()
        period_samples = self._signal.code_chips * channels["samples_per_chip"][slots]
        periods = np.floor((samples - channels["start"][slots] - 0.5) / period_samples)
        channels["start"][slots] += periods * period_samples - samples
        cycles = channels["doppler_hz"][slots] * periods * period_samples / self.setup["rate_hz"]
        channels["carrier_cycles"][slots] += cycles
        channels["period"][slots] += periods.astype(np.int64)
        channels["unlocked_periods"][slots] += periods.astype(np.int64)

    def collect(
        self, records: np.ndarray, sums: np.ndarray, statistics: np.ndarray, end_sample: int
    ) -> Correlations:
        """Copy out what a batch wrote. `statistics` is the history and then its own blocks."""
        self.window = statistics[-HISTORY:].copy()
        self._long_window.append(statistics[HISTORY:][-LONG_WINDOW_BLOCKS:].copy())
        while sum(map(len, self._long_window[1:])) >= LONG_WINDOW_BLOCKS:
            del self._long_window[0]
        self.damaged_values += int(statistics[HISTORY:, -1].imag.sum())
        in_use = np.array(self.pool.in_use(), int)
        is_own, places = self.channels["role"][in_use] == Role.OWN, np.arange(records.shape[1])

        def written_by(slots: np.ndarray, twins: Correlations | None) -> Correlations:
            is_written = places < self.channels["records"][slots, None]
            written = (slots[:, None] * len(places) + places)[is_written]
            return Correlations(
                bytes_as_records(record_bytes(records).take(written, 0)),
                sums.reshape(records.size, *sums.shape[2:]).take(written, 0),
                end_sample,
                twins,
            )

        return written_by(
            in_use[is_own], None if is_own.all() else written_by(in_use[~is_own], None)
        )

    def _lay_runs(self, slot: int, codes: list[np.ndarray], doppler_hz: float) -> None:
        """Long runs are split where the Doppler would turn the carrier too far within them."""
        channel, chips = self.channels[slot], self._signal.code_chips
        fastest_hz = abs(doppler_hz) + _DOPPLER_MARGIN_HZ
        longest_run = max(_LARGEST_TURN_CYCLES * self._signal.chip_rate_hz // fastest_hz, 1)
        chip = np.arange(chips)
        self.edges[slot], self.signs[slot] = chips, 0
        for number, code in enumerate(codes):
            changes = np.diff(code, prepend=0) != 0
            run_start = np.maximum.accumulate(np.where(changes, chip, 0))
            edges = np.flatnonzero((chip - run_start) % longest_run == 0)
            runs = channel["runs"][number] = len(edges)
            self.edges[slot, number, :runs] = edges
            self.signs[slot, number, :runs] = code[edges]
            unevenness = np.abs(np.arange(runs) - edges * (runs / chips)).max()
            channel["run_slack"] = max(channel["run_slack"], int(unevenness) + _SPARE_RUNS)

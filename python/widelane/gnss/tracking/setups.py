"""Describes a band's signals to the kernels: one Setup of channel.h for each."""

import numpy as np

import _widelane
from widelane.gnss.frontend.band import Band
from widelane.gnss.signals.catalogue import SignalSet
from widelane.gnss.signals.signal import Signal

_COVARIANCE_CHIPS = 1023  # of each block; more would cost time and gain little
_SHORT_RUNS_FROM_HZ = 2e6  # pulses a second, which all signals but L1 C/A have


def make_setups(
    band: Band, signals: SignalSet, *, slots: int, batch_blocks: int, aligns: bool
) -> np.ndarray:
    """All but the loops and the beamformer, which the bank sets and may change."""
    setups = np.zeros(len(signals), _widelane.gnss.SETUP)
    for setup, signal in zip(setups, signals):
        _describe(signal, setup)
    setups["rate_hz"], setups["sample_s"] = band.rate_hz, 1 / band.rate_hz
    setups["samples_per_chip"] = band.rate_hz / setups["chip_rate_hz"]
    setups["elements"] = band.elements
    setups["channels"] = slots
    setups["capacity"] = batch_blocks + 2  # a period may end at either edge of a batch
    setups["aligns"] = aligns
    setups["shape"] = setups["is_boc"] != setups["is_boc"][0]
    setups["shapes"], setups["live_shapes"] = setups["shape"].max() + 1, 1
    setups["slot_floats"] = max(setups["slices"] * setups["codes"] * setups["table_size"])
    return setups


def _describe(signal: Signal, setup: np.void) -> None:
    setup["carrier_hz"] = signal.carrier_hz
    setup["chip_rate_hz"] = signal.chip_rate_hz
    setup["code_chips"] = signal.slice_chips
    setup["slices"] = signal.period_ms
    setup["is_boc"], setup["peak_slope"] = signal.is_boc, signal.peak_slope
    setup["table_size"] = round(signal.pulse_rate_hz / 1000) + _widelane.gnss.TABLE_PADDING
    setup["chip_step"] = max(signal.slice_chips // _COVARIANCE_CHIPS, 1)
    setup["short_runs"] = signal.pulse_rate_hz >= _SHORT_RUNS_FROM_HZ
    setup["codes"] = len(signal.components)
    setup["pattern_periods"] = signal.pattern_ms
    setup["symbol_periods"] = signal.tracked.periods_per_symbol * signal.period_ms
    setup["data_phase"] = signal.data.phase
    # The data's secondary code is the same for all satellites, and lasts a symbol.
    code_periods = np.arange(signal.symbol_ms) // signal.period_ms
    is_inverted = signal.data.secondary_signs(signal.prns[0], code_periods) < 0
    setup["data_periods"] = len(is_inverted)
    setup["data_secondary"] = sum(1 << period for period in np.flatnonzero(is_inverted).tolist())

"""Lays a satellite's codes out as the correlators take them: as runs of one sign."""

import numpy as np

from widelane.gnss.signals.signal import Signal

# The carrier is held over a run. Turning this far, it loses 0.1 dB in that run.
_LARGEST_TURN_CYCLES = 0.08
_DOPPLER_MARGIN_HZ = 1e3  # for the Doppler to change after the runs are laid
_SPARE_RUNS = 5  # beyond those that the GPU's estimate of a run's number can be off by


def lay_runs(
    signal: Signal, prn: int, channel: np.void, edges: np.ndarray, signs: np.ndarray
) -> None:
    """Fill a channel's rows [slice and code, run], and tell it how many runs each has.

    `edges` gets the chip with which each run starts. Long runs are split where the channel's
    Doppler would turn the carrier too far within them.
    """
    slices = np.stack([code.reshape(signal.period_ms, -1) for code in signal.codes(prn)], axis=1)
    pulses = slices.shape[2]
    fastest_hz = abs(channel["doppler_hz"]) + _DOPPLER_MARGIN_HZ
    longest_run = max(int(_LARGEST_TURN_CYCLES * signal.pulse_rate_hz // fastest_hz), 1)
    pulse = np.arange(pulses)
    edges[:], signs[:] = signal.slice_chips, 0
    for row, code in enumerate(slices.reshape(-1, pulses)):
        changes = np.diff(code, prepend=0) != 0
        run_start = np.maximum.accumulate(np.where(changes, pulse, 0))
        starts = np.flatnonzero((pulse - run_start) % longest_run == 0)
        runs = channel["runs"][row] = len(starts)
        edges[row, :runs] = starts * (signal.slice_chips / pulses)
        signs[row, :runs] = code[starts]
        unevenness = np.abs(np.arange(runs) - starts * (runs / pulses)).max()
        channel["run_slack"] = max(channel["run_slack"], int(unevenness) + _SPARE_RUNS)


def lay_overlay(signal: Signal, prn: int, channel: np.void) -> None:
    """Give a channel its pilot's secondary code."""
    signs = signal.tracked.secondary_signs(prn, np.arange(signal.pattern_periods))
    packed = np.packbits(signs < 0, bitorder="little")
    channel["overlay"].view(np.uint8)[: len(packed)] = packed

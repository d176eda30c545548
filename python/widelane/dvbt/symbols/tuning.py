"""The receiver's estimate of a signal's timing, frequency and noise."""

import math
from dataclasses import dataclass

import numpy as np

from widelane.dvbt.standard.frame import GUARDS, PILOT_PHASES, Frame, frame_of


@dataclass(kw_only=True)
class Tuning:
    """All that is known of a signal. Each batch of symbols is read from this alone.

    Attributes:
        bandwidth_hz: The channel's nominal width.
        mode: `2k` or `8k`.
        guard: The guard interval, such as `1/32`.
        start: The input sample, with its fraction, at which the next symbol's FFT window begins.
        step: The input samples in one elementary period. It holds the sample clock's error.
        offset_cycles: The carrier's frequency in cycles per input sample, once any inversion is
            undone.
        inverted: Whether the spectrum is inverted.
        pilot_phase: The next symbol's place in the cycle of the scattered pilots.
        power: The channel's mean power on a carrier.
        coherence: The pilots' usual coherence, as last seen. See Symbols.coherence().
        noise: The noise on each carrier over `power`, or None until it has been measured.
    """

    bandwidth_hz: float
    mode: str
    guard: str
    start: float
    step: float
    offset_cycles: float = 0.0
    inverted: bool = False
    pilot_phase: int = 0
    power: float = 1.0
    coherence: float = 0.0
    noise: np.ndarray | None = None

    @property
    def frame(self) -> Frame:
        return frame_of(self.mode)

    @property
    def guard_periods(self) -> int:
        """The guard's length in elementary periods."""
        return self.frame.size // GUARDS[self.guard]

    @property
    def symbol_periods(self) -> int:
        """A symbol's length with its guard, in elementary periods."""
        return self.frame.size + self.guard_periods

    @property
    def symbol_samples(self) -> float:
        """A symbol's length with its guard, in input samples."""
        return self.symbol_periods * self.step

    @property
    def reliability(self) -> np.ndarray:
        """A weight from 0 to 1 for each carrier: the least noise of any carrier over its own."""
        noise = np.ones(self.frame.carriers) if self.noise is None else self.noise
        return (noise.min() / noise).astype(np.float32)

    def centre_hz(self, rate_hz: float) -> float:
        """Where the channel lies in the samples as they come."""
        cycles = -self.offset_cycles if self.inverted else self.offset_cycles
        return float((cycles - round(cycles)) * rate_hz)

    def position(self, symbols: float) -> float:
        """The input sample that lies this many symbols after `start`."""
        return self.start + symbols * self.symbol_periods * self.step

    def advance(self, symbols: int) -> None:
        """Move on by whole symbols, or back if they are negative."""
        self.start = self.position(symbols)
        self.pilot_phase = (self.pilot_phase + symbols) % PILOT_PHASES

    def shift_window(self, periods: float) -> None:
        """Move the FFT window this many elementary periods later."""
        self.start += periods * self.step

    def correct(self, products: np.ndarray) -> float:
        """Remove the carrier and clock errors that the continual pilots show.

        A carrier error turns all pilots alike from one symbol to the next. A clock error turns each
        in proportion to its distance from the centre.

        Args:
            products: Those of some Symbols that were read with this tuning.

        Returns:
            The larger of the two errors, in carrier spacings at the channel's edge.
        """
        frame, rotations = self.frame, products["rotation"]
        rotation = complex(rotations.sum())
        if not rotation:
            return 0.0
        # Each symbol's slope is taken against its own rotation, which phase noise moves.
        slope = np.vdot(rotations, products["slope"]).imag / np.sum(np.abs(rotations) ** 2)
        radians_per_spacing = 2 * np.pi * self.symbol_periods / frame.size
        carrier_error_spacings = math.atan2(rotation.imag, rotation.real) / radians_per_spacing
        clock_error = -float(slope / np.var(frame.continual)) / radians_per_spacing
        self.offset_cycles += carrier_error_spacings / frame.size / self.step
        self.step *= 1 + clock_error
        return max(abs(carrier_error_spacings), abs(clock_error) * frame.carriers / 2)

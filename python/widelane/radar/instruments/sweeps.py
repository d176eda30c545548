"""What an instrument recorded, before it is known where."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Sweeps:
    """Sweeps in the order of their recording.

    Attributes:
        samples: As [sweep, channel, sample]. Those of an FMCW radar may be real.
        frequencies_hz: What was sent at each sample, unless the file does not say.
        rate_hz: The sample rate of an FMCW radar's beat, or None for a network analyser.
        times_s: At the middle of each sweep, if the file tells.
        may_be_reversed: Whether the file does not show if the frequencies rose or fell.
    """

    samples: np.ndarray
    frequencies_hz: np.ndarray | None = None
    rate_hz: float | None = None
    times_s: np.ndarray | None = None
    may_be_reversed: bool = False

"""A band: the samples that one radio gives, on all the elements of its array."""

from dataclasses import dataclass

from widelane.array.geometry import check_elements
from widelane.gnss.signals.catalogue import SignalSet
from widelane.gnss.signals.signal import Signal

BLOCK_S = 0.001


@dataclass(frozen=True)
class Band:
    """What the signals in one stretch of spectrum share.

    Samples are taken in blocks of about a millisecond, fixed by sample index. The space-time
    filter, the running sums and the covariance belong to a block. Code periods do not: each channel
    carries its own across the blocks' edges.

    Attributes:
        centre_hz: The radio frequency that lies at 0 Hz in the samples.
        rate_hz: The sample rate.
        elements: The number of antenna elements, which are sampled together.
    """

    centre_hz: float
    rate_hz: float
    elements: int

    @classmethod
    def centred_on(cls, signal: Signal | SignalSet, *, rate_hz: float, elements: int) -> "Band":
        """The band about a signal's carrier. InputError is raised if it cannot hold the signal."""
        return cls(signal.carrier_hz, signal.check_rate(rate_hz), check_elements(elements))

    @property
    def block_samples(self) -> int:
        return round(self.rate_hz * BLOCK_S)

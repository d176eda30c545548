"""What the receivers of the two standards have in common."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from widelane.dvbt.decoding.decoder import DecoderStatus
from widelane.dvbt.search.scope import Band
from widelane.dvbt.services.tables import Service
from widelane.dvbt.standard.events import SignalStatus


@dataclass(frozen=True)
class Status:
    """The state of the receiver.

    Attributes:
        signal: What the demodulator knows of the signal.
        decoder: The counts of packets, and the error rates.
        services: Those that the multiplex's tables have listed so far.
    """

    signal: SignalStatus
    decoder: DecoderStatus
    services: tuple[Service, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        """The keys of the Receiver's `status` message."""
        services = [vars(each) | {"pids": list(each.pids)} for each in self.services]
        return self.signal.as_dict() | vars(self.decoder) | {"services": services}


# The array is [packet, 188]. A Band tells at once of a channel whose first status will take long.
Output = np.ndarray | Status | Band


class Engine(Protocol):
    """Each method is as Receiver's, but gives its outputs one by one."""

    def process(self, samples: np.ndarray, lock_pages: bool) -> Iterator[Output]: ...

    def flush(self) -> Iterator[Output]: ...

    def note_drop(self, sample: int, duration_s: float) -> None: ...

    def recent_samples(self, most: int) -> np.ndarray: ...

    def release(self) -> None: ...

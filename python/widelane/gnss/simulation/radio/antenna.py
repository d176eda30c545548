"""The simulated array with its channels' errors: what it makes of a wave from any direction."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from widelane.array.geometry import LIGHT_MPS, arrival_delays_s
from widelane.gnss.simulation.radio.elements import Elements


class Response(NamedTuple):
    """Each element's delay and complex gain, as [..., element].

    The gains turn a wave as strong as the noise into steps of the converter.
    """

    delays_s: np.ndarray
    gains: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Antenna:
    """The elements, and the radio's channels behind them.

    Attributes:
        elements: Their positions, patterns and coupling.
        noise_counts: Each channel's gain, as its noise's complex RMS in steps of the converter.
        phase_errors_deg: Each channel's phase.
        delay_errors_s: Each channel's delay, which leaves its phase as it is.
    """

    elements: Elements
    noise_counts: np.ndarray
    phase_errors_deg: np.ndarray
    delay_errors_s: np.ndarray

    @property
    def longest_delay_s(self) -> float:
        """No direction gives a delay beyond this, early or late."""
        from_origin_s = np.linalg.norm(self.elements.positions_m, axis=1) / LIGHT_MPS
        return float(np.max(from_origin_s + np.abs(self.delay_errors_s)))

    def response(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Response:
        """The response to plane waves from one direction or several, in the array's own frame."""
        arrival_s = arrival_delays_s(self.elements.positions_m, azimuth_deg, elevation_deg)
        element_gains = self.elements.gains(azimuth_deg, elevation_deg)
        channel_gains = self.noise_counts * np.exp(1j * np.radians(self.phase_errors_deg))
        return Response(arrival_s + self.delay_errors_s, channel_gains * element_gains)

"""The simulated array with its channels' errors: what it makes of a wave from any direction."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from widelane.array.geometry import LIGHT_MPS, arrival_delays_s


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
        positions_m: [element, east north up].
        carrier_hz: The frequency to which the channels are tuned.
        noise_counts: Each channel's gain, as its noise's complex RMS in steps of the converter.
        phase_errors_deg: Each channel's phase.
        delay_errors_s: Each channel's delay, which leaves its phase as it is.
    """

    positions_m: np.ndarray
    carrier_hz: float
    noise_counts: np.ndarray
    phase_errors_deg: np.ndarray
    delay_errors_s: np.ndarray

    @property
    def longest_delay_s(self) -> float:
        """No direction gives a delay beyond this, early or late."""
        from_origin_s = np.linalg.norm(self.positions_m, axis=1) / LIGHT_MPS
        return float(np.max(from_origin_s + np.abs(self.delay_errors_s)))

    def response(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Response:
        """The response to plane waves from one direction or several, in the array's own frame."""
        arrival_s = arrival_delays_s(self.positions_m, azimuth_deg, elevation_deg)
        arrival_phases = np.exp(-2j * np.pi * self.carrier_hz * arrival_s)
        channel_gains = self.noise_counts * np.exp(1j * np.radians(self.phase_errors_deg))
        return Response(arrival_s + self.delay_errors_s, channel_gains * arrival_phases)

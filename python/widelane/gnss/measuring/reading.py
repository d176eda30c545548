"""What a channel measures at one instant."""

from dataclasses import dataclass

from widelane.array.geometry import LIGHT_MPS


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A channel at one instant, before it is known when its signal was sent."""

    period: int  # the number of the code period that is arriving
    into_period_s: float  # how much of it has arrived, by the satellite's clock
    doppler_hz: float
    carrier_cycles: float  # the Doppler's integral since the channel started
    cn0_dbhz: float
    lock_s: float  # for how long the carrier's phase has been unbroken; 0 if it is not followed
    doppler_sigma_hz: float = 0.1  # the deviation of that Doppler's noise
    echo_m: float = 0.0  # about how far an echo may have pulled the code, by the peak's shape

    def pseudorange_m(self, ago_ms: int) -> float:
        """Against a clock by which the arriving period left `ago_ms` before."""
        return LIGHT_MPS * (ago_ms / 1000 - self.into_period_s)

"""The signals that can be received, and the choice among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from widelane.errors import InputError
from widelane.gnss.signals.beidou import B1C
from widelane.gnss.signals.galileo import E1, E5A
from widelane.gnss.signals.gps import L1CA, L5
from widelane.gnss.signals.identity import SatelliteId, satellite_of
from widelane.gnss.signals.signal import L1_HZ, L5_HZ, Signal
from widelane.settings.gnss import AUTO, SIGNAL

# In each band, those that are quickest to find come first.
SIGNALS = {signal.name: signal for signal in (L1CA, E1, B1C, L5, E5A)}
BAND_NAMES = {L1_HZ: "L1", L5_HZ: "L5"}


@dataclass(frozen=True)
class SignalSet:
    """Signals on one carrier, which are received from the same samples.

    A satellite sends at most one of them, so its extended PRN tells the signal too.

    Attributes:
        signals: In the order in which they are sought.
    """

    signals: tuple[Signal, ...]

    def __iter__(self) -> Iterator[Signal]:
        return iter(self.signals)

    def __len__(self) -> int:
        return len(self.signals)

    @property
    def first(self) -> Signal:
        """The one that is sought first, and by which the radio's faults are found."""
        return self.signals[0]

    @property
    def name(self) -> str:
        """What users type to choose them."""
        return ",".join(each.name for each in self.signals)

    @property
    def carrier_hz(self) -> float:
        return self.first.carrier_hz

    @cached_property
    def senders(self) -> dict[SatelliteId, Signal]:
        """Every satellite that may send one of them, and which."""
        return {satellite: signal for signal in self.signals for satellite in signal.satellites}

    def satellite(self, extended_prn: int) -> SatelliteId:
        """InputError is raised unless it sends one of these signals.

        Args:
            extended_prn: The satellite's.
        """
        satellite = satellite_of(extended_prn)
        if satellite not in self.senders:
            raise InputError(f"{satellite} does not send {self.name}")
        return satellite

    def check_rate(self, rate_hz: float) -> float:
        """Return the sample rate, or raise InputError if one of them cannot be received at it.

        Args:
            rate_hz: The sample rate.
        """
        return max(each.check_rate(rate_hz) for each in self.signals)


SignalChoice = SignalSet | Signal | str


def named_signals(signal: SignalChoice) -> list[Signal]:
    """Those of a choice, in the order of SIGNALS. "auto" names them all."""
    if isinstance(signal, SignalSet):
        return list(signal)
    if isinstance(signal, Signal):
        return [signal]
    names = SIGNAL.check(signal).split(",")
    return [each for each in SIGNALS.values() if each.name in names or names == [AUTO]]


def as_signal(signal: Signal | str) -> Signal:
    """The description of one signal that may be given by its name."""
    first, *others = named_signals(signal)
    if others:
        raise InputError(f"signal must be one of {', '.join(SIGNALS)} here, not {signal!r}")
    return first


def choose_signals(
    signal: SignalChoice, rate_hz: float, carrier_hz: float | None = None
) -> SignalSet:
    """The signals to take from one band's samples.

    Args:
        signal: The choice. "auto" takes all that the rate allows.
        rate_hz: The sample rate.
        carrier_hz: The band. By default it is that of the signals, and L1 for "auto".
    """
    named, is_auto = named_signals(signal), _is_auto(signal)
    if carrier_hz is None and not is_auto and len(carriers_of(named)) > 1:
        raise InputError(f"{SignalSet(tuple(named)).name} lie in two bands, and there is one input")
    carrier_hz = carrier_hz or named[0].carrier_hz
    in_band = [each for each in named if each.carrier_hz == carrier_hz]
    if not in_band:
        raise InputError(f"none of the chosen signals lies in the {BAND_NAMES[carrier_hz]} band")
    if is_auto:
        in_band[1:] = [each for each in in_band[1:] if each.fits(rate_hz)]
    chosen = SignalSet(tuple(in_band))
    chosen.check_rate(rate_hz)
    return chosen


def choose_bands(
    signal: SignalChoice, rate_hz: float, l5_rate_hz: float | None
) -> list[tuple[SignalSet, float]]:
    """The signals and the sample rate of one band, or of L1 and then L5."""
    if l5_rate_hz is None:
        bands = [(choose_signals(signal, rate_hz), rate_hz)]
    else:
        rates_hz = {L1_HZ: rate_hz, L5_HZ: l5_rate_hz}
        bands = [(choose_signals(signal, rate, hz), rate) for hz, rate in rates_hz.items()]
    return [(signals, signals.check_rate(rate)) for signals, rate in bands]


def carriers_of(signals: Sequence[Signal]) -> list[float]:
    """Their bands, L1 first."""
    return sorted({each.carrier_hz for each in signals}, reverse=True)


def _is_auto(signal: SignalChoice) -> bool:
    return isinstance(signal, str) and SIGNAL.check(signal) == AUTO

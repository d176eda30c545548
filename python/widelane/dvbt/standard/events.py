"""What the demodulator gives out."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from widelane.dvbt.standard.parameters import Parameters
from widelane.dvbt2.parameters import ListedPlp, T2Parameters


@dataclass(frozen=True)
class SoftBits:
    """A batch of demodulated symbols, ready for a Decoder.

    Attributes:
        parameters: How they were modulated and coded.
        values: int8 [symbol, coded bit], de-interleaved, with any high-priority bits first. A
            positive value stands for 1. During an outage there are no symbols.
        missed_symbols: Those that were sent since the last batch but not demodulated. It is
            negative where it corrects an earlier estimate.
    """

    parameters: Parameters
    values: Any
    missed_symbols: int = 0


@dataclass(frozen=True)
class OtherChannel:
    """A DVB-T channel that was found, but is not the one being received.

    Attributes:
        offset_hz: Its centre, counted from the centre of the sampled band.
        bandwidth_hz: Its width.
        level_db: Its power over that of the channel being received.
    """

    offset_hz: float
    bandwidth_hz: float
    level_db: float


@dataclass(frozen=True, eq=False)
class ImpulseResponse:
    """The paths by which a signal arrives.

    Attributes:
        delays_s: That of each, after the strongest.
        levels_db: Its power over the strongest's.
    """

    delays_s: np.ndarray
    levels_db: np.ndarray

    @staticmethod
    def of(delays_s: np.ndarray, powers: np.ndarray) -> "ImpulseResponse | None":
        """From a delay profile, or None if it has no paths.

        Args:
            delays_s: Counted from any time.
            powers: At each of those, in any unit. Zero is no path.
        """
        is_path = powers > 0
        if not is_path.any():
            return None
        strongest = powers.argmax()
        levels_db = 10 * np.log10(powers[is_path] / powers[strongest])
        return ImpulseResponse(delays_s[is_path] - delays_s[strongest], levels_db)


@dataclass(frozen=True)
class SignalStatus:
    """What is known of the signal. Without lock, all that follows `locked` is None.

    Attributes:
        sample: The input sample up to which this holds.
        locked: Whether a signal is being demodulated.
        parameters: How it is modulated and coded.
        bandwidth_hz: The channel's nominal width.
        cell_id: The transmitter's cell id, or None if it sends none or it has not yet been read.
        inverted: Whether the spectrum is inverted.
        offset_hz: The channel's centre, counted from the centre of the sampled band.
        clock_ppm: The sample clock's error, positive if the samples are too fast.
        mer_db: The modulation error ratio of the data cells.
        cells: One symbol's equalised data cells, for drawing a constellation.
        response: Each carrier's power over the mean of all.
        other_channels: The other DVB-T channels in the sampled band.
        impulse_response: The signal's paths.
        plps: The physical layer pipes of a DVB-T2 signal.
    """

    sample: int
    locked: bool = False
    parameters: Parameters | T2Parameters | None = None
    bandwidth_hz: float | None = None
    cell_id: int | None = None
    inverted: bool | None = None
    offset_hz: float | None = None
    clock_ppm: float | None = None
    mer_db: float | None = None
    cells: np.ndarray | None = field(default=None, repr=False, compare=False)
    response: np.ndarray | None = field(default=None, repr=False, compare=False)
    other_channels: tuple[OtherChannel, ...] | None = None
    impulse_response: ImpulseResponse | None = field(default=None, repr=False, compare=False)
    plps: tuple[ListedPlp, ...] | None = None

    @property
    def standard(self) -> str | None:
        """`dvbt` or `dvbt2`."""
        if self.parameters is None:
            return None
        return "dvbt" if isinstance(self.parameters, Parameters) else "dvbt2"

    def as_dict(self) -> dict[str, Any]:
        """The keys of a `status` message: the parameters are flattened, and arrays left out."""
        result = vars(self) | {"standard": self.standard}
        del result["parameters"], result["cells"], result["response"], result["impulse_response"]
        for name in ("other_channels", "plps"):
            if result[name] is not None:
                result[name] = [vars(each) for each in result[name]]
        for each in (*fields(Parameters), *fields(T2Parameters)):
            result[each.name] = getattr(self.parameters, each.name, None)
        return result


Event = SoftBits | SignalStatus

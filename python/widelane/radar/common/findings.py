"""What an imager found in its data, and reports with the image."""

from dataclasses import dataclass

import numpy as np

from widelane.radar.common.values import TINY_FLOAT64

_ROUNDING_POWER = 1e-14  # float32's relative error, squared: no true ratio of powers is smaller


@dataclass(frozen=True)
class RemovedEcho:
    """The constant echo that was subtracted as the instrument's own.

    Attributes:
        level_db: Its power over that of the rest of the data.
        range_m: Where it is strongest, or None if the band is too narrow to tell.
    """

    level_db: float
    range_m: float | None

    @classmethod
    def of(cls, power: float, rest_power: float, range_m: float | None) -> "RemovedEcho":
        """Describe an echo by its power. The level is finite even if a power is zero.

        Args:
            power: The echo's mean power.
            rest_power: The mean power of the data without it.
            range_m: Where it is strongest, or None.
        """
        rest_power = max(rest_power, _ROUNDING_POWER * power, TINY_FLOAT64)
        ratio = max(power / rest_power, _ROUNDING_POWER)
        return cls(level_db=float(10 * np.log10(ratio)), range_m=range_m)

    def __str__(self) -> str:
        text = f"removed a constant echo, {self.level_db:+.1f} dB against the scene"
        return text if self.range_m is None else f"{text} and strongest at {self.range_m:.3g} m"


@dataclass(frozen=True)
class Beam:
    """The directions in which a stripmap's pulses count: a cone about the flight direction.

    A direction is given by its cosine against the heading, which is the sine of its angle from
    broadside.

    Attributes:
        heading: The flight direction, as a unit vector.
        centre: The direction cosine of the beam's middle.
        half_width: How far the cosine may differ from that before a pulse's weight is one half.
    """

    heading: tuple[float, ...]
    centre: float
    half_width: float

    def summary(self) -> dict[str, float]:
        """The beam as the settings would state it: `beamwidth_deg` and `squint_deg`."""
        sines = np.clip([self.centre - self.half_width, self.centre + self.half_width], -1, 1)
        low_deg, high_deg = np.degrees(np.arcsin(sines)).tolist()
        return {"beamwidth_deg": high_deg - low_deg, "squint_deg": (low_deg + high_deg) / 2}


@dataclass(frozen=True)
class Correction:
    """What autofocus found. Both arrays are zero if the scene bears out no error.

    Attributes:
        path_m: What to add to the antenna's positions, as [pulse, 3].
        phase_rad: Each pulse is to be multiplied by exp(j·phase_rad).
        entropy_before: The entropy of the image without the correction.
    """

    path_m: np.ndarray
    phase_rad: np.ndarray
    entropy_before: float

    def summary(self) -> dict[str, float]:
        """The size of the correction, in a few numbers."""
        sizes_m = np.linalg.norm(self.path_m, axis=1)
        return {
            "entropy_before": self.entropy_before,
            "path_peak_m": float(sizes_m.max()),
            "path_rms_m": float(np.sqrt(np.mean(sizes_m**2))),
            "phase_rms_rad": float(np.sqrt(np.mean(self.phase_rad**2))),
        }

"""What a planar scan is, and how it is to be imaged."""

from dataclasses import dataclass, field
from typing import Any

from widelane.radar.common.spans import Span
from widelane.settings.mmwave import PADDING, PATTERN, SERPENTINE
from widelane.settings.radar import APERTURE_WINDOW, BACKGROUND, DELAY, PERMITTIVITY, WINDOW


@dataclass(frozen=True, kw_only=True)
class MigrationSettings:
    """The settings of a RangeMigration, which checks them.

    Attributes:
        points: The positions of the scan along x and y.
        step_m: The distance between neighbouring positions: one value, or one for x and one for y.
        frequencies_hz: The evenly spaced frequencies, rising or falling.
        distance_m: From the aperture to the middle of the scene, where interpolation is exact.
        depths_m: The start, stop and step of the volume's z. The default is what is unambiguous
            about the distance, in steps that suit the band and the depth of focus; for one
            frequency it is the distance alone.
        conjugate: The samples follow exp(+j2kR), as an FMCW radar's do, and not exp(−j2kR). With
            None the focus shows which.
        delay_s: The instrument's own delay, there and back.
        background: What to subtract: a scan or one sweep as recorded, "mean" for the scan's own
            mean sweep, "auto" for the instrument's own echo in each scan, or "none".
        calibration: The instrument's response at each frequency as recorded, to divide by.
        serpentine: The axis along which every other line ran backwards: "x", "y", "none", or
            "auto" to find it.
        window: The taper across the band: "none", "taylor", "hamming", "hann" or "blackman".
        aperture_window: The taper across x and y.
        padding: Widens the transform so many times against wrap-around. With 0 it is as wide as
            each scan's echoes need.
        permittivity: That of the medium in which the antenna and the scene lie, relative to air's.
        pattern_deg: Evens out the gain of an antenna with this one-way half-power width, unless 0.
    """

    points: tuple[int, int]
    step_m: Any
    frequencies_hz: Any = field(repr=False)
    distance_m: float
    depths_m: Span | None = None
    conjugate: bool | None = None
    delay_s: float = DELAY.default
    background: Any = field(default=BACKGROUND.default, repr=False)
    calibration: Any = field(default=None, repr=False)
    serpentine: str = SERPENTINE.default
    window: str = WINDOW.default
    aperture_window: str = APERTURE_WINDOW.default
    padding: float = PADDING.default
    permittivity: float = PERMITTIVITY.default
    pattern_deg: float = PATTERN.default

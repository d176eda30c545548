"""How a SAR image is to be formed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from widelane.errors import InputError, check_range
from widelane.radar.common.spans import FARTHEST_M
from widelane.radar.common.values import are_finite_numbers
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.radar import APERTURE_WINDOW, BACKGROUND, DELAY, PERMITTIVITY, WINDOW
from widelane.settings.sar import (
    BEAMWIDTH,
    INTERPOLATION,
    MEMORY,
    MERGE_BASE,
    METHOD,
    SQUINT,
    TILE_PIXELS,
)


@dataclass(frozen=True, kw_only=True)
class SarSettings:
    """The settings of a SarImager. They are checked when this is made.

    Attributes:
        method: "ffbp" for fast factorized back-projection, or "gbp" for the exact global one.
        merge_base: The subapertures that FFBP merges at once.
        interpolation: How FFBP reads between samples: "sinc", "cubic", "linear" or "nearest".
        window: The taper across the band: "none", "taylor", "hamming", "hann" or "blackman".
        aperture_window: The taper across the pulses of a spotlight.
        beamwidth_deg: A stripmap's beam, which limits each pixel to the pulses that lit it. With 0
            the pulses show whether they are a stripmap's, and 180 takes them all.
        squint_deg: How far ahead of broadside that beam points.
        background: What to subtract from each pulse: a pulse as recorded, "mean" for their mean,
            "auto" for the instrument's own echo, or "none".
        delay_s: The instrument's own delay, there and back.
        permittivity: That of the medium in which the pixels lie, relative to air's.
        surface_m: The z of that medium's flat top. Without it, the antennas are in the medium too.
        pattern_deg: To even out the antenna's gain: its one-way half-power widths along the path
            and across it, and how far below the horizon it points.
        autofocus: Whether to find and correct errors of the path and the phase.
        memory_bytes: The cap on the image, the pulses and the workspace together.
        tile_pixels: The longest side of a tile, or 0 for what suits the device.
        device: "cpu", "cuda", or "auto" for whichever is faster.
        threads: The threads of the CPU kernels.
    """

    method: str = METHOD.default
    merge_base: int = MERGE_BASE.default
    interpolation: str = INTERPOLATION.default
    window: str = WINDOW.default
    aperture_window: str = APERTURE_WINDOW.default
    beamwidth_deg: float = BEAMWIDTH.default
    squint_deg: float = SQUINT.default
    background: Any = field(default=BACKGROUND.default, repr=False)
    delay_s: float = DELAY.default
    permittivity: float = PERMITTIVITY.default
    surface_m: float | None = None
    pattern_deg: Sequence[float] = ()
    autofocus: bool = False
    memory_bytes: float = MEMORY.default
    tile_pixels: int = TILE_PIXELS.default
    device: str = DEVICE.default
    threads: int = THREADS.default

    def __post_init__(self) -> None:
        METHOD.check(self.method)
        INTERPOLATION.check(self.interpolation)
        WINDOW.check(self.window)
        APERTURE_WINDOW.check(self.aperture_window)
        DEVICE.check(self.device)
        BEAMWIDTH.check(self.beamwidth_deg)
        SQUINT.check(self.squint_deg)
        DELAY.check(self.delay_s)
        PERMITTIVITY.check(self.permittivity)
        if self.surface_m is not None:
            check_range("surface_m", self.surface_m, -FARTHEST_M, FARTHEST_M)
        if len(self.pattern_deg) not in (0, 3):
            raise InputError("the pattern must be two beamwidths and a depression, in degrees")
        for angle_deg, least_deg in zip(self.pattern_deg, (1e-3, 1e-3, -90)):
            check_range("an angle of the pattern", angle_deg, least_deg, 180)
        MEMORY.check(self.memory_bytes)
        if isinstance(self.background, str):
            BACKGROUND.check(self.background)
        elif not are_finite_numbers(np.asarray(self.background)):
            raise InputError("the background must be finite numbers")
        if self.squint_deg and not self.beamwidth_deg:
            raise InputError("a squint needs a beamwidth")
        # A count may be given as a whole float, and is kept as an int.
        object.__setattr__(self, "merge_base", MERGE_BASE.check(self.merge_base))
        object.__setattr__(self, "threads", THREADS.check(self.threads))
        if self.tile_pixels:
            object.__setattr__(self, "tile_pixels", TILE_PIXELS.check(self.tile_pixels))

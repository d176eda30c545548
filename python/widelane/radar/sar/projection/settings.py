"""How a SAR image is to be formed."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from widelane.errors import InputError, check_choice, check_count, check_range
from widelane.radar.common.windows import WINDOWS
from widelane.radar.sar.projection.interpolation import INTERPOLATIONS
from widelane.settings.common import DEVICE

METHODS = ("ffbp", "gbp")
BACKGROUNDS = ("auto", "none", "mean")


@dataclass(frozen=True, kw_only=True)
class SarSettings:
    """`merge_base` and `interpolation` are FFBP's.

    `window` tapers the band, and `aperture_window` the pulses of a spotlight. For a stripmap,
    `beamwidth_deg` limits each pixel to the pulses that lit it, about a direction `squint_deg`
    ahead of broadside. With 0, the pulses show whether they are a stripmap's; 180 takes them all.

    `background` is a pulse to subtract from each, as recorded; "mean" for their mean; "none"; or
    "auto" for the instrument's own echo. `delay_s` is the instrument's, there and back.

    `memory_bytes` caps the image, pulses and workspace together. `tile_pixels` is the longest side
    of a tile, or 0 for what suits the device.
    """

    method: str = "ffbp"
    merge_base: int = 4
    interpolation: str = "sinc"
    window: str = "none"
    aperture_window: str = "none"
    beamwidth_deg: float = 0.0
    squint_deg: float = 0.0
    background: Any = field(default="auto", repr=False)
    delay_s: float = 0.0
    autofocus: bool = False
    memory_bytes: float = 4e9
    tile_pixels: int = 0
    device: str = "auto"
    threads: int = 1

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("interpolation", self.interpolation, INTERPOLATIONS)
        check_choice("window", self.window, WINDOWS)
        check_choice("aperture_window", self.aperture_window, WINDOWS)
        DEVICE.check(self.device)
        check_range("beamwidth_deg", self.beamwidth_deg, 0, 180)
        check_range("squint_deg", self.squint_deg, -80, 80)
        check_range("the delay in seconds", self.delay_s, -1e-3, 1e-3)
        if isinstance(self.background, str):
            check_choice("the background", self.background, BACKGROUNDS)
        else:
            pulse = np.asarray(self.background)
            if pulse.dtype.kind not in "iufc" or not (np.abs(pulse) < 1e18).all():
                raise InputError("the background must be finite numbers")
        check_range("the memory cap in bytes", self.memory_bytes, 1e6, 1e15)
        if self.squint_deg and not self.beamwidth_deg:
            raise InputError("a squint needs a beamwidth")
        whole = {
            "merge_base": check_count("merge_base", self.merge_base, 2, 64),
            "tile_pixels": self.tile_pixels
            and check_count("tile_pixels", self.tile_pixels, 32, 16384),
            "threads": check_count("threads", self.threads, 1, 256),
        }
        for name, value in whole.items():
            object.__setattr__(self, name, value)

"""What the receiver reports of jammers, spoofers and an overdriven converter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from widelane.array.direction import DirectionFinder
from widelane.array.subspace import Subspaces
from widelane.dsp.rows import Rows, as_complex

_OWN_RESIDUE = 10**-2.5  # what unequal channels can leave of a jammer in other directions

_LEVEL_SAMPLES = 1024

# Clipping.
_LEAST_CLIPPED = 8  # values on the rail; fewer can be chance
_PILE_UP = 3  # times the values on the level below, which would hold more if nothing clipped
_MOST_COARSE_LEVELS = 24  # above zero; a converter of five bits or fewer is meant to clip


@dataclass(frozen=True)
class JammerReport:
    """A jammer that the array sees, or that is excised.

    Attributes:
        jn_db: Its power over the noise's, for one element and in the code's band.
        azimuth_deg: Where it is, once the array is calibrated.
        elevation_deg: Likewise.
        band: "L1" or "L5", in a receiver that has both.
    """

    jn_db: float
    azimuth_deg: float | None = None
    elevation_deg: float | None = None
    band: str | None = None

    def __str__(self) -> str:
        text = f"jammer{_in_band(self.band)}: {self.jn_db:.0f} dB over the noise"
        if self.azimuth_deg is None or self.elevation_deg is None:
            return text
        return f"{text}, at azimuth {self.azimuth_deg:.0f} and elevation {self.elevation_deg:.0f}"


@dataclass(frozen=True)
class SpooferReport:
    """A spoofer or a repeater.

    Attributes:
        prns: The extended PRNs that it is known to send.
        sign: How it shows: "one_direction" to an array, and else as a reason for having no fix.
        nulled: Whether the array nulls it.
        azimuth_deg: Where it is, once the array is calibrated.
        elevation_deg: Likewise.
        band: "L1" or "L5", in a receiver that has both.
    """

    prns: list[int]
    sign: str
    nulled: bool
    azimuth_deg: float | None = None
    elevation_deg: float | None = None
    band: str | None = None

    def __str__(self) -> str:
        text = f"spoofer{_in_band(self.band)}: {len(self.prns)} codes, "
        text += "nulled" if self.nulled else f"by {self.sign.replace('_', ' ')}"
        if self.azimuth_deg is None or self.elevation_deg is None:
            return text
        return f"{text}, at azimuth {self.azimuth_deg:.0f} and elevation {self.elevation_deg:.0f}"


def _in_band(band: str | None) -> str:
    return f" in {band}" if band else ""


def discount_residue(received: Subspaces, filtered: Subspaces) -> None:
    """Count a much weaker wavefront as a jammer only if it also passes the space-time filter."""
    received.jammers = min(received.jammers, max(_comparable(received), filtered.jammers))


def _comparable(space: Subspaces) -> int:
    """How many wavefronts are too strong to be a residue of the strongest."""
    return int(np.count_nonzero(space.ratios > _OWN_RESIDUE * space.ratios.max(initial=0)))


def report_jammers(
    space: Subspaces, finder: DirectionFinder | None, gains: np.ndarray | None
) -> list[JammerReport]:
    """Strongest first."""
    powers_db = space.powers_db()
    if finder and gains is not None:
        # If not all can be located, the strong ones may still be.
        strong = min(_comparable(space), space.jammers)
        for count in sorted({space.jammers, strong}, reverse=True):
            if found := finder.find(space, count, gains):
                located = [JammerReport(float(db), float(az), float(el)) for az, el, db in found]
                located.sort(key=lambda report: -report.jn_db)
                return located + [JammerReport(db) for db in powers_db[count:]]
    return [JammerReport(db) for db in powers_db]


def without_spoofers(
    jammers: list[JammerReport], nulls: Sequence[np.ndarray], space: Subspaces
) -> list[JammerReport]:
    """The reports, strongest first, less those of the wavefronts that are loud spoofers."""
    if not space.jammers:
        return jammers
    wavefronts = {int(np.abs(space.direction(null)).argmax()) for null in nulls}
    loud = {index for index in wavefronts if index < space.jammers}
    return [report for index, report in enumerate(jammers) if index not in loud]


def level_dbfs(rows: Rows) -> float:
    """The strongest element's power over full scale, without its mean. Silence gives -300."""
    samples = as_complex(np.concatenate([row[:_LEVEL_SAMPLES] for row in rows]))
    power = float(samples.reshape(len(rows), -1).var(axis=1).max())
    return float(10 * np.log10(power + 1e-30))


def clipped_share(rows: Rows) -> float:
    """The share of the worst element's values that lie on a rail, whatever the converter's size."""
    return min(max(map(_share_on_rails, rows), default=0.0), 1.0)


def _share_on_rails(row: np.ndarray) -> float:
    """The upper rail is counted, and the lower taken to hold as many."""
    values = row.ravel() if row.ndim == 2 else row.view(np.float32)
    rail = values.max(initial=0)
    on_rail = np.count_nonzero(values == rail)
    if not rail > 0 or on_rail < _LEAST_CLIPPED:
        return 0.0
    level_below = values[values < rail].max(initial=0)
    is_piled_up = on_rail > _PILE_UP * np.count_nonzero(values == level_below)
    is_fine = len(np.unique(values[values > 0])) > _MOST_COARSE_LEVELS
    return 2 * on_rail / len(values) if is_piled_up and is_fine else 0.0

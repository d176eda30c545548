"""What the receiver reports of jammers, spoofers and an overdriven converter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from widelane.array.direction import DirectionFinder
from widelane.array.subspace import Subspaces
from widelane.dsp.rows import Rows

_OWN_RESIDUE = 10**-2.5  # what unequal channels can leave of a jammer in other directions
_SAME_SIGNATURE = 0.98
_LEAST_SPOOFED = 4
_FINEST_COARSE_STEP = 1 / 24  # of the rail; a converter of five bits or fewer is meant to clip
_LEAST_CLIPPED = 8


@dataclass(frozen=True)
class JammerReport:
    """J/N is per element, in the code's band. A direction needs a calibrated array."""

    jn_db: float
    azimuth_deg: float | None = None
    elevation_deg: float | None = None

    def __str__(self) -> str:
        text = f"jammer: {self.jn_db:.0f} dB over the noise"
        if self.azimuth_deg is None or self.elevation_deg is None:
            return text
        return f"{text}, at azimuth {self.azimuth_deg:.0f} and elevation {self.elevation_deg:.0f}"


def discount_residue(received: Subspaces, filtered: Subspaces) -> None:
    """Count a much weaker wavefront as a jammer only if it also passes the space-time filter."""
    received.jammers = min(received.jammers, max(_comparable(received), filtered.jammers))


def _comparable(space: Subspaces) -> int:
    return int(np.count_nonzero(space.ratios > _OWN_RESIDUE * space.ratios.max(initial=0)))


def report_jammers(
    space: Subspaces, finder: DirectionFinder | None, gains: np.ndarray | None
) -> list[JammerReport]:
    """Strongest first."""
    powers_db = space.powers_db()
    if finder and gains is not None:
        for count in sorted({space.jammers, min(_comparable(space), space.jammers)}, reverse=True):
            if found := finder.find(space, count, gains):
                located = [JammerReport(float(db), float(az), float(el)) for az, el, db in found]
                located.sort(key=lambda report: -report.jn_db)
                return located + [JammerReport(db) for db in powers_db[count:]]
    return [JammerReport(db) for db in powers_db]


def spoofed_prns(prns: Sequence[int], steering: np.ndarray, space: Subspaces) -> list[int]:
    """The largest group that shares a signature, if it is four or more and a third of all."""
    if len(prns) < _LEAST_SPOOFED or space.free < 2:
        return []
    vectors = space.equalised(steering)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
    # With two free directions a signature is a point on a sphere, and chance meetings are common.
    bound = _SAME_SIGNATURE if space.free > 2 else _SAME_SIGNATURE**0.1
    alike = np.abs(vectors @ vectors.conj().T) ** 2 > bound
    group = np.flatnonzero(alike[alike.sum(axis=1).argmax()])
    return [prns[i] for i in group] if len(group) >= max(_LEAST_SPOOFED, len(prns) / 3) else []


def clipped_share(rows: Rows) -> float:
    """The share of the worst element's values that lie on a rail, whatever the converter's size."""
    worst = 0.0
    for row in rows:
        values = row.ravel() if row.ndim == 2 else row.view(np.float32)
        rail = values.max(initial=0)
        on_rail = np.count_nonzero(values == rail)
        if rail > 0 and on_rail >= _LEAST_CLIPPED:
            below = values[values < rail].max(initial=0)
            piled_up = on_rail > 3 * np.count_nonzero(values == below)
            fine = len(np.unique(values[values > 0])) * _FINEST_COARSE_STEP > 1
            worst = max(worst, 2 * on_rail / len(values) if piled_up and fine else 0)
    return min(worst, 1.0)

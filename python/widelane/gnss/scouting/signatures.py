"""Finds the spatial signature that many codes share, as those of a spoofer or a repeater do.

Each code has been despread, so this works far below the noise. A code's arrivals span one
direction, or two where a false signal lies on the true one. The signature is the direction that
lies in most of those spans. All directions are whitened, which takes the jammers out of them.
"""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from widelane.array.subspace import Subspaces
from widelane.gnss.signals.identity import SatelliteId, System
from widelane.gnss.signals.signal import Signal

LEAST_CODES = 4  # a false fix needs as many

# A misfit is the share of a direction's power that lies outside a span.
_CROSS_CORRELATION_MISFIT = 0.01  # what other codes can add
_NOISE_MISFITS = 3.0  # times the mean misfit that noise adds
_WORST_MISFIT = 0.1
_LEAST_MISFIT = 1e-3
_USUAL_MISFIT = 0.25  # between two satellites, on a small array
_UNMOVED = 0.97  # the squared correlation of a signature with its earlier self
_REFINING_ROUNDS = 4
_LEAST_ELEMENTS = 3  # on fewer, true satellites often have one signature, or nearly
# These are natural logarithms of odds against a chance meeting of true satellites.
_CERTAIN = math.log(1e4)
_ARRIVES_TWICE = 2.0
_ONE_SYSTEM = 12  # satellites in view, for which those odds were chosen

_HALF_JAMMED = 4.0  # over the quietest direction, as between two jammers that are near each other
_HEARD_SHARE = 0.05  # of the strongest element's power
_SHARED_NOISE = 1.25  # over the noise of the other directions
_LOUD_SHARE, _LOUD_DBHZ = 0.55, 55.0
_BURYING_DBHZ = 45.5  # for codes of 1,023 chips: 12 dB over the weakest that a search finds
_FAST_CHIPS_HZ, _LOSS_OF_FAST_CHIPS = 5e6, 1.5  # with two samples a chip, C/N0 reads this much low
_POWER_IN_CHIP_SUMS = 0.7  # of a code's, when the sums are not aligned with its chips


class Arrival(NamedTuple):
    """How one peak of a code reaches the array."""

    satellite: SatelliteId
    span: np.ndarray  # [one or two, dimension]: orthonormal and whitened, the stronger first
    snr: float  # with which the weaker was measured
    cn0_dbhz: float


class Signature(NamedTuple):
    """A direction that many codes share."""

    vector: np.ndarray  # [element]
    direction: np.ndarray  # whitened, with a length of one
    members: list[int]  # the indices of the arrivals that hold it
    loudness: float  # of all that comes from there, over the noise


def apart_from(signature: Signature, arrivals: Sequence[Arrival]) -> list[int]:
    """The indices of the arrivals that are nowhere near a signature."""
    fits = (np.linalg.norm(each.span.conj() @ signature.direction) ** 2 for each in arrivals)
    return [index for index, fit in enumerate(fits) if fit < 1 - _WORST_MISFIT]


def find_signature(
    arrivals: Sequence[Arrival],
    space: Subspaces,
    known: Sequence[int] = (),
    nulls: Sequence[np.ndarray] = (),
) -> Signature | None:
    """The one that chance explains least, if any.

    The `known` arrivals are false already, and the `nulls` are signatures that were found before.
    Less evidence will do to find those again.
    """
    if len(arrivals) < 2 or len(space.live) < 2:
        return None
    noise = _NOISE_MISFITS * (len(space.live) - 1) / np.array([each.snr for each in arrivals])
    tolerances = _CROSS_CORRELATION_MISFIT + noise
    tolerances[tolerances > _WORST_MISFIT] = -1  # too weak to belong
    projectors = np.array([each.span.T @ each.span.conj() for each in arrivals])
    best_score, best = _CERTAIN, None
    earlier = [space.direction(each) for each in nulls]
    for seed in [*earlier, *_seeds(arrivals, projectors, known)]:
        direction, misfit = _refine(seed, projectors, tolerances)
        members = np.flatnonzero(misfit < tolerances).tolist()
        if len(members) < 2:
            continue
        signature = _describe(direction, members, float(misfit[members].mean()), space)
        score = (
            _evidence(arrivals, signature, misfit, space) if _can_be_told(signature, space) else 0
        )
        is_earlier = any(abs(np.vdot(each, direction)) ** 2 > _UNMOVED for each in earlier)
        false_members = len(set(known).intersection(members))
        if len(space.live) < _LEAST_ELEMENTS:
            goes_on = false_members >= LEAST_CODES
        else:
            goes_on = false_members >= 2 or (is_earlier and len(members) >= LEAST_CODES)
        if goes_on:
            score = max(score, _CERTAIN) + len(members)
        if score > best_score:
            best_score, best = score, signature
    return best


def is_one_antenna(signature: Signature, arrivals: Sequence[Arrival], signal: Signal) -> bool:
    """Whether all codes come one way together with much noise, as they do through a splitter."""
    members = [arrivals[index] for index in signature.members]
    others = len(arrivals) - len(members)
    if others >= max(LEAST_CODES, len(members) / 3) or signature.loudness < _SHARED_NOISE:
        return False
    if are_spread([each._replace(span=each.span[1:]) for each in members if len(each.span) > 1]):
        return False  # the sky lies beneath them
    share = code_share([each.cn0_dbhz for each in members], signal)
    return share < (1 - 1 / signature.loudness) / 2


def code_share(cn0_dbhz: Sequence[float], signal: Signal) -> float:
    """The share of a beam's power that is due to some signals, given their C/N0 in it."""
    total_hz = sum(10 ** (each / 10) for each in cn0_dbhz) * len(signal.components)
    if signal.chip_rate_hz > _FAST_CHIPS_HZ:
        total_hz *= _LOSS_OF_FAST_CHIPS
    return _POWER_IN_CHIP_SUMS * total_hz / signal.chip_rate_hz


def are_loud(cn0_dbhz: Sequence[float], signal: Signal) -> bool:
    """Whether some signals are stronger on one antenna than the sky's ever are."""
    return code_share(cn0_dbhz, signal) > _LOUD_SHARE or median(cn0_dbhz or [0]) > _LOUD_DBHZ


def could_bury(cn0_dbhz: Sequence[float], signal: Signal) -> bool:
    """Whether some signals' cross-correlation could hide ones that a search would else find."""
    longer_db = 5 * math.log10(signal.code_chips / 1023)
    return median(cn0_dbhz or [0]) > _BURYING_DBHZ + longer_db


def are_spread(arrivals: Sequence[Arrival]) -> bool:
    """Whether they come from many directions, as the sky's do."""
    if len(arrivals) < LEAST_CODES:
        return False
    directions = np.array([each.span[0] for each in arrivals])
    return bool(np.linalg.norm(directions, 2) ** 2 < (1 - _USUAL_MISFIT) * len(arrivals))


def dominant_signature(arrivals: Sequence[Arrival], space: Subspaces) -> Signature | None:
    """The direction that outweighs all others in the arrivals, if one does.

    It is roughly that of a spoofer whose signals lie on the true ones and are the stronger.
    """
    has_room = len(space.live) >= _LEAST_ELEMENTS and space.free > 1
    if len(arrivals) < LEAST_CODES or not has_room or are_spread(arrivals):
        return None
    directions = np.array([each.span[0] for each in arrivals])
    _, strengths, rows = np.linalg.svd(directions)
    misfit = 1 - strengths[0] ** 2 / len(arrivals)
    return _describe(rows[0], list(range(len(arrivals))), misfit, space)


def _seeds(
    arrivals: Sequence[Arrival], projectors: np.ndarray, known: Sequence[int]
) -> list[np.ndarray]:
    """The directions that are worth refining. Under a clean sky there are none."""
    strongest = np.array([each.span[0] for each in arrivals])
    is_near = np.abs(strongest @ strongest.conj().T) ** 2 > 1 - _WORST_MISFIT
    crowded = np.flatnonzero(is_near.sum(axis=1) >= LEAST_CODES).tolist()
    seeds, covered = [], np.zeros(len(arrivals), bool)
    for index in [*known, *sorted(crowded, key=lambda index: -arrivals[index].snr)]:
        if not covered[index]:
            seeds.append(strongest[index])
            covered |= np.abs(strongest @ strongest[index].conj()) ** 2 > 1 - _WORST_MISFIT / 5
    is_mixed = np.array([len(each.span) > 1 for each in arrivals])
    if is_mixed.sum() >= LEAST_CODES:
        seeds.append(np.linalg.eigh(projectors[is_mixed].sum(axis=0))[1][:, -1])
    return seeds


def _refine(
    direction: np.ndarray, projectors: np.ndarray, tolerances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The nearby direction that fits the most spans, and its misfit with each."""
    for _ in range(_REFINING_ROUNDS):
        misfit = 1 - (projectors @ direction @ direction.conj()).real
        weights = np.maximum(tolerances, 0) / (misfit + np.abs(tolerances)) ** 2
        direction = np.linalg.eigh(np.tensordot(weights, projectors, 1))[1][:, -1]
    return direction, 1 - (projectors @ direction @ direction.conj()).real


def _describe(
    direction: np.ndarray, members: list[int], misfit: float, space: Subspaces
) -> Signature:
    # What little lies along a jammer is noise, which would be large in the elements' own terms.
    powers = np.abs(direction) ** 2
    is_noise = (np.arange(len(direction)) < space.jammers) & (powers < misfit / len(members))
    vector = space.unwhitened(np.where(is_noise, 0, direction))
    loudness = 1 / float(powers @ (1 / space.ratios))
    return Signature(vector / np.linalg.norm(vector), direction, members, loudness)


def _can_be_told(signature: Signature, space: Subspaces) -> bool:
    """False where true satellites are bound to look alike."""
    # With all other directions jammed, everything is seen in the last.
    is_last_alone = space.free < 2 or space.ratios[-2] > _HALF_JAMMED
    if is_last_alone and abs(signature.direction[-1]) ** 2 > 0.5:
        return False
    # An antenna may be unplugged, or one channel's phase or delay may differ from the rest.
    elements = space.whitened(np.eye(len(signature.vector))[space.live])
    elements /= np.linalg.norm(elements, axis=1, keepdims=True)
    if space.jammers and signature.loudness < space.ratios[space.jammers - 1] / 2:
        return bool(
            np.abs(elements.conj() @ signature.direction).max() ** 2 < 1 - _CROSS_CORRELATION_MISFIT
        )
    powers = np.abs(space.equalised(signature.vector)) ** 2
    return bool(np.count_nonzero(powers > _HEARD_SHARE * powers.max()) > len(powers) / 2)


def _evidence(
    arrivals: Sequence[Arrival], signature: Signature, misfit: np.ndarray, space: Subspaces
) -> float:
    """The score of the system that is the most suspect, or that of a typical share of them all.

    Jammers can make half the sky look alike, and more satellites in that half are no more proof.
    """
    systems = {each.satellite.system for each in arrivals}
    whole = _score(arrivals, signature, misfit, space)
    if len(systems - {System.QZSS}) < 2:
        return whole
    scores = [whole * min(_ONE_SYSTEM / len({each.satellite for each in arrivals}), 1)]
    for system in systems:
        own = [index for index, each in enumerate(arrivals) if each.satellite.system == system]
        members = [place for place, index in enumerate(own) if index in signature.members]
        part = signature._replace(members=members)
        scores.append(_score([arrivals[index] for index in own], part, misfit[own], space))
    return max(scores)


def _score(
    arrivals: Sequence[Arrival], signature: Signature, misfit: np.ndarray, space: Subspaces
) -> float:
    """The logarithm of the odds against so many true satellites fitting one direction so well."""
    members = signature.members
    satellites = {arrivals[index].satellite for index in members}
    if len(satellites) < LEAST_CODES:
        return 0.0
    # The direction's own dimension counts, even if it is loud enough to be taken for a jammer's.
    loud_share = float(np.sum(np.abs(signature.direction[: space.jammers]) ** 2))
    dimensions = space.free + (loud_share > 0.5)
    surprises = []
    for index in members:
        # With one dimension to spare, as on a line of elements, a near miss is far more likely.
        spare = dimensions - len(arrivals[index].span)
        exponent = 0.0 if spare < 1 else 0.5 if spare == 1 else 0.75
        surprises.append(exponent * math.log(_USUAL_MISFIT / max(misfit[index], _LEAST_MISFIT)))
    # The direction was chosen to fit one arrival, or two if they are mixed.
    chosen = max(len(arrivals[index].span) for index in members)
    others = {each.satellite for index, each in enumerate(arrivals) if index not in members}
    choices = math.comb(len(satellites | others), len(satellites))
    score = sum(sorted(surprises)[:-chosen]) - math.log(choices)
    return score + _ARRIVES_TWICE * len(satellites & others)

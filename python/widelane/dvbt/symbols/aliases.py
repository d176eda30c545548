"""Tells each path's true delay from its aliases.

Pilots lie on every third carrier, so they give a delay only modulo a third of a symbol. The TPS
carriers lie between them, and tell which third each path is in. Delays are counted in bins of the
pilots' impulse response, whose length is that third.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from widelane.dvbt.standard.frame import PILOT_BOOST, PILOT_SPACING, Frame

_KAISER_BETA = 8  # side lobes 58 dB down, so that a strong path hides no weak one
_LEAST_TAPER = 0.1  # nearer the band's edges, the taper leaves too little of a TPS carrier
_MOST_OVER_MEDIAN = 2  # a TPS carrier's power is held to this many times the median carrier's
_MOST_CLUSTERS = 24  # bounds the work of choosing their thirds
_LEAST_EVIDENCE = 6.0  # the log-likelihood ratio that moves a cluster to another third
_GOOD_FIT = 1.25  # an error within 1 dB of the noise


@cache
def pilot_taper(length: int) -> np.ndarray:
    """The window across the pilots, before their inverse FFT."""
    return np.kaiser(length, _KAISER_BETA).astype(np.float32)


class TpsObservation:
    """The channel on the TPS carriers, against which guesses of the delays are tested.

    Args:
        frame: The symbols' carriers.
        response: [symbol, bin]: the impulse response from their tapered pilots.
        tps_cells: [symbol, TPS carrier]: their cells there.

    Attributes:
        bins: Those in a third of a symbol.
        seen: [symbol, usable TPS carrier]: the channel, times that symbol's unknown TPS sign.
    """

    def __init__(self, frame: Frame, response: np.ndarray, tps_cells: np.ndarray) -> None:
        self._response = response
        self.bins = response.shape[1]
        usable = _usable_tps(frame)
        self._carriers = usable.carriers
        seen = tps_cells[:, usable.columns] * usable.signs
        # A carrier under a tone must not outvote the others.
        power = np.mean(seen.real**2 + seen.imag**2, axis=0) + 1e-20
        median = np.sort(power)[len(power) // 2]
        weights = np.sqrt(np.minimum(_MOST_OVER_MEDIAN * median / power, 1))
        self.seen = seen * weights
        self._gains = weights / usable.tapers

    def predict(self, delays: np.ndarray) -> np.ndarray:
        """What the paths in these bins would make of `seen`, if those are their true delays."""
        symbol_bins = PILOT_SPACING * self.bins
        phasors = _roots_of_unity(symbol_bins)[np.outer(delays, self._carriers) % symbol_bins]
        return self._response[:, delays % self.bins] @ phasors * self._gains

    def error(self, delays: np.ndarray) -> float:
        """The mean power that predict() leaves unexplained."""
        predicted = self.predict(delays)
        signs = np.sign(np.sum(predicted * self.seen.conj(), axis=1, keepdims=True).real)
        return float(np.mean(np.abs(self.seen - signs * predicted) ** 2))

    def predict_each_third(self, delays: np.ndarray) -> np.ndarray:
        """predict() for paths that are 0, 1 and 2 thirds of a symbol later."""
        thirds = _roots_of_unity(3)[np.outer(np.arange(3), self._carriers) % 3]
        return self.predict(delays) * thirds[:, None]


def true_delays(
    observation: TpsObservation,
    delays: np.ndarray,
    powers: np.ndarray,
    *,
    guard_bins: float,
    noise_power: float,
) -> np.ndarray:
    """Move each path by the thirds of a symbol that make it fit the TPS carriers.

    Args:
        observation: The TPS carriers.
        delays: The bins that hold a path, in rising order.
        powers: The power in each of them.
        guard_bins: The guard's length.
        noise_power: That on a carrier, or 0 if it is not yet known.
    """
    bins = observation.bins
    # Usually all paths lie in the third around the guard, and one check shows that.
    nearest = delays + _moves_to_guard(delays, bins, guard_bins)
    if observation.error(nearest) < _GOOD_FIT * noise_power:
        return nearest
    delays, clusters = _cluster(delays, powers, bins, guard_bins)
    members = (delays[clusters == each] for each in range(clusters.max() + 1))
    predictions = np.array([observation.predict_each_third(each) for each in members])
    return delays + bins * _choose_thirds(observation.seen, predictions)[clusters]


class _UsableTps(NamedTuple):
    columns: np.ndarray  # their places among all the TPS carriers
    carriers: np.ndarray
    signs: np.ndarray  # of their cells in a frame's first symbol
    tapers: np.ndarray  # the pilots' taper where they lie


@cache
def _usable_tps(frame: Frame) -> _UsableTps:
    taper = pilot_taper(frame.pilot_carriers)
    tapers = np.interp(frame.tps / PILOT_SPACING, np.arange(len(taper)), taper)
    columns = np.flatnonzero(tapers > _LEAST_TAPER)
    carriers = frame.tps[columns]
    signs = PILOT_BOOST / frame.pilot_values[carriers]
    return _UsableTps(columns, carriers, signs, tapers[columns])


@cache
def _roots_of_unity(count: int) -> np.ndarray:
    return np.exp(-2j * np.pi * np.arange(count) / count)


def _moves_to_guard(delays: np.ndarray, bins: int, guard_bins: float) -> np.ndarray:
    """The multiple of `bins` that brings each delay nearest to the middle of the guard."""
    return bins * np.rint((guard_bins / 2 - delays) / bins).astype(int)


def _cluster(
    delays: np.ndarray, powers: np.ndarray, bins: int, guard_bins: float
) -> tuple[np.ndarray, np.ndarray]:
    """Group neighbouring bins, and move each group whole into the third nearest the guard.

    Returns the bins' new delays and their groups, which are numbered from the earliest.
    """
    gaps = np.diff(delays, prepend=delays[-1] - bins)
    starts = _cluster_starts(gaps, powers)
    clusters = np.searchsorted(starts, np.arange(len(delays)), "right") - 1
    # Bins before the first start belong to the last group, which wraps round.
    delays = np.where(clusters < 0, delays + bins, delays)
    clusters %= len(starts)
    centres = np.bincount(clusters, powers * delays) / np.bincount(clusters, powers)
    moves = _moves_to_guard(centres, bins, guard_bins)
    ranks = np.argsort(np.argsort(centres + moves))
    return delays + moves[clusters], ranks[clusters]


def _cluster_starts(gaps: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """The widest gap, or deepest valley, before each of the strongest lobes of the profile.

    `gaps` are each bin's distance from the one before. Weaker lobes join a neighbour.
    """
    is_valley = (powers < np.roll(powers, 1)) & (powers <= np.roll(powers, -1))
    is_valley &= (np.roll(gaps, -1) == 1) & (gaps == 1)
    lobe_starts = np.flatnonzero((gaps > 1) | is_valley)
    # Among equal gaps, the one at the weakest bin parts two lobes best.
    separations = gaps - powers / powers.max()
    if not len(lobe_starts):
        return separations.argmax(keepdims=True)
    lobe_powers = np.add.reduceat(np.roll(powers, -lobe_starts[0]), lobe_starts - lobe_starts[0])
    strongest = np.sort(lobe_starts[np.argsort(-lobe_powers, kind="stable")[:_MOST_CLUSTERS]])
    previous = np.append(strongest[-1] - len(gaps), strongest[:-1])
    starts = []
    for earlier, later in zip(previous, strongest):
        between = np.arange(earlier + 1, later + 1)
        starts.append(between[separations[between].argmax()] % len(gaps))
    return np.sort(starts)


def _choose_thirds(seen: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """For each cluster -1, 0 or 1: the thirds of a symbol that fit the TPS carriers best.

    `predictions` is [cluster, third modulo 3, symbol, carrier].
    """
    count = len(predictions)
    # With these inner products, any choice's error is found without forming its prediction.
    flat = predictions.reshape(3 * count, -1)
    overlaps = (flat @ flat.conj().T).real
    matches = np.sum(predictions * seen.conj(), axis=3).real.reshape(3 * count, -1)
    seen_energy = float(np.sum(np.abs(seen) ** 2))

    def errors(choices: np.ndarray) -> np.ndarray:
        """The squared error that each row of thirds leaves, with each symbol's better sign."""
        picks = np.eye(3)[choices % 3].reshape(len(choices), -1)
        predicted_energy = np.sum(picks @ overlaps * picks, axis=1)
        return seen_energy + predicted_energy - 2 * np.abs(picks @ matches).sum(axis=1)

    def improve(present: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """The best of the trials if it is clearly better, and otherwise `present` itself."""
        present_error, *trial_errors = errors(np.vstack([present, trials]))
        least_error = min(trial_errors)
        noise = abs(least_error) / seen.size
        if present_error - least_error > _LEAST_EVIDENCE * noise:
            return trials[np.argmin(trial_errors)]
        return present

    # Paths that span under a third need only a cut: those before it move a third later.
    cuts = np.tri(count, k=-1, dtype=int)
    best = improve(cuts[0], np.concatenate([cuts, cuts - 1, cuts + 1]))
    # Otherwise clusters are moved one at a time, for as long as that helps.
    single_moves = np.concatenate([np.eye(count, dtype=int), -np.eye(count, dtype=int)])
    for _ in range(count - 1):
        moved = improve(best, best + single_moves)
        if moved is best:
            break
        best = moved
    return (best + 1) % 3 - 1

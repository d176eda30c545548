"""The channel's paths: their true delays, and the FFT window that suffers least from them.

Pilots lie on every third carrier, so they give a delay only modulo a third of a symbol. The TPS
carriers lie between them, and tell which third each path is in.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from widelane.dvbt.standard.frame import PILOT_BOOST, Frame
from widelane.dvbt.symbols.front import Tuning

_PATH_OVER_FLOOR = 5.0
_LEAST_NOISE = 3e-5  # of the channel's power
_LEAST_TAPER = 0.1  # nearer the band's edges, the taper leaves too little of a TPS carrier
_MOST_CLUSTERS = 24
_LEAST_EVIDENCE = 6.0  # the log-likelihood ratio that moves a cluster to another third
_FITS = 1.25  # an error within 1 dB of the noise
_AS_GOOD = 1.02  # a window with under 0.1 dB more noise and interference than the best


@dataclass(frozen=True)
class Echoes:
    """The power of the paths at each of `delays`, as a share of the channel's `power`.

    Delays rise, and count bins from the start of the FFT window. A symbol is 3 × `bins` long, and
    the paths from 0 to `guard` cause no interference. `noise` is that on a pilot, over `power`.
    """

    delays: np.ndarray
    shares: np.ndarray
    bins: int
    guard: float
    power: float
    noise: float

    def interference(self, lateness: float) -> float:
        """Over `power`, for a window that many bins later.

        A path loses the part of its symbol that misses the window, and brings as much of the next.
        """
        early = lateness - self.delays
        outside = np.maximum(np.maximum(early, -early - self.guard), 0)
        return 2 * float(outside @ self.shares) / (3 * self.bins)

    def best_lateness(self) -> float:
        """Bins to move the window by: to centre the paths in the guard, or to interfere least."""
        if not len(self.delays):
            return 0.0
        total, ignored = np.cumsum(self.shares), min(max(0.001, 0.05 * self.noise), 0.05)
        first, last = self.delays[np.searchsorted(total, [ignored, total[-1] - ignored])]
        if last - first <= self.guard:
            return float(first + last - self.guard) / 2
        # Moving the window a bin later costs the power before it, and gains that past its guard.
        trials = np.arange(first, last - self.guard + 1)
        up_to = np.append(0, total)
        before = up_to[np.searchsorted(self.delays, trials, "right")]
        past = total[-1] - up_to[np.searchsorted(self.delays, trials + self.guard, "right")]
        changes = np.append(0, np.cumsum(before - past)[:-1])
        costs = 2 * (changes - changes.min()) / (3 * self.bins)
        return float(trials[costs <= (_AS_GOOD - 1) * self.noise].mean())


def find_echoes(tuning: Tuning, grid: np.ndarray, tps: np.ndarray) -> Echoes:
    """From some symbols' channel at every third carrier, and the same symbols' TPS cells."""
    taper, bins = _taper(grid.shape[1]), 1 << grid.shape[1].bit_length()
    response = np.fft.ifft(grid * taper, bins)
    profile = np.mean(response.real**2 + response.imag**2, axis=0) * (bins / (taper @ taper))
    floor = float(np.partition(profile, bins // 5)[bins // 5]) / 0.7  # that quantile, for noise
    delays = np.flatnonzero(profile > min(_PATH_OVER_FLOOR * floor, profile.max() / 2))
    powers, guard = profile[delays].astype(float), tuning.guard_size * 3 * bins / tuning.frame.size
    power = float(powers.sum()) + 1e-20
    if len(delays):
        delays = _true_delays(
            tuning, _Witnesses(tuning.frame, response, tps), delays, powers, guard
        )
    order, noise = np.argsort(delays), max(floor * bins / power, _LEAST_NOISE)
    return Echoes(delays[order], powers[order] / power, bins, guard, power, noise)


@cache
def _taper(length: int) -> np.ndarray:
    return np.kaiser(length, 8).astype(np.float32)


@cache
def _phasors(count: int) -> np.ndarray:
    return np.exp(-2j * np.pi * np.arange(count) / count)


@cache
def _usable_tps(frame: Frame) -> tuple[np.ndarray, ...]:
    """Their places among the TPS carriers, and their numbers, reference signs and tapers."""
    tapers = _taper(frame.carriers // 3 + 1)
    tapers = np.interp(frame.tps / 3, np.arange(len(tapers)), tapers)
    used = np.flatnonzero(tapers > _LEAST_TAPER)
    return used, frame.tps[used], PILOT_BOOST / frame.pilot_values[frame.tps[used]], tapers[used]


class _Witnesses:
    """The channel as `seen` on TPS carriers, [symbol, carrier], up to each symbol's sign."""

    def __init__(self, frame: Frame, response: np.ndarray, tps: np.ndarray) -> None:
        self._response, self.bins = response, response.shape[1]
        used, self._carriers, references, tapers = _usable_tps(frame)
        seen = tps[:, used] * references
        # A carrier under a tone must not outvote the others.
        power = np.mean(seen.real**2 + seen.imag**2, axis=0) + 1e-20
        weights = np.sqrt(np.minimum(2 * np.sort(power)[len(power) // 2] / power, 1))
        self.seen, self._gains = seen * weights, weights / tapers

    def predict(self, delays: np.ndarray) -> np.ndarray:
        """What the paths in these bins would make of `seen`, if those are their true delays."""
        turns = _phasors(3 * self.bins)[np.outer(delays, self._carriers) % (3 * self.bins)]
        return self._response[:, delays % self.bins] @ turns * self._gains

    def error(self, delays: np.ndarray) -> float:
        """The mean power that predict() leaves unexplained."""
        made = self.predict(delays)
        signs = np.sign(np.sum(made * self.seen.conj(), axis=1, keepdims=True).real)
        return float(np.mean(np.abs(self.seen - signs * made) ** 2))

    def in_each_third(self, delays: np.ndarray) -> np.ndarray:
        """predict() for paths that are 0, 1 and 2 thirds of a symbol later."""
        thirds = _phasors(3)[np.outer(np.arange(3), self._carriers) % 3]
        return self.predict(delays) * thirds[:, None]


def _true_delays(
    tuning: Tuning, witnesses: _Witnesses, delays: np.ndarray, powers: np.ndarray, guard: float
) -> np.ndarray:
    """Usually the paths lie in the third around the guard, and one check shows that."""
    bins = witnesses.bins
    nearest = delays + bins * np.rint((guard / 2 - delays) / bins).astype(int)
    noise = 0 if tuning.noise is None else tuning.noise.min() * powers.sum()
    if witnesses.error(nearest) < _FITS * noise:
        return nearest
    delays, clusters = _cluster(delays, powers, bins, guard)
    members = (delays[clusters == each] for each in range(clusters.max() + 1))
    parts = np.array(list(map(witnesses.in_each_third, members)))
    return delays + bins * _choose_thirds(witnesses.seen, parts)[clusters]


def _cluster(
    delays: np.ndarray, powers: np.ndarray, bins: int, guard: float
) -> tuple[np.ndarray, np.ndarray]:
    """Groups neighbouring bins, and moves each group whole into the third nearest the guard.

    Returns the bins' new delays and their groups, which are numbered from the earliest.
    """
    starts = _cluster_starts(np.diff(delays, prepend=delays[-1] - bins), powers)
    clusters = np.searchsorted(starts, np.arange(len(delays)), "right") - 1
    delays = np.where(clusters < 0, delays + bins, delays)  # the last group may wrap round
    clusters %= len(starts)
    middles = np.bincount(clusters, powers * delays) / np.bincount(clusters, powers)
    moves = bins * np.rint((guard / 2 - middles) / bins).astype(int)
    ranks = np.argsort(np.argsort(middles + moves))
    return delays + moves[clusters], ranks[clusters]


def _cluster_starts(gaps: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """The widest gap, or deepest valley, before each of the strongest lobes of the profile.

    Weaker lobes join a neighbour.
    """
    is_valley = (powers < np.roll(powers, 1)) & (powers <= np.roll(powers, -1))
    is_valley &= (np.roll(gaps, -1) == 1) & (gaps == 1)
    runs = np.flatnonzero((gaps > 1) | is_valley)
    gaps = gaps - powers / powers.max()
    if not len(runs):
        return gaps.argmax(keepdims=True)
    strengths = np.add.reduceat(np.roll(powers, -runs[0]), runs - runs[0])
    strongest = np.sort(runs[np.argsort(-strengths, kind="stable")[:_MOST_CLUSTERS]])
    afters = np.append(strongest[-1] - len(gaps), strongest[:-1]) + 1
    between = [np.arange(after, run + 1) for after, run in zip(afters, strongest)]
    return np.sort([each[gaps[each].argmax()] % len(gaps) for each in between])


def _choose_thirds(seen: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """For each cluster -1, 0 or 1: the thirds of a symbol that fit the TPS carriers best.

    `parts` is [cluster, third modulo 3, symbol, carrier].
    """
    count = len(parts)
    flat = parts.reshape(3 * count, -1)
    overlaps = (flat @ flat.conj().T).real
    matches = np.sum(parts * seen.conj(), axis=3).real.reshape(3 * count, -1)
    energy = float(np.sum(np.abs(seen) ** 2))

    def errors(choices: np.ndarray) -> np.ndarray:
        """The squared error that each row of thirds leaves, with each symbol's better sign."""
        picks = np.eye(3)[choices % 3].reshape(len(choices), -1)
        made = np.sum(picks @ overlaps * picks, axis=1)
        return energy + made - 2 * np.abs(picks @ matches).sum(axis=1)

    def better(present: np.ndarray, trials: np.ndarray) -> np.ndarray:
        error, *others = errors(np.vstack([present, trials]))
        noise = abs(min(others)) / seen.size
        return (
            trials[np.argmin(others)] if error - min(others) > _LEAST_EVIDENCE * noise else present
        )

    # Paths that span under a third need only a cut: those before it move a third later.
    cuts = np.tri(count, k=-1, dtype=int)
    best = better(cuts[0], np.concatenate([cuts, cuts - 1, cuts + 1]))
    single_moves = np.concatenate([np.eye(count, dtype=int), -np.eye(count, dtype=int)])
    for _ in range(count - 1):
        before, best = best, better(best, best + single_moves)
        if best is before:
            break
    return (best + 1) % 3 - 1

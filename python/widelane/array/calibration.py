"""Calibrates an array: finds each channel's complex gain from sources of known response."""

import numpy as np

from widelane.array.subspace import Subspaces

# The next best gains must misfit by at least this share, or the sources do not decide between the
# two. The value is empirical.
_LEAST_RUNNER_UP_MISFIT = 0.05
# Gains are unobservable if some combination of them reaches the sources' beams 60 dB more weakly
# than another does.
_LEAST_EIGENVALUE_RATIO = 1e-6
# Gains can be fitted to anything with as many equations as unknowns, so a fit takes twice as many,
# and never fewer than this.
_LEAST_EQUATIONS = 4
_TINY = 1e-300  # keeps a zero vector from being divided by zero


class GainFit:
    """Fits measured[source] ∝ gains · models[source], in the directions that no jammer hides.

    The misfit of some gains is the share of the sources' power that beams steered by them and the
    models would lose. It is a ratio of two quadratic forms in the gains, gᴴ lost g / gᴴ total g, so
    the best gains solve a generalised eigenvalue problem.

    Args:
        models: [source, element], the responses that channels of unit gain would give.
        measured: [source, element], the responses that were seen.
        space: The subspaces of the covariance that they were seen against.
    """

    def __init__(self, models: np.ndarray, measured: np.ndarray, space: Subspaces) -> None:
        self._space = space
        self._elements = models.shape[1]
        to_noise_subspace = space.vectors[:, space.jammers :].conj().T  # [direction, element]
        seen = space.equalised(measured) @ to_noise_subspace.T  # [source, direction]
        seen /= np.maximum(np.linalg.norm(seen, axis=1, keepdims=True), _TINY)
        # What each channel's gain adds to the modelled response: [source, direction, gain].
        modelled = to_noise_subspace * models[:, None, space.live]
        along_seen = np.einsum("sd,sdg->sg", seen.conj(), modelled)
        self._total = np.einsum("sdg,sdh->gh", modelled.conj(), modelled)
        self._lost = self._total - along_seen.conj().T @ along_seen
        # Each source's own amplitude is unknown, which uses up one of its directions.
        self.equations = len(models) * max(space.free - 1, 0)

    def misfit(self, gains: np.ndarray) -> float:
        """The share of the sources' power, from 0 to 1, that steering by these gains loses."""
        gains = self._space.equalised(gains)
        total = np.vdot(gains, self._total @ gains).real
        if not total > 0:
            return 1.0
        return float(np.vdot(gains, self._lost @ gains).real / total)

    def best(self) -> np.ndarray | None:
        """The gains of least misfit, or None if the sources do not determine them.

        They have an RMS of one over the live elements, and the first of those has no phase.
        """
        live = self._space.live
        unknowns = len(live) - 1  # a factor common to all gains cannot be seen
        if unknowns < 1 or self.equations < max(2 * unknowns, _LEAST_EQUATIONS):
            return None
        powers, axes = np.linalg.eigh(self._total)
        if powers[0] < _LEAST_EIGENVALUE_RATIO * powers[-1]:
            return None
        whiten = axes / np.sqrt(powers)
        misfits, candidates = np.linalg.eigh(whiten.conj().T @ self._lost @ whiten)
        if misfits[1] < _LEAST_RUNNER_UP_MISFIT:
            return None
        gains = np.zeros(self._elements, complex)
        gains[live] = whiten @ candidates[:, 0] / self._space.scale
        rms = np.linalg.norm(gains) / np.sqrt(len(live))
        return gains * np.exp(-1j * np.angle(gains[live[0]])) / rms

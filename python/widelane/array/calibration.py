"""The channels' complex gains, from sources whose response is known apart from those gains."""

import numpy as np

from widelane.array.subspace import Subspaces

_DISTINCT = 0.05  # the misfit of the next best gains, at least, for the best to mean anything


class GainFit:
    """Fits measured[s] ∝ gains · models[s], in the directions that no jammer hides.

    A misfit is the share of the sources' power that a beam steered by the model would lose.
    """

    def __init__(self, models: np.ndarray, measured: np.ndarray, space: Subspaces) -> None:
        self._space, self._elements = space, models.shape[1]
        clear = space.vectors[:, space.jammers :].conj().T
        seen = space.equalised(measured) @ clear.T
        seen /= np.maximum(np.linalg.norm(seen, axis=1, keepdims=True), 1e-300)
        mixing = clear * models[:, None, space.live]  # [source, direction, gain]
        explained = np.einsum("sd,sdg->sg", seen.conj(), mixing)
        self._total = np.einsum("sdg,sdh->gh", mixing.conj(), mixing)
        self._lost = self._total - explained.conj().T @ explained
        self.equations = len(models) * max(space.free - 1, 0)

    def misfit(self, gains: np.ndarray) -> float:
        g = self._space.equalised(gains)
        total = np.vdot(g, self._total @ g).real
        return float(np.vdot(g, self._lost @ g).real / total) if total > 0 else 1.0

    def best(self) -> np.ndarray | None:
        """Gains of unit RMS, the first real. None without twice as many equations as unknowns."""
        live = self._space.live
        if len(live) < 2 or self.equations < max(2 * (len(live) - 1), 4):
            return None
        powers, axes = np.linalg.eigh(self._total)
        if powers[0] < 1e-6 * powers[-1]:
            return None
        whiten = axes / np.sqrt(powers)
        misfits, vectors = np.linalg.eigh(whiten.conj().T @ self._lost @ whiten)
        if misfits[1] < _DISTINCT:
            return None
        gains = np.zeros(self._elements, complex)
        gains[live] = whiten @ vectors[:, 0] / self._space.scale
        rms = np.linalg.norm(gains) / np.sqrt(len(live))
        return gains * np.exp(-1j * np.angle(gains[live[0]])) / rms

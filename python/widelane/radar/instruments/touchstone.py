"""A network analyser's Touchstone files, one for each position, through scikit-rf."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from widelane.errors import InputError
from widelane.radar.common.files import reading
from widelane.radar.instruments.sweeps import Sweeps


def is_touchstone(path: Path) -> bool:
    return bool(re.fullmatch(r"\.(s\d+p|ts)", path.suffix.lower()))


def _ports(parameter: str, matrices: np.ndarray) -> tuple[int, int]:
    """The row and the column that a name such as S21 stands for."""
    ports = matrices.shape[1]
    if not parameter:
        measured = np.argwhere(matrices.any(axis=0))
        if len(measured) == 1:
            return measured[0][0], measured[0][1]
        raise InputError(f"it has {ports} ports: name a channel, such as S11 or S21")
    match = re.fullmatch(r"s([1-9])([1-9])", parameter.lower())
    if not match or max(map(int, match.groups())) > ports:
        raise InputError(f"it has no channel {parameter}, only S11 to S{ports}{ports}")
    return int(match[1]) - 1, int(match[2]) - 1


def read_touchstone(paths: Sequence[Path], parameter: str) -> Sweeps:
    try:
        from skrf.io.touchstone import Touchstone
    except ImportError:
        raise InputError("Touchstone needs scikit-rf: install the touchstone extra") from None
    sweeps, bands_hz = [], []
    for path in paths:
        with reading(path):
            try:
                frequencies_hz, matrices = Touchstone(str(path)).get_sparameter_arrays()
            except (IndexError, KeyError, TypeError) as error:
                raise ValueError(error) from error
            if not len(frequencies_hz):
                raise InputError("it has no frequencies")
            bands_hz.append(frequencies_hz)
            if not np.array_equal(frequencies_hz, bands_hz[0]):
                raise InputError(f"its frequencies differ from those of {paths[0]}")
            row, column = _ports(parameter, matrices)
            sweeps.append(matrices[:, row, column])
    return Sweeps(np.array(sweeps, np.complex64)[:, None], bands_hz[0])

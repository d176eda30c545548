"""The file of a steering table, whose format docs/gps-jamming.md gives."""

import io
import os
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from widelane.archive import write_arrays
from widelane.array.geometry import check_elements
from widelane.errors import InputError
from widelane.files import replacing
from widelane.gnss.signals.identity import BY_EXTENDED_PRN, PRNS_OF, System

VERSION = 2
BAND_CODES = {"L1": 1, "L5": 5}
_FORMAT = "widelane steering table"
_SHORTEST_REPEAT_S, _LONGEST_REPEAT_S = 1e3, 1e6  # no orbit lies outside these


class Stored(NamedTuple):
    """What the file holds."""

    repeat_s: dict[int, float]  # by extended PRN
    entries: np.ndarray  # of entry_dtype()


def entry_dtype(elements: int) -> np.dtype:
    return np.dtype(
        [
            ("prn", "<i4"),
            ("run", "<i4"),
            ("gps_s", "<f8"),
            ("vector", "<c8", (elements,)),
            ("band", "<i4"),
        ]
    )


def write_table(path: Path, stored: Stored) -> None:
    """If this fails, the file is as it was."""
    with replacing(path) as file:
        write_arrays(
            file,
            format=_FORMAT,
            version=VERSION,
            prns=np.array(list(stored.repeat_s)),
            repeat_s=np.array(list(stored.repeat_s.values())),
            entries=stored.entries,
        )
        file.flush()
        os.fsync(file.fileno())


def read_table(path: str | os.PathLike[str]) -> Stored:
    """InputError is raised unless the file is whole, and of a version that can be read."""
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    damaged = f"{path} is damaged or is not a steering table"
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:  # read() checks each CRC
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
            }
        is_table, version = str(arrays["format"]) == _FORMAT, int(arrays["version"])
    except Exception as error:  # the two libraries raise a dozen kinds
        raise InputError(damaged) from error
    if is_table and version > VERSION:
        raise InputError(
            f"{path} is a steering table of version {version}, and this release reads up to "
            f"{VERSION}: upgrade gr-widelane"
        )
    try:
        arrays = _from_version_1(arrays) if version == 1 else arrays
        is_whole = is_table and _is_plausible(arrays)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(damaged) from error
    if not is_whole:
        raise InputError(damaged)
    return Stored(
        dict(zip(arrays["prns"].tolist(), arrays["repeat_s"].tolist())), arrays["entries"]
    )


def _from_version_1(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """That held one signal of GPS."""
    old = arrays["entries"]
    entries = np.empty(old.shape, entry_dtype(old["vector"].shape[1]))
    entries[["prn", "run", "gps_s", "vector"]] = old
    entries["band"] = BAND_CODES[{"l1ca": "L1", "l5": "L5"}[str(arrays["signal"])]]
    return arrays | {"prns": np.array(PRNS_OF[System.GPS]), "entries": entries}


def _is_plausible(arrays: dict[str, np.ndarray]) -> bool:
    prns, entries, repeat_s = arrays["prns"], arrays["entries"], arrays["repeat_s"]
    return bool(
        entries.dtype == entry_dtype(check_elements(entries["vector"].shape[1]))
        and repeat_s.shape == (len(prns),)
        and np.all((repeat_s > _SHORTEST_REPEAT_S) & (repeat_s < _LONGEST_REPEAT_S))
        and np.isin(prns, list(BY_EXTENDED_PRN)).all()
        and np.isin(entries["prn"], prns).all()
        and np.isin(entries["band"], list(BAND_CODES.values())).all()
        and np.isfinite(entries["gps_s"]).all()
        and np.isfinite(entries["vector"]).all()
    )

"""Steering vectors kept from one day to the next, and their file."""

import io
import math
import os
import zipfile
from itertools import count
from pathlib import Path

import numpy as np

from widelane.archive import write_arrays
from widelane.array.geometry import check_elements
from widelane.errors import InputError
from widelane.files import check_writable, holds_data, locked_folder, replacing
from widelane.gnss.orbits.ephemeris import GM, Ephemeris
from widelane.gnss.signals.signal import L1CA, PRNS, SIGNALS, Signal, as_signal, check_prn

VERSION = 1
TYPICAL_REPEAT_S = 86_155.0
_FORMAT = "widelane steering table"
_NEAR_S = 60.0  # a satellite moves half a degree in this time
_OLDEST_S = 30 * 86_400.0
_SLOT_S = _NEAR_S / 2  # a part of a satellite's track, for which one entry is enough
_VISITS_KEPT = 3


def repeat_period_s(ephemeris: Ephemeris) -> float:
    """Two orbits, after which the satellite is back in the same part of the sky."""
    return 4 * math.pi / (GM**0.5 / ephemeris.sqrt_a**3 + ephemeris.delta_n)


def _entry_dtype(elements: int) -> np.dtype:
    return np.dtype(
        [("prn", "<i4"), ("run", "<i4"), ("gps_s", "<f8"), ("vector", "<c8", (elements,))]
    )


class SteeringTable:
    """Vectors by satellite and GPS time. Those of one run share the radio's channel phases."""

    def __init__(self, *, elements: int, signal: Signal | str = L1CA) -> None:
        self.elements, self.signal = check_elements(elements), as_signal(signal)
        self.repeat_s = dict.fromkeys(PRNS, TYPICAL_REPEAT_S)
        self._entries = {prn: np.empty(0, _entry_dtype(self.elements)) for prn in PRNS}

    def __len__(self) -> int:
        return sum(map(len, self._entries.values()))

    def new_run(self) -> int:
        return 1 + max(int(entries["run"].max(initial=0)) for entries in self._entries.values())

    def add(self, prn: int, gps_s: float, vector: np.ndarray, *, run: int) -> None:
        """It replaces only what the same run left there on another day."""
        old = self._entries[check_prn(prn)]
        is_other_day = np.abs(gps_s - old["gps_s"]) > _NEAR_S
        stale = (old["run"] == run) & is_other_day & (self._apart_s(prn, gps_s) < _SLOT_S)
        self._entries[prn] = np.append(old[~stale], np.array((prn, run, gps_s, vector), old.dtype))

    def lookup(self, gps_s: float) -> tuple[int, dict[int, np.ndarray]]:
        """The run that knows the most satellites at whole repeat periods away, and its vectors."""
        runs: dict[int, dict[int, np.ndarray]] = {0: {}}
        for prn, entries in self._entries.items():
            if len(entries):
                apart_s = self._apart_s(prn, gps_s)
                fresh = np.abs(gps_s - entries["gps_s"]) < _OLDEST_S
                near = np.flatnonzero(fresh & (apart_s < _NEAR_S))
                for entry in entries[near[np.argsort(-apart_s[near])]]:
                    runs.setdefault(int(entry["run"]), {})[prn] = entry["vector"].astype(complex)
        return max(runs.items(), key=lambda item: (len(item[1]), item[0]))

    def check_matches(self, name: object, elements: int, signal: Signal) -> None:
        if (self.elements, self.signal.name) != (elements, signal.name):
            raise InputError(
                f"{name} is for {self.elements} elements on {self.signal.name}, and the receiver "
                f"has {elements} on {signal.name}"
            )

    def save(self, path: str | os.PathLike[str], *, prune: bool = False) -> None:
        """Add the entries to those in the file. If this fails, the file is as it was.

        With `prune`, each part of a satellite's track keeps only its last three visits, so that the
        file stops growing. That is for a run whose time is certain. Age alone removes nothing,
        since one wrong date would make every entry look old.
        """
        path = check_writable(Path(path))
        with locked_folder(path.resolve().parent):
            stored = SteeringTable(elements=self.elements, signal=self.signal)
            if holds_data(path):
                stored = self.load(path)
                stored.check_matches(path, self.elements, self.signal)
            stored._merge(self)
            if prune:
                stored._prune()
            stored._write(path)

    def _merge(self, other: "SteeringTable") -> None:
        """Runs that start together have the same number, so a run is known by its entries."""
        numbers: dict[int, int] = {}  # of the other table's runs, in this one
        fresh = {}
        for prn, theirs in other._entries.items():
            ours = self._entries[prn]
            _, here, there = np.intersect1d(_keys(ours), _keys(theirs), return_indices=True)
            numbers.update(zip(theirs["run"][there].tolist(), ours["run"][here].tolist()))
            fresh[prn] = np.delete(theirs, there)
        runs = np.unique(np.concatenate([entries["run"] for entries in fresh.values()]))
        new_runs = [run for run in runs.tolist() if run not in numbers]
        numbers.update(zip(new_runs, count(self.new_run())))
        for prn, entries in fresh.items():
            entries["run"] = [numbers[run] for run in entries["run"].tolist()]
            self._entries[prn] = np.append(self._entries[prn], entries)
            if other.repeat_s[prn] != TYPICAL_REPEAT_S:
                self.repeat_s[prn] = other.repeat_s[prn]

    def _prune(self) -> None:
        """A visit is what one run saw on one day."""
        for prn, entries in self._entries.items():
            day, into_day_s = np.divmod(entries["gps_s"], self.repeat_s[prn])
            slot_and_visit = np.stack([into_day_s // _SLOT_S, entries["run"], day], axis=1)
            visits, visit_of_entry = np.unique(slot_and_visit, axis=0, return_inverse=True)
            slots = visits[:, 0]  # in order, and each with its latest visit last
            from_last = np.searchsorted(slots, slots, side="right") - np.arange(len(slots))
            self._entries[prn] = entries[from_last[visit_of_entry.ravel()] <= _VISITS_KEPT]

    def _write(self, path: Path) -> None:
        with replacing(path) as file:
            write_arrays(
                file,
                format=_FORMAT,
                version=VERSION,
                signal=self.signal.name,
                repeat_s=list(self.repeat_s.values()),
                entries=np.concatenate(list(self._entries.values())),
            )
            file.flush()
            os.fsync(file.fileno())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "SteeringTable":
        try:
            content = Path(path).read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        damaged = f"{path} is damaged or is not a steering table"
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:  # read() checks each CRC
                parts = {n[:-4]: np.load(io.BytesIO(archive.read(n))) for n in archive.namelist()}
            ours, version = str(parts["format"]) == _FORMAT, int(parts["version"])
        except Exception as error:  # the two libraries raise a dozen kinds
            raise InputError(damaged) from error
        if ours and version > VERSION:
            raise InputError(
                f"{path} is a steering table of version {version}, and this release reads up to "
                f"{VERSION}: upgrade gr-widelane"
            )
        if not (ours and _is_sound(parts)):
            raise InputError(damaged)
        entries = parts["entries"]
        table = cls(elements=entries["vector"].shape[1], signal=str(parts["signal"]))
        table.repeat_s = dict(zip(PRNS, parts["repeat_s"].tolist()))
        table._entries = {prn: entries[entries["prn"] == prn] for prn in PRNS}
        return table

    def _apart_s(self, prn: int, gps_s: float) -> np.ndarray:
        period_s = self.repeat_s[prn]
        return np.abs(
            (gps_s - self._entries[prn]["gps_s"] + period_s / 2) % period_s - period_s / 2
        )


def _keys(entries: np.ndarray) -> np.ndarray:
    """What tells one satellite's entries apart, whatever their runs are numbered."""
    values = np.column_stack([entries["gps_s"], entries["vector"]])
    return values.view(f"V{values.itemsize * values.shape[1]}").ravel()


def _is_sound(parts: dict[str, np.ndarray]) -> bool:
    try:
        entries, repeat_s = parts["entries"], parts["repeat_s"]
        return bool(
            str(parts["signal"]) in SIGNALS
            and entries.dtype == _entry_dtype(check_elements(entries["vector"].shape[1]))
            and repeat_s.shape == (len(PRNS),)
            and np.all((repeat_s > 1e3) & (repeat_s < 1e6))
            and np.isin(entries["prn"], PRNS).all()
            and np.isfinite(entries["gps_s"]).all()
            and np.isfinite(entries["vector"]).all()
        )
    except (KeyError, IndexError, TypeError, ValueError):
        return False

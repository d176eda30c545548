"""Steering vectors kept from one day to the next, when each satellite comes round again."""

import math
import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np

from widelane.array.geometry import check_elements
from widelane.errors import InputError
from widelane.files import check_writable, holds_data, locked_folder
from widelane.gnss.orbits.ephemeris import Ephemeris
from widelane.gnss.signals.catalogue import BAND_NAMES, SignalSet
from widelane.gnss.signals.identity import BY_EXTENDED_PRN, SatelliteId, System, satellite_of
from widelane.gnss.steering.table_file import (
    BAND_CODES,
    Stored,
    entry_dtype,
    read_table,
    write_table,
)

# Sidereal days, less some seconds by which the orbits make up their precession.
TYPICAL_REPEATS_S = {
    System.GPS: 86_155.0,
    System.GALILEO: 861_550.0,
    System.BEIDOU: 603_100.0,
    System.QZSS: 86_164.0,
}
_NEAR_S = 60.0  # a satellite moves half a degree in this time
_OLDEST_S = 30 * 86_400.0
_SLOT_S = _NEAR_S / 2  # a part of a satellite's track, for which one entry is enough
_VISITS_KEPT = 3


def repeat_period_s(ephemeris: Ephemeris) -> float:
    """Whole orbits, after which the satellite is back in the same part of the sky."""
    orbit_s = 2 * math.pi / ephemeris.mean_motion
    return orbit_s * max(round(TYPICAL_REPEATS_S[ephemeris.system] / orbit_s), 1)


class SteeringTable:
    """Steering vectors by satellite and GPS time, learned on one fixed array.

    Entries belong to runs. Those of one run share the radio's channel phases, which change each
    time that it starts.

    Args:
        elements: The number of antenna elements.

    Attributes:
        entries: Each satellite's, with the fields that docs/gps-jamming.md lists.
        repeat_s: The time after which each satellite is in the same place again.
    """

    def __init__(self, *, elements: int) -> None:
        self.elements, satellites = check_elements(elements), BY_EXTENDED_PRN.values()
        self.repeat_s = {each: TYPICAL_REPEATS_S[each.system] for each in satellites}
        self.entries = {each: np.empty(0, entry_dtype(self.elements)) for each in satellites}

    def __len__(self) -> int:
        return sum(map(len, self.entries.values()))

    def new_run(self) -> int:
        """A number that no run in the table has."""
        return 1 + max(int(entries["run"].max(initial=0)) for entries in self.entries.values())

    def add(
        self, prn: int, gps_s: float, vector: np.ndarray, *, run: int, band: str = "L1"
    ) -> None:
        """Enter a vector. It replaces only what the same run left there on another day.

        Args:
            prn: The satellite's extended PRN.
            gps_s: When the vector was measured, from the GPS epoch.
            vector: One complex value for each element.
            run: From new_run().
            band: "L1" or "L5".
        """
        satellite = satellite_of(prn)
        old = self.entries[satellite]
        is_other_day = np.abs(gps_s - old["gps_s"]) > _NEAR_S
        is_same_place = self._apart_s(satellite, gps_s) < _SLOT_S
        is_replaced = (
            (old["run"] == run) & (old["band"] == BAND_CODES[band]) & is_other_day & is_same_place
        )
        new = np.array((prn, run, gps_s, vector, BAND_CODES[band]), old.dtype)
        self.entries[satellite] = np.append(old[~is_replaced], new)

    def lookup(self, gps_s: float, band: str = "L1") -> tuple[int, dict[SatelliteId, np.ndarray]]:
        """The run that knows the most satellites where they are at a time, and its vectors.

        Args:
            gps_s: That time, from the GPS epoch.
            band: "L1" or "L5".
        """
        runs: dict[int, dict[SatelliteId, np.ndarray]] = {0: {}}
        for satellite, entries in self.entries.items():
            if not len(entries):
                continue
            apart_s = self._apart_s(satellite, gps_s)
            is_fresh = np.abs(gps_s - entries["gps_s"]) < _OLDEST_S
            near = np.flatnonzero(
                is_fresh & (entries["band"] == BAND_CODES[band]) & (apart_s < _NEAR_S)
            )
            for entry in entries[near[np.argsort(-apart_s[near])]]:  # the nearest last, to stay
                runs.setdefault(int(entry["run"]), {})[satellite] = entry["vector"].astype(complex)
        best = max(runs, key=lambda run: (len(runs[run]), run))
        return best, runs[best]

    def check_matches(self, name: object, elements: int, bands: Sequence[SignalSet] = ()) -> None:
        """Raise InputError unless the table is for a receiver like this one.

        Args:
            name: What to call the table in the message.
            elements: The receiver's number of elements.
            bands: The receiver's, of which the table must have one, unless it is empty.
        """
        if self.elements != elements:
            raise InputError(
                f"{name} is for {self.elements} elements, and the receiver has {elements}"
            )
        codes = {code for entries in self.entries.values() for code in np.unique(entries["band"])}
        own = [band for band, code in BAND_CODES.items() if code in codes]
        wanted = [BAND_NAMES[each.carrier_hz] for each in bands]
        if own and wanted and not set(own).intersection(wanted):
            raise InputError(f"{name} is for {own[0]}, and the receiver has {wanted[0]}")

    def save(self, path: str | os.PathLike[str], *, prune: bool = False) -> None:
        """Add the entries to those in a file. If this fails, the file is as it was.

        Args:
            path: The file, which need not exist.
            prune: Keep only the last three visits of each part of a satellite's track, so that the
                file stops growing. That is for a run whose time is certain. Age alone removes
                nothing, since one wrong date would make every entry look old.
        """
        path = check_writable(Path(path))
        with locked_folder(path.resolve().parent):
            stored = SteeringTable(elements=self.elements)
            if holds_data(path):
                stored = self.load(path)
                stored.check_matches(path, self.elements)
            _merge(self, into=stored)
            if prune:
                _prune(stored)
            repeat_s = {key.extended_prn: each for key, each in stored.repeat_s.items()}
            entries = np.concatenate(list(stored.entries.values()))
            write_table(path, Stored(repeat_s, entries))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "SteeringTable":
        """Read what save() wrote.

        Args:
            path: The file.
        """
        repeat_s, entries = read_table(path)
        table = cls(elements=entries["vector"].shape[1])
        table.repeat_s |= {satellite_of(prn): each for prn, each in repeat_s.items()}
        table.entries = {
            each: entries[entries["prn"] == each.extended_prn] for each in table.entries
        }
        return table

    def _apart_s(self, satellite: SatelliteId, gps_s: float) -> np.ndarray:
        """How far along its track each of a satellite's entries lies from where it is then."""
        period_s = self.repeat_s[satellite]
        since_s = gps_s - self.entries[satellite]["gps_s"]
        return np.abs((since_s + period_s / 2) % period_s - period_s / 2)


def _merge(table: SteeringTable, *, into: SteeringTable) -> None:
    """Runs that start together have the same number, so a run is known by its entries."""
    run_numbers: dict[int, int] = {}  # what each of `table`'s runs is called in the other
    fresh = {}
    for satellite, new in table.entries.items():
        old = into.entries[satellite]
        _, in_old, in_new = np.intersect1d(_keys(old), _keys(new), return_indices=True)
        run_numbers.update(zip(new["run"][in_new].tolist(), old["run"][in_old].tolist()))
        fresh[satellite] = np.delete(new, in_new)
    runs = np.unique(np.concatenate([entries["run"] for entries in fresh.values()]))
    new_runs = [run for run in runs.tolist() if run not in run_numbers]
    run_numbers.update(zip(new_runs, count(into.new_run())))
    for satellite, entries in fresh.items():
        entries["run"] = [run_numbers[run] for run in entries["run"].tolist()]
        into.entries[satellite] = np.append(into.entries[satellite], entries)
        if table.repeat_s[satellite] != TYPICAL_REPEATS_S[satellite.system]:
            into.repeat_s[satellite] = table.repeat_s[satellite]


def _prune(table: SteeringTable) -> None:
    """A visit is what one run saw on one day."""
    for satellite, entries in table.entries.items():
        day, into_day_s = np.divmod(entries["gps_s"], table.repeat_s[satellite])
        slot_of_band = into_day_s // _SLOT_S + entries["band"] / 10
        slot_and_visit = np.stack([slot_of_band, entries["run"], day], axis=1)
        visits, visit_of_entry = np.unique(slot_and_visit, axis=0, return_inverse=True)
        slots = visits[:, 0]  # in order, and each with its latest visit last
        from_last = np.searchsorted(slots, slots, side="right") - np.arange(len(slots))
        table.entries[satellite] = entries[from_last[visit_of_entry.ravel()] <= _VISITS_KEPT]


def _keys(entries: np.ndarray) -> np.ndarray:
    """What tells one satellite's entries apart, whatever their runs are numbered."""
    values = np.column_stack([entries["gps_s"], entries["vector"]])
    return values.view(f"V{values.itemsize * values.shape[1]}").ravel()

"""Near-Field Simulator, Scan Assembler and Range Migration Imager."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.control import WORK_DONE, log
from gnuradio.widelane.base.messages import (
    Fields,
    Pmt,
    complex_vector,
    split_pdu,
    symbol,
    to_pmt,
    to_python,
)
from gnuradio.widelane.base.source import Source
from gnuradio.widelane.radar.messages import image_pdu, read_reals, vector_dtype

from widelane import InputError
from widelane.dsp.rows import Rows
from widelane.errors import check_count
from widelane.radar import NearFieldSimulator, RangeMigration, Scan, ScanAssembler, read_scan
from widelane.radar.common.grid import Span
from widelane.radar.mmwave.migration_plan import MOST_FREQUENCIES
from widelane.radar.sar.projection.settings import BACKGROUNDS

_COMPLEX = np.dtype(np.complex64)
_PLACE_KEYS = "position", "index"


def _band(first_hz: float, last_hz: float, frequencies: int) -> np.ndarray:
    return np.linspace(
        first_hz, last_hz, check_count("frequencies", frequencies, 1, MOST_FREQUENCIES)
    )


class near_field_simulator(Source):
    """Plays `scans` scans of a widelane.radar.NearFieldSimulator as sweeps, along y first."""

    def __init__(
        self,
        *,
        targets: Sequence[Sequence[float]] = ((0.0, 0.0, 0.3),),
        points: tuple[int, int] = (161, 161),
        step_m: Any = 1.5e-3,
        first_hz: float = 75e9,
        last_hz: float = 110e9,
        frequencies: int = 201,
        beamwidth_deg: float = 30.0,
        noise: float = 0.0,
        seed: int = 0,
        scans: int = 1,
    ) -> None:
        self.simulator = NearFieldSimulator(
            targets=targets,
            points=points,
            step_m=step_m,
            frequencies_hz=_band(first_hz, last_hz, frequencies),
            beamwidth_deg=beamwidth_deg,
            noise=noise,
            seed=seed,
            device="cpu",
        )
        self._lines = self.simulator.shape[0] * (check_count("scans", scans, 0, 1 << 30) or 1 << 40)
        self._line = 0
        self._rest: np.ndarray = np.empty(0)  # of the line
        super().__init__("Near-Field Simulator", vector_dtype(self.simulator.shape[2]), 1)

    def _produce(self, rows: Rows) -> int:
        if not len(self._rest):
            if self._line == self._lines:
                return WORK_DONE
            frame, x = divmod(self._line, self.simulator.shape[0])
            self._rest, self._line = self.simulator.line(x, frame), self._line + 1
            self.add_item_tag(0, self.nitems_written(0), symbol("index"), to_pmt([x, 0]))
        count = min(len(rows[0]), len(self._rest))
        rows[0][:count] = self._rest[:count].reshape(rows[0][:count].shape)
        self._rest = self._rest[count:]
        return count

    def _close(self) -> None:
        self._line, self._rest = 0, np.empty(0)


class scan_assembler(Block):
    """A widelane.radar.ScanAssembler for sweeps as vectors, or as PDUs if `pdus` is set.

    An `index` or `position` tag or key places a sweep. `missing` counts the sweeps that never came.
    """

    def __init__(
        self,
        *,
        points: tuple[int, int],
        frequencies: int,
        step_m: Any = 1.5e-3,
        fast_axis: str = "y",
        serpentine: bool = False,
        pdus: bool = False,
    ) -> None:
        self._arguments: dict[str, Any] = {
            "points": points,
            "frequencies": frequencies,
            "step_m": step_m,
            "fast_axis": fast_axis,
            "serpentine": serpentine,
        }
        self._begin()
        super().__init__(
            "Scan Assembler",
            inputs=[] if pdus else [vector_dtype(self._assembler.shape[2])],
            handlers={"sweeps": self._on_sweep} if pdus else None,
            message_outputs=["scan"],
            reads_tags=True,
        )

    def _begin(self) -> None:
        self._assembler = ScanAssembler(**self._arguments)
        self._tags: list[tuple[int, str, Pmt]] = []
        self._taken = self.missing = 0
        self._is_lost = False

    def _move(self, key: str, value: Any) -> None:
        values = read_reals(key, value)
        if len(values) != 2 and (key, len(values)) != ("position", 3):
            raise InputError(f"{key!r} must be x and y")
        move = self._assembler.move_to if key == "index" else self._assembler.move_to_position
        move(*values[:2])

    def _take_tag(self, index: int, tag: Any) -> None:
        for key in _PLACE_KEYS:
            if pmt.eq(tag.key, symbol(key)):
                self._tags.append((index - self._taken, key, tag.value))

    def _consume(self, rows: Rows) -> None:
        sweeps, done = rows[0].reshape(len(rows[0]), -1), 0
        for index, key, value in self._tags:
            self._push(sweeps[done:index])
            done = index
            try:
                self._move(key, to_python(value))
                self._is_lost = False
            except InputError as error:
                self._drop(f"sweep {self._taken + index} and any untagged after it", error)
                self._is_lost = True
        self._push(sweeps[done:])
        self._tags.clear()
        self._taken += len(sweeps)

    def _push(self, sweeps: np.ndarray) -> None:
        if not self._is_lost:
            self._send(self._assembler.push(sweeps))

    def _on_sweep(self, message: Pmt) -> None:
        metadata, sweep = split_pdu(message, _COMPLEX)
        fields, frequencies = Fields(metadata), self._assembler.shape[2]
        for key in _PLACE_KEYS:
            if key in fields:
                self._move(key, fields.value(key))
        if len(sweep) != frequencies:
            self._push(np.full((1, frequencies), np.nan))  # it still takes its turn
            raise InputError(f"it has {len(sweep)} frequencies, not {frequencies}")
        self._push(sweep[None])

    def _flush(self) -> None:
        self._send(self._assembler.flush())

    def _cut_short(self) -> None:
        self._send(self._assembler.so_far())

    def _send(self, scans: list[Scan]) -> None:
        for scan in scans:
            if scan.final:
                self.missing += len(scan.missing)
            if len(scan.missing):
                log.warning(
                    "%s: scan %d lacks %d sweeps, the first at index %s; they are left as zeros",
                    *(self.title, scan.frame, len(scan.missing), scan.missing[0].tolist()),
                )
            self._wait_for_readers("scan")
            self._publish("scan", scan, _scan_pdu)


def _scan_pdu(scan: Scan) -> Pmt:
    fields = {"shape": list(scan.values.shape), "frame": scan.frame, "missing": len(scan.missing)}
    if not scan.final:
        fields |= {"final": False, "stopped": True}
    metadata = to_pmt(fields)
    indices = pmt.init_s32vector(scan.missing.size, scan.missing.ravel().tolist())
    metadata = pmt.dict_add(metadata, symbol("missing_indices"), indices)
    return pmt.cons(metadata, complex_vector(scan.values))


class range_migration_imager(Block):
    """A widelane.radar.RangeMigration from `scan` PDUs to `image` PDUs.

    `background` and `calibration` may be file names. With `live`, a scan is passed over if a later
    one is already waiting.
    """

    _takes_last_messages = True

    def __init__(
        self,
        *,
        points: tuple[int, int],
        step_m: Any,
        first_hz: float,
        last_hz: float,
        frequencies: int,
        distance_m: float,
        depths_m: Span | None = None,
        conjugate: bool = False,
        delay_s: float = 0.0,
        background: Any = "auto",
        calibration: Any = None,
        window: str = "none",
        aperture_window: str = "none",
        padding: float = 0.0,
        live: bool = False,
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        self._live, self._sets_the_pace = live, not live
        self._engine = RangeMigration(
            points=points,
            step_m=step_m,
            frequencies_hz=_band(first_hz, last_hz, frequencies),
            distance_m=distance_m,
            depths_m=depths_m if depths_m is not None and len(depths_m) else None,
            conjugate=conjugate,
            delay_s=delay_s,
            background=_from_file(background, "auto", BACKGROUNDS),
            calibration=_from_file(calibration, None, ()),
            window=window,
            aperture_window=aperture_window,
            padding=padding,
            device=device,
            threads=threads,
            scans=100,
        )
        super().__init__(
            "Range Migration Imager", handlers={"scan": self._on_scan}, message_outputs=["image"]
        )

    def _begin(self) -> None:
        """Nothing is kept between scans."""

    def _on_scan(self, message: Pmt) -> None:
        if self._live and not self._inlet.empty_p(symbol("scan")):
            return
        metadata, values = split_pdu(message, _COMPLEX)
        fields, shape = Fields(metadata), self._engine.scan_shape
        given = read_reals("shape", fields.value("shape")) if "shape" in fields else shape
        if tuple(given) != shape or len(values) != np.prod(shape):
            raise InputError(
                f"its {len(values)} values of shape {list(map(int, given))} are not {list(shape)}"
            )
        more = {key: fields.integer(key) for key in ("frame", "missing") if key in fields}
        more |= {key: fields.flag(key) for key in ("final", "stopped") if key in fields}
        image = self._engine.form(values.reshape(shape))
        self._wait_for_readers("image")
        self._publish("image", image, lambda image: image_pdu(image, **more))


def _from_file(values: Any, default: Any, words: Sequence[str]) -> Any:
    if not isinstance(values, str | Path) or values in words:
        return values
    return read_scan(values)[0] if values else default

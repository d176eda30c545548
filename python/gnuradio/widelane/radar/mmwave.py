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
from gnuradio.widelane.radar.messages import COMPLEX, image_pdu, read_reals, vector_dtype

from widelane import InputError
from widelane.dsp.rows import Rows
from widelane.radar import NearFieldSimulator, RangeMigration, Scan, ScanAssembler, read_scan
from widelane.radar.common.spans import Span
from widelane.radar.mmwave.simulator import ONE_TARGET
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.mmwave import (
    ANTENNA_BEAMWIDTH,
    FAST_AXIS,
    FREQUENCIES,
    PADDING,
    PATTERN,
    POINTS,
    SCANS,
    SIMULATED_FIRST_FREQUENCY,
    SIMULATED_FREQUENCIES,
    SIMULATED_LAST_FREQUENCY,
    STEP,
)
from widelane.settings.radar import (
    APERTURE_WINDOW,
    BACKGROUND,
    DELAY,
    NOISE,
    PERMITTIVITY,
    SEED,
    WINDOW,
)

_PLACE_KEYS = "position", "index"
_EXPECTED_SCANS = 100  # a flowgraph is taken to run for long, which may make a GPU worth starting


def _band_hz(first_hz: float, last_hz: float, frequencies: int) -> np.ndarray:
    return np.linspace(first_hz, last_hz, FREQUENCIES.check(frequencies))


class near_field_simulator(Source):
    """Plays planar scans of point targets, as a vector for each sweep, along y first.

    `simulator` is the widelane.radar.NearFieldSimulator.

    Args:
        targets: Each is x, y and the distance z in metres, and perhaps an amplitude.
        points: The positions along x and y.
        step_m: The distance between neighbouring positions: one value, or one for x and one for y.
        first_hz: The first frequency of a sweep.
        last_hz: Its last frequency.
        frequencies: Its evenly spaced frequencies, which is the length of a vector.
        beamwidth_deg: The antenna's one-way half-power beamwidth; 0 is isotropic.
        noise: The RMS of each sample's noise.
        seed: Chooses the noise.
        scans: The scans to play, or 0 for no end.
    """

    def __init__(
        self,
        *,
        targets: Sequence[Sequence[float]] = ONE_TARGET,
        points: tuple[int, int] = (POINTS.default, POINTS.default),
        step_m: Any = (STEP.default, STEP.default),
        first_hz: float = SIMULATED_FIRST_FREQUENCY.default,
        last_hz: float = SIMULATED_LAST_FREQUENCY.default,
        frequencies: int = SIMULATED_FREQUENCIES.default,
        beamwidth_deg: float = ANTENNA_BEAMWIDTH.default,
        noise: float = NOISE.default,
        seed: int = SEED.default,
        scans: int = SCANS.default,
    ) -> None:
        self.simulator = NearFieldSimulator(
            targets=targets,
            points=points,
            step_m=step_m,
            frequencies_hz=_band_hz(first_hz, last_hz, frequencies),
            beamwidth_deg=beamwidth_deg,
            noise=noise,
            seed=seed,
            device="cpu",
        )
        self._scans = SCANS.check(scans)
        self._lines_begun = 0
        self._rest_of_line: np.ndarray = np.empty(0)
        super().__init__("Near-Field Simulator", vector_dtype(self.simulator.shape[2]), 1)

    def _produce(self, rows: Rows) -> int:
        if not len(self._rest_of_line):
            frame, x = divmod(self._lines_begun, self.simulator.shape[0])
            if self._scans and frame == self._scans:
                return WORK_DONE
            self._rest_of_line = self.simulator.line(x, frame)
            self._lines_begun += 1
            self._tag(0, symbol("index"), to_pmt([x, 0]))
        count = min(len(rows[0]), len(self._rest_of_line))
        rows[0][:count] = self._rest_of_line[:count].reshape(rows[0][:count].shape)
        self._rest_of_line = self._rest_of_line[count:]
        return count

    def _close(self) -> None:
        self._lines_begun, self._rest_of_line = 0, np.empty(0)


class scan_assembler(Block):
    """Gathers a scanner's sweeps into whole scans, which leave as PDUs.

    Sweeps follow the scanner's route, unless an `index` or `position` tag or key places one.
    `missing` counts the sweeps that never came.

    Args:
        points: The positions along x and y.
        frequencies: The samples in a sweep.
        step_m: The distance between positions, one value or two, for `position` tags.
        fast_axis: The axis along which the route's lines run, "x" or "y".
        serpentine: Whether the route turns back at the end of each line.
        pdus: Whether the sweeps come as PDUs, and not as vectors.
    """

    def __init__(
        self,
        *,
        points: tuple[int, int],
        frequencies: int,
        step_m: Any = (STEP.default, STEP.default),
        fast_axis: str = FAST_AXIS.default,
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
        self._sweeps_taken = self.missing = 0
        self._is_lost = False  # after a bad tag, until a good one says where the scanner is

    def _move(self, key: str, value: Any) -> None:
        values = read_reals(key, value)
        lengths = (2, 3) if key == "position" else (2,)  # A position's z is ignored.
        if len(values) not in lengths:
            raise InputError(f"{key!r} must be x and y")
        move = self._assembler.move_to if key == "index" else self._assembler.move_to_position
        move(*values[:2])

    def _take_tag(self, index: int, tag: Any) -> None:
        for key in _PLACE_KEYS:
            if pmt.eq(tag.key, symbol(key)):
                self._tags.append((index - self._sweeps_taken, key, tag.value))

    def _consume(self, rows: Rows) -> None:
        sweeps, done = rows[0].reshape(len(rows[0]), -1), 0
        for index, key, value in self._tags:
            self._push(sweeps[done:index])
            done = index
            try:
                self._move(key, to_python(value))
                self._is_lost = False
            except InputError as error:
                self._drop(f"sweep {self._sweeps_taken + index} and any untagged after it", error)
                self._is_lost = True
        self._push(sweeps[done:])
        self._tags.clear()
        self._sweeps_taken += len(sweeps)

    def _push(self, sweeps: np.ndarray) -> None:
        if not self._is_lost:
            self._send(self._assembler.push(sweeps))

    def _on_sweep(self, message: Pmt) -> None:
        metadata, sweep = split_pdu(message, COMPLEX)
        fields, frequencies = Fields(metadata), self._assembler.shape[2]
        for key in _PLACE_KEYS:
            if key in fields:
                self._move(key, fields.value(key))
        if len(sweep) != frequencies:
            self._push(np.full((1, frequencies), np.nan))  # It still takes its turn.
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
                    self.title,
                    scan.frame,
                    len(scan.missing),
                    scan.missing[0].tolist(),
                )
            self._publish_large("scan", scan, _scan_pdu)


def _scan_pdu(scan: Scan) -> Pmt:
    fields = {"shape": list(scan.values.shape), "frame": scan.frame, "missing": len(scan.missing)}
    if not scan.final:
        fields |= {"final": False, "stopped": True}
    metadata = to_pmt(fields)
    indices = pmt.init_s32vector(scan.missing.size, scan.missing.ravel().tolist())
    metadata = pmt.dict_add(metadata, symbol("missing_indices"), indices)
    return pmt.cons(metadata, complex_vector(scan.values))


class range_migration_imager(Block):
    """Forms a three-dimensional image from each planar scan. Both travel as PDUs.

    Args:
        points: The positions of a scan along x and y.
        step_m: The distance between neighbouring positions: one value, or one for x and one for y.
        first_hz: The first frequency of a sweep.
        last_hz: Its last frequency.
        frequencies: Its evenly spaced frequencies.
        distance_m: From the aperture to the middle of the scene.
        depths_m: The start, stop and step of the volume's z; by default, what suits the scanner.
        conjugate: The samples follow exp(+j2kR), as an FMCW radar's do, and not exp(−j2kR). With
            None the focus shows which, and the log and each image's metadata say so.
        delay_s: The instrument's own delay, there and back.
        background: What to subtract: an empty scan or one sweep, as an array or a file; "auto" for
            the instrument's own echo; "mean"; or "none".
        calibration: The instrument's response at each frequency, as an array or a file.
        window: The taper across the band.
        aperture_window: The taper across x and y.
        padding: Widens the aperture so many times with zeros; 0 is as far as the echoes need.
        permittivity: That of the medium in which the antenna and the scene lie, relative to air's.
        pattern_deg: Evens out the gain of an antenna with this one-way half-power width, unless 0.
        live: Whether to pass over a scan if a later one is waiting, and never hold the sender back.
        device: "cpu", "cuda", or "auto" for whichever is faster.
        threads: The threads of the CPU's back end.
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
        conjugate: bool | None = None,
        delay_s: float = DELAY.default,
        background: Any = BACKGROUND.default,
        calibration: Any = None,
        window: str = WINDOW.default,
        aperture_window: str = APERTURE_WINDOW.default,
        padding: float = PADDING.default,
        permittivity: float = PERMITTIVITY.default,
        pattern_deg: float = PATTERN.default,
        live: bool = False,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self._live, self._sets_the_pace = live, not live
        self._engine = RangeMigration(
            points=points,
            step_m=step_m,
            frequencies_hz=_band_hz(first_hz, last_hz, frequencies),
            distance_m=distance_m,
            depths_m=depths_m if depths_m is not None and len(depths_m) else None,
            conjugate=conjugate,
            delay_s=delay_s,
            background=_from_file(
                background, if_empty=BACKGROUND.default, words=BACKGROUND.choices
            ),
            calibration=_from_file(calibration, if_empty=None),
            window=window,
            aperture_window=aperture_window,
            padding=padding,
            permittivity=permittivity,
            pattern_deg=pattern_deg,
            device=device,
            threads=threads,
            scans=_EXPECTED_SCANS,
        )
        super().__init__(
            "Range Migration Imager", handlers={"scan": self._on_scan}, message_outputs=["image"]
        )

    def _begin(self) -> None:
        """Nothing is kept between scans."""

    def _on_scan(self, message: Pmt) -> None:
        if self._live and not self._inlet.empty_p(symbol("scan")):
            return
        metadata, values = split_pdu(message, COMPLEX)
        fields, shape = Fields(metadata), self._engine.scan_shape
        given = read_reals("shape", fields.value("shape")) if "shape" in fields else shape
        if tuple(given) != shape or len(values) != np.prod(shape):
            raise InputError(
                f"its {len(values)} values of shape {list(map(int, given))} are not {list(shape)}"
            )
        passed_on = {key: fields.integer(key) for key in ("frame", "missing") if key in fields}
        passed_on |= {key: fields.flag(key) for key in ("final", "stopped") if key in fields}
        was_open = self._engine.conjugate is None
        image = self._engine.form(values.reshape(shape))
        if was_open and self._engine.conjugate:
            log.warning("%s: by the focus, the scans follow exp(+j2kR)", self.title)
        passed_on["conjugate"] = bool(self._engine.conjugate)
        self._publish_large("image", image, lambda image: image_pdu(image, **passed_on))


def _from_file(given: Any, *, if_empty: Any, words: Sequence[str] = ()) -> Any:
    """An array or one of the words stands for itself, and any other text names a file."""
    if not isinstance(given, str | Path) or given in words:
        return given
    return read_scan(given)[0] if given else if_empty

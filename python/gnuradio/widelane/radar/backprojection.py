"""SAR Back-Projection."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pmt
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import Fields, Pmt, split_pdu, to_python
from gnuradio.widelane.radar.messages import (
    COMPLEX,
    OWN_KEYS,
    PLACE_KEYS,
    UNPLACED,
    LatestWaveform,
    image_pdu,
    place_from,
    pulse_ports,
    read_provenance,
    read_reals,
)
from numpy.typing import ArrayLike

from widelane import InputError
from widelane.dsp.rows import Rows
from widelane.errors import check_count
from widelane.radar import Grid, Provenance
from widelane.radar.common.spans import Span
from widelane.radar.common.values import LARGEST_SAMPLE
from widelane.radar.sar.files.opening import is_geotiff, on_heights, read_background
from widelane.radar.sar.projection.memory import PULSE_BYTES, check_image_size, megabytes
from widelane.radar.sar.projection.waveform import Waveform
from widelane.radar.sar.stream import POSITION, SarFrame, SarStream
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.radar import APERTURE_WINDOW, BACKGROUND, DELAY, PERMITTIVITY, WINDOW
from widelane.settings.sar import (
    BEAMWIDTH,
    FRAME_PULSES,
    INTERPOLATION,
    MEMORY,
    MERGE_BASE,
    METHOD,
    POSITIONS,
    SAMPLES,
    SQUINT,
    UPDATE_PULSES,
)

_DROPPED_PULSE_BYTES = 8  # for the None that keeps its turn


class _Pulse(NamedTuple):
    samples: np.ndarray
    waveform: Waveform


def _background_from(given: Any) -> Any:
    """A word or an array stands for itself, and any other text names a file."""
    if not isinstance(given, str | Path) or given in BACKGROUND.choices:
        return given
    return read_background(given) if given else BACKGROUND.default


class sar_backprojection(Block):
    """Forms images of the ground from pulses of any waveform, taken along any path.

    The images leave as PDUs. When the block is stopped, it sends a running image of the pulses so
    far.

    Args:
        samples: The length of the input vectors, or 0 to take the pulses as PDUs.
        x: The grid's start, stop and step along x in metres. The stop is excluded.
        y: The same along y.
        height_m: The z of level ground, or a height map [y, x].
        heights_file: A height map as an .npy, .npz or GeoTIFF file, in place of `height_m`.
        waveform: What the pulses are. Without it, they must name their own.
        positions: "tags" if each pulse brings its position, or "messages" if the positions come in
            order on the `position` port.
        frame_pulses: The pulses in each image, or 0 for one image of them all.
        update_pulses: The pulses between running images, or 0 for none.
        method: "ffbp" for fast factorized back-projection, or "gbp" for the exact global one.
        merge_base: The subapertures that FFBP merges at once.
        interpolation: How FFBP reads between samples: "sinc", "cubic", "linear" or "nearest".
        window: The taper across the band.
        aperture_window: The taper across the pulses, for a frame's final image.
        beamwidth_deg: A stripmap's beam. With 0 the pulses show it, and 180 takes them all.
        squint_deg: How far ahead of broadside that beam points.
        background: What to subtract from each pulse: a pulse, a file with pulses of the empty
            scene, "auto" for the instrument's own echo, "mean" or "none".
        delay_s: The instrument's own delay, there and back.
        permittivity: That of the medium in which the pixels lie, relative to air's.
        surface_m: The z of that medium's flat top. With None, the antennas are in it too.
        pattern_deg: To even out the antenna's gain in a frame's final image: its one-way half-power
            widths along the path and across it, and how far below the horizon it points.
        autofocus: Whether to correct the path and the phase in a frame's final image.
        memory_bytes: The cap on the image, the pulses and the workspace together.
        device: "cpu", "cuda", or "auto" for whichever is faster.
        threads: The threads of the CPU kernels.
    """

    _takes_last_messages = True

    def __init__(
        self,
        *,
        samples: int,
        x: Span,
        y: Span,
        height_m: ArrayLike = 0.0,
        heights_file: str = "",
        waveform: Waveform | None = None,
        positions: str = POSITIONS.default,
        frame_pulses: int = FRAME_PULSES.default,
        update_pulses: int = UPDATE_PULSES.default,
        method: str = METHOD.default,
        merge_base: int = MERGE_BASE.default,
        interpolation: str = INTERPOLATION.default,
        window: str = WINDOW.default,
        aperture_window: str = APERTURE_WINDOW.default,
        beamwidth_deg: float = BEAMWIDTH.default,
        squint_deg: float = SQUINT.default,
        background: Any = BACKGROUND.default,
        delay_s: float = DELAY.default,
        permittivity: float = PERMITTIVITY.default,
        surface_m: float | None = None,
        pattern_deg: Sequence[float] = (),
        autofocus: bool = False,
        memory_bytes: float = MEMORY.default,
        device: str = DEVICE.default,
        threads: int = THREADS.default,
    ) -> None:
        self._arguments: dict[str, Any] = {
            "frame_pulses": frame_pulses,
            "update_pulses": update_pulses,
            "method": method,
            "merge_base": merge_base,
            "interpolation": interpolation,
            "window": window,
            "aperture_window": aperture_window,
            "beamwidth_deg": beamwidth_deg,
            "squint_deg": squint_deg,
            "background": _background_from(background),
            "delay_s": delay_s,
            "permittivity": permittivity,
            "surface_m": surface_m,
            "pattern_deg": pattern_deg,
            "autofocus": autofocus,
            "memory_bytes": memory_bytes,
            "device": device,
            "threads": threads,
        }
        self._grid, self._own_waveform = Grid(x, y, height_m), waveform
        if heights_file:
            check_image_size(self._grid, memory_bytes)
        # A GeoTIFF is read once the pulses have said where on Earth they are.
        self._map_file = heights_file if heights_file and is_geotiff(heights_file) else ""
        if heights_file and not self._map_file:
            self._grid = on_heights(self._grid, heights_file)
        self._positions_are_messages = POSITIONS.check(positions) == "messages"
        handlers = {} if samples else {"pulses": self._on_pulse}
        if self._positions_are_messages:
            handlers["position"] = self._on_position
        self._begin()
        super().__init__(
            "SAR Back-Projection",
            inputs=pulse_ports(samples),
            handlers=handlers,
            message_outputs=["image"],
            reads_tags=True,
        )

    def _begin(self) -> None:
        self._stream = SarStream(self._grid, **self._arguments)
        self._provenance = Provenance()
        self._stream_provenance = None if self._map_file else self._provenance
        self._waveform = LatestWaveform(self._own_waveform)
        self._tags: list[tuple[int, Any]] = []
        self._lasting_place = UNPLACED.copy()  # has the tags that hold until the next
        # With positions as messages, each half waits here for the other. None keeps the turn of
        # one that was dropped.
        self._waiting_pulses: deque[_Pulse | None] = deque()
        self._waiting_places: deque[np.ndarray | None] = deque()
        self._pulse_count = self._place_count = 0

    def _take_tag(self, index: int, tag: Any) -> None:
        self._tags.append((index - self._pulse_count, tag))

    def _consume(self, rows: Rows) -> None:
        pulses, first, taken = rows[0], self._pulse_count, 0
        places = np.tile(self._lasting_place, (len(pulses), 1))
        for index, tag in self._tags:
            key = pmt.symbol_to_string(tag.key) if pmt.is_symbol(tag.key) else ""
            if key == "waveform":
                self._take(pulses[taken:index], places[taken:index])
                self._waveform.take(tag.value)
                taken = index
            elif key == "provenance":
                self._take(pulses[taken:index], places[taken:index])
                self._provenance = read_provenance(tag.value)
                taken = index
            elif key in PLACE_KEYS and not self._positions_are_messages:
                tagged = slice(index, index + 1) if key in OWN_KEYS else slice(index, None)
                places[tagged, PLACE_KEYS[key]] = _place_tag_values(key, tag.value, first + index)
        self._take(pulses[taken:], places[taken:])
        self._lasting_place = places[-1].copy()
        for key in OWN_KEYS:
            self._lasting_place[PLACE_KEYS[key]] = np.nan
        self._tags.clear()

    def _take(self, pulses: np.ndarray, places: np.ndarray) -> None:
        if not len(pulses):
            return
        if self._provenance != self._stream_provenance:
            self._change_site()
        first, waveform = self._pulse_count, self._waveform.get()
        self._pulse_count += len(pulses)
        is_finite = (np.abs(pulses) < LARGEST_SAMPLE).all(axis=1)
        for index in np.flatnonzero(~is_finite):
            self._drop(f"pulse {first + index}", InputError("it has a sample that is not finite"))
        if self._positions_are_messages:
            for pulse, is_kept in zip(pulses, is_finite):
                self._waiting_pulses.append(_Pulse(pulse.copy(), waveform) if is_kept else None)
            self._pair()
            return
        is_unplaced = np.isnan(places[:, POSITION]).any(axis=1)
        if is_unplaced.any():
            raise InputError(f"pulse {first + is_unplaced.argmax()} has no position tag")
        self._send(self._stream.push(pulses[is_finite], places[is_finite], waveform))

    def _change_site(self) -> None:
        self._send(self._stream.flush())
        grid, origin = self._grid, self._provenance.origin
        if self._map_file:
            grid = on_heights(grid, self._map_file, origin)
        self._stream = SarStream(grid, provenance=self._provenance, **self._arguments)
        self._stream_provenance = self._provenance

    def _on_pulse(self, message: Pmt) -> None:
        try:
            metadata, pulse = split_pdu(message, COMPLEX)
            fields = Fields(metadata)
            check_count("the length of a pulse", len(pulse), SAMPLES.low, SAMPLES.high)
            self._waveform.take_from(fields)
            self._waveform.get()
            if "provenance" in fields:
                self._provenance = read_provenance(fields.raw("provenance"))
            place = UNPLACED if self._positions_are_messages else place_from(fields)
        except InputError:
            if self._positions_are_messages:
                self._waiting_pulses.append(None)
            self._pulse_count += 1
            raise
        # What fails from here on is not the message's fault, and ends the block.
        with self._guard():
            self._take(pulse[None], place[None])

    def _on_position(self, message: Pmt) -> None:
        self._place_count += 1
        try:
            self._waiting_places.append(place_from(Fields(message)))
        except InputError:
            self._waiting_places.append(None)
            raise
        with self._guard():
            self._pair()

    def _pair(self) -> None:
        """Image the pulses whose positions have come, and bound what is left waiting."""
        while self._waiting_pulses and self._waiting_places:
            pulse, place = self._waiting_pulses.popleft(), self._waiting_places.popleft()
            if pulse is not None and place is not None:
                self._send(self._stream.push(pulse.samples[None], place[None], pulse.waveform))
        example = next((pulse for pulse in self._waiting_pulses if pulse is not None), None)
        pulse_bytes = example.samples.nbytes if example else _DROPPED_PULSE_BYTES
        size = pulse_bytes * len(self._waiting_pulses) + PULSE_BYTES * len(self._waiting_places)
        if size > self._stream.most_bytes:
            raise InputError(f"{self._counts()}, and {megabytes(size)} of them wait for the others")

    def _counts(self) -> str:
        return f"there are {self._pulse_count} pulses but {self._place_count} positions"

    def _flush(self) -> None:
        self._pair()
        if self._waiting_pulses or self._waiting_places:
            self._drop("the surplus", InputError(self._counts()))
        self._send(self._stream.flush())

    def _cut_short(self) -> None:
        for frame in self._stream.so_far():
            self._publish("image", frame, partial(_frame_pdu, stopped=True))

    def _send(self, frames: list[SarFrame]) -> None:
        for frame in frames:
            if frame.final:
                self._publish_large("image", frame, _frame_pdu)
            else:
                self._publish("image", frame, _frame_pdu)


def _place_tag_values(key: str, value: Pmt, pulse: int) -> np.ndarray:
    columns = PLACE_KEYS[key]
    try:
        return read_reals(key, to_python(value), count=columns.stop - columns.start)
    except InputError as error:
        raise InputError(f"on pulse {pulse}, the tag {error}") from None


def _frame_pdu(frame: SarFrame, **more: Any) -> Pmt:
    return image_pdu(frame.image, frame=frame.frame, pulses=frame.pulses, final=frame.final, **more)

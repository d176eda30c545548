"""Radar Waveform, Range Compression and SAR Back-Projection."""

from collections import deque
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pmt
from gnuradio.widelane.base.block import Block
from gnuradio.widelane.base.messages import (
    Fields,
    Pmt,
    complex_vector,
    make_tag,
    split_pdu,
    symbol,
    to_python,
)
from gnuradio.widelane.radar.messages import (
    PLACE_KEYS,
    UNPLACED,
    LatestWaveform,
    image_pdu,
    place_from,
    read_reals,
    vector_dtype,
    waveform_pmt,
)
from numpy.typing import ArrayLike

from widelane import InputError
from widelane.dsp.rows import Rows
from widelane.errors import check_choice, check_count
from widelane.radar import Grid, RangeCompressor, SarSettings
from widelane.radar.common.grid import Span
from widelane.radar.common.history import LARGEST_SAMPLE
from widelane.radar.common.waveform import MOST_SAMPLES, Waveform, waveform_from
from widelane.radar.sar.files.opening import on_heights, read_background
from widelane.radar.sar.projection.job import check_image_size, megabytes
from widelane.radar.sar.projection.settings import BACKGROUNDS
from widelane.radar.sar.stream import POSITION, SarFrame, SarStream

_COMPLEX = np.dtype(np.complex64)


def radar_waveform(
    *,
    kind: str,
    first_hz: float = 0.0,
    step_hz: float = 0.0,
    slope_hz_per_s: float = 0.0,
    carrier_hz: float = 0.0,
    bandwidth_hz: float = 0.0,
    rate_hz: float = 0.0,
    replica: ArrayLike = (),
    step_m: float = 0.0,
    nearest_m: float = 0.0,
) -> Waveform:
    """A `stepped`, `fmcw`, `matched` or `compressed` waveform, from those values that it has."""
    return waveform_from({"waveform": kind, **locals()})


def _vector_ports(samples: int, times: int = 1) -> list[np.dtype]:
    """None for a length of 0, which stands for PDUs."""
    if not samples:
        return []
    return [vector_dtype(check_count("samples", samples, 2, MOST_SAMPLES // times) * times)]


class range_compression(Block):
    """Pulses of `samples` samples to range profiles `oversampling` times as long, or PDUs to PDUs
    if `samples` is 0. Without `waveform`, the pulses must name theirs."""

    def __init__(
        self,
        *,
        samples: int,
        waveform: Waveform | None = None,
        oversampling: int = 2,
        window: str = "none",
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        SarSettings(window=window, device=device, threads=threads)
        oversampling = check_count("oversampling", oversampling, 1, 64)
        self._own = waveform
        self._arguments: dict[str, Any] = {
            "oversampling": oversampling,
            "window": window,
            "device": device,
            "threads": threads,
        }
        self._begin()
        if waveform and samples:
            self._compressor(samples)
        super().__init__(
            "Range Compression",
            inputs=_vector_ports(samples),
            outputs=_vector_ports(samples, oversampling),
            handlers=None if samples else {"pulses": self._on_pulse},
            message_outputs=() if samples else ["pulses"],
        )

    def _begin(self) -> None:
        self._waveform = LatestWaveform(self._own)
        self._made: tuple[Waveform, int, RangeCompressor] | None = None
        self._tagged: RangeCompressor | None = None
        self._tags: list[tuple[int, Any]] = []
        self._done = 0

    def _compressor(self, samples: int) -> RangeCompressor:
        waveform = self._waveform.get()
        if not (self._made and self._made[0] is waveform and self._made[1] == samples):
            self._made = waveform, samples, RangeCompressor(waveform, samples, **self._arguments)
        return self._made[2]

    def _take_tag(self, index: int, tag: Any) -> None:
        self._tags.append((index, tag))

    def _consume(self, rows: Rows) -> None:
        first, passed = self._done, []
        for index, tag in self._tags:
            if not pmt.eq(tag.key, symbol("waveform")):
                passed.append((index, tag))
                continue
            self._compress(rows[0][self._done - first : index - first], passed)
            self._waveform.take(tag.value)
        self._compress(rows[0][self._done - first :], passed)
        self._tags.clear()

    def _compress(self, pulses: np.ndarray, tags: list[tuple[int, Any]]) -> None:
        assert self._outlet is not None
        if not len(pulses):
            return
        compressor = self._compressor(pulses.shape[1])
        if compressor is not self._tagged:
            self._outlet.put_tag(self._done, make_tag("waveform", waveform_pmt(compressor.profile)))
            self._tagged = compressor
        for index, tag in tags:
            self._outlet.put_tag(index, tag)
        tags.clear()
        self._emit(compressor.compress(pulses)[None])
        self._done += len(pulses)

    def _on_pulse(self, message: Pmt) -> None:
        metadata, pulse = split_pdu(message, _COMPLEX)
        self._waveform.take_from(Fields(metadata))
        compressor = self._compressor(len(pulse))
        metadata = pmt.dict_add(metadata, symbol("waveform"), waveform_pmt(compressor.profile))
        profile = compressor.compress(pulse[None])
        self._publish("pulses", profile, lambda values: pmt.cons(metadata, complex_vector(values)))


class sar_backprojection(Block):
    """Images pulses of any waveform, given as vectors of `samples` or, if that is 0, as PDUs.

    `positions` is `tags` if each pulse brings its own, or `messages` if they come in order on the
    `position` port. `x` and `y` are (start, stop, step) in metres. A frame is `frame_pulses`
    pulses, or all; `update_pulses` asks for a running image. The rest is as in SarSettings, and
    `background` may be a file name. When it is stopped, it sends a running image of the
    pulses so far.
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
        positions: str = "tags",
        frame_pulses: int = 0,
        update_pulses: int = 0,
        method: str = "ffbp",
        merge_base: int = 4,
        interpolation: str = "sinc",
        window: str = "none",
        aperture_window: str = "none",
        beamwidth_deg: float = 0.0,
        squint_deg: float = 0.0,
        background: Any = "auto",
        delay_s: float = 0.0,
        autofocus: bool = False,
        memory_bytes: float = 4e9,
        device: str = "auto",
        threads: int = 1,
    ) -> None:
        if isinstance(background, str | Path) and background not in BACKGROUNDS:
            background = read_background(background) if background else "auto"
        given = locals()
        names = (*SarSettings.__dataclass_fields__, "frame_pulses", "update_pulses")
        self._arguments = {name: given[name] for name in names if name in given}
        self._grid, self._own = Grid(x, y, height_m), waveform
        if heights_file:
            check_image_size(self._grid, memory_bytes)
            self._grid = on_heights(self._grid, heights_file)
        self._by_message = check_choice("positions", positions, ("tags", "messages")) == "messages"
        handlers = {} if samples else {"pulses": self._on_pulse}
        if self._by_message:
            handlers["position"] = self._on_position
        self._begin()
        super().__init__(
            "SAR Back-Projection",
            inputs=_vector_ports(samples),
            handlers=handlers,
            message_outputs=["image"],
            reads_tags=True,
        )

    def _begin(self) -> None:
        self._stream = SarStream(self._grid, **self._arguments)
        self._waveform = LatestWaveform(self._own)
        self._tags: list[tuple[int, Any]] = []
        self._place = UNPLACED.copy()
        # What waits for its other half. None keeps the place of one that was dropped.
        self._pulses: deque[tuple[np.ndarray, Waveform] | None] = deque()
        self._places: deque[np.ndarray | None] = deque()
        self._pulse_count = self._place_count = 0

    def _take_tag(self, index: int, tag: Any) -> None:
        self._tags.append((index - self._pulse_count, tag))

    def _consume(self, rows: Rows) -> None:
        pulses, done = rows[0], 0
        places = np.tile(self._place, (len(pulses), 1))
        for index, tag in self._tags:
            key = pmt.symbol_to_string(tag.key) if pmt.is_symbol(tag.key) else ""
            if key == "waveform":
                self._take(pulses[done:index], places[done:index])
                self._waveform.take(tag.value)
                done = index
            elif key in PLACE_KEYS and not self._by_message:
                columns = PLACE_KEYS[key]
                try:
                    values = read_reals(key, to_python(tag.value), columns.stop - columns.start)
                except InputError as error:
                    pulse = self._pulse_count + index - done
                    raise InputError(f"on pulse {pulse}, the tag {error}") from None
                places[index : index + 1 if key == "position" else None, columns] = values
        self._take(pulses[done:], places[done:])
        self._place[POSITION.stop :] = places[-1, POSITION.stop :]
        self._tags.clear()

    def _take(self, pulses: np.ndarray, places: np.ndarray) -> None:
        if not len(pulses):
            return
        first, waveform = self._pulse_count, self._waveform.get()
        self._pulse_count += len(pulses)
        good = (np.abs(pulses) < LARGEST_SAMPLE).all(axis=1)
        for index in np.flatnonzero(~good):
            self._drop(f"pulse {first + index}", InputError("it has a sample that is not finite"))
        if self._by_message:
            self._pulses.extend((p.copy(), waveform) if g else None for p, g in zip(pulses, good))
            self._pair()
        elif np.isnan(places[:, 0]).any():
            raise InputError(f"pulse {first + np.isnan(places[:, 0]).argmax()} has no position tag")
        else:
            self._send(self._stream.push(pulses[good], places[good], waveform))

    def _on_pulse(self, message: Pmt) -> None:
        try:
            metadata, pulse = split_pdu(message, _COMPLEX)
            fields = Fields(metadata)
            check_count("the length of a pulse", len(pulse), 2, MOST_SAMPLES)
            self._waveform.take_from(fields)
            self._waveform.get()
            place = UNPLACED if self._by_message else place_from(fields)
        except InputError:
            self._pulses.extend([None] * self._by_message)
            self._pulse_count += 1
            raise
        with (
            self._guard()
        ):  # what fails from here on is not the message's fault, and ends the block
            self._take(pulse[None], place[None])

    def _on_position(self, message: Pmt) -> None:
        self._place_count += 1
        self._places.append(None)
        self._places[-1] = place_from(Fields(message))
        with self._guard():
            self._pair()

    def _pair(self) -> None:
        while self._pulses and self._places:
            pulse, place = self._pulses.popleft(), self._places.popleft()
            if pulse is not None and place is not None:
                self._send(self._stream.push(pulse[0][None], place[None], pulse[1]))
        waiting = next(filter(None, self._pulses), None)
        size = len(self._pulses) * (waiting[0].nbytes if waiting else 8) + 256 * len(self._places)
        if size > self._stream.most_bytes:
            raise InputError(f"{self._counts()}, and {megabytes(size)} of them wait for the others")

    def _counts(self) -> str:
        return f"there are {self._pulse_count} pulses but {self._place_count} positions"

    def _flush(self) -> None:
        self._pair()
        if self._pulses or self._places:
            self._drop("the surplus", InputError(self._counts()))
        self._send(self._stream.flush())

    def _cut_short(self) -> None:
        for frame in self._stream.so_far():
            self._publish("image", frame, partial(_frame_pdu, stopped=True))

    def _send(self, frames: list[SarFrame]) -> None:
        for frame in frames:
            if frame.final:
                self._wait_for_readers("image")
            self._publish("image", frame, _frame_pdu)


def _frame_pdu(frame: SarFrame, **more: Any) -> Pmt:
    return image_pdu(frame.image, frame=frame.frame, pulses=frame.pulses, final=frame.final, **more)

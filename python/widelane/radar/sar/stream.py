"""Images of pulses as they arrive."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widelane.errors import InputError, check_count
from widelane.radar.common.grid import Grid
from widelane.radar.common.history import PhaseHistory
from widelane.radar.common.image import Image
from widelane.radar.common.waveform import Waveform
from widelane.radar.sar.imager import SarImager
from widelane.radar.sar.projection.job import LEAST_TO_FOCUS, check_image_size, megabytes
from widelane.radar.sar.projection.settings import SarSettings
from widelane.radar.sar.survey import Survey

_log = logging.getLogger("widelane")
# The columns of a pulse's place.
POSITION, REFERENCE, TUNING = slice(0, 3), 3, slice(4, 6)


@dataclass(frozen=True)
class SarFrame:
    """The image of the first `pulses` pulses of frame number `frame`; `final` if that is all."""

    image: Image
    frame: int
    pulses: int
    final: bool


class SarStream:
    """A frame is `frame_pulses` pulses, or all of them if that is 0. With `update_pulses` there is
    also a running image each time that many more have come. The settings are SarSettings'.

    Autofocus and the aperture window need a whole frame, which must then fit in an eighth of the
    memory cap; they apply to its final image. Otherwise a frame may be of any length, and
    its beam and the instrument's echo are found in as much of its start as fits there.
    """

    def __init__(
        self, grid: Grid, *, frame_pulses: int = 0, update_pulses: int = 0, **settings: Any
    ) -> None:
        own = SarSettings(**settings)
        self._grid = grid
        self._frame_pulses = check_count("frame_pulses", frame_pulses, 0, 1 << 30) or 1 << 62
        self._update_pulses = check_count("update_pulses", update_pulses, 0, 1 << 30) or 1 << 62
        if own.autofocus and self._frame_pulses < LEAST_TO_FOCUS:
            raise InputError(f"autofocus needs frames of {LEAST_TO_FOCUS} pulses or more")
        self.most_bytes = own.memory_bytes / 8
        settings["memory_bytes"] = max(0.75 * own.memory_bytes, 1e6)
        check_image_size(grid, settings["memory_bytes"])
        self._imager = SarImager(grid, **settings | {"autofocus": False, "aperture_window": "none"})
        self._whole = None
        if own.autofocus or own.aperture_window != "none":
            self._whole = SarImager(grid, **settings)
        self._waveform: Waveform | None = None
        self._frame = self._length = 0
        self._start_frame()

    def _start_frame(self) -> None:
        self._held: list[tuple[np.ndarray, np.ndarray]] = []
        self._added = self._pulses = self._held_bytes = 0  # of _held's entries; of the frame
        self._sum: np.ndarray | None = None
        self._survey = Survey()
        self._surveyed = 0  # pulses
        self._holds_the_start = True

    def push(self, samples: np.ndarray, places: np.ndarray, waveform: Waveform) -> list[SarFrame]:
        """`places` [pulse, 6] has x, y, z, the reference range and the two tuning values.

        Another `waveform` object, or length of pulse, ends the frame.
        """
        changed = waveform is not self._waveform or samples.shape[1] != self._length
        frames = self.flush() if changed else []
        self._waveform, self._length = waveform, int(samples.shape[1])
        pulse_bytes = 8 * self._length + 256
        while len(samples):
            room = max(int(self.most_bytes - self._held_bytes) // pulse_bytes, 0)
            if not room and self._whole:
                raise InputError(
                    f"a frame of over {self._pulses} pulses does not fit in "
                    f"{megabytes(self.most_bytes)}: autofocus and the aperture window need shorter "
                    "frames or a higher memory cap"
                )
            if not room and self._held:
                self._add_held(is_last_chance=True)
                self._held, self._held_bytes, self._added = [], 0, 0
                self._holds_the_start = False
                continue
            due = (step - self._pulses % step for step in (self._frame_pulses, self._update_pulses))
            count = min(len(samples), max(room, 1), *due)
            self._held.append((np.array(samples[:count], np.complex64), np.array(places[:count])))
            self._pulses += count
            self._held_bytes += count * pulse_bytes
            samples, places = samples[count:], places[count:]
            if self._pulses == self._frame_pulses:
                frames += self.flush()
            elif self._pulses % self._update_pulses == 0:
                frames.append(SarFrame(self._add_held(copy=True), self._frame, self._pulses, False))
        return frames

    def flush(self) -> list[SarFrame]:
        """End the frame."""
        if not self._pulses:
            return []
        frame = SarFrame(self._best_image(), self._frame, self._pulses, True)
        self._frame += 1
        self._start_frame()
        return [frame]

    def so_far(self) -> list[SarFrame]:
        """What flush() would give, as a running image: more pulses may still join the frame."""
        if not self._pulses:
            return []
        image = self._best_image()
        return [
            SarFrame(replace(image, values=image.values.copy()), self._frame, self._pulses, False)
        ]

    def _best_image(self) -> Image:
        # A last frame that is too short to focus is still worth its plain image.
        if self._whole and self._pulses >= LEAST_TO_FOCUS * self._whole.settings.autofocus:
            return self._whole.form(self._history(0))
        if self._sum is None:
            return self._imager.form(self._history(0))
        image = self._add_held(is_last_chance=True)
        if not image.values.any():
            _log.warning("the image is empty: the grid may lie outside the range swath")
        return image

    def _history(self, first: int) -> PhaseHistory:
        assert self._waveform
        samples, places = (np.concatenate(part) for part in zip(*self._held[first:]))
        return PhaseHistory(
            samples if samples.imag.any() else samples.real,
            places[:, POSITION],
            self._waveform,
            reference_m=places[:, REFERENCE],
            tuning=places[:, TUNING],
        )

    def _add_held(self, *, copy: bool = False, is_last_chance: bool = False) -> Image:
        """The survey is taken again whenever the pulses have doubled, and at its last chance."""
        if self._holds_the_start and (is_last_chance or self._pulses >= 2 * self._surveyed):
            survey = self._imager.survey(self._history(0), is_a_start=not is_last_chance)
            self._surveyed = self._pulses
            if not survey.images_like(self._survey):
                self._sum, self._added = None, 0
            self._survey = survey
        if self._sum is None:
            self._sum = np.zeros(self._grid.shape, np.complex64)
        if self._added < len(self._held):
            self._imager.add(self._history(self._added), self._sum, survey=self._survey)
        self._added = len(self._held)
        return Image(
            self._sum.copy() if copy else self._sum,
            {"y": self._grid.y, "x": self._grid.x},
            removed_echo=self._survey.removed_echo,
            beam=self._survey.measured_beam,
        )

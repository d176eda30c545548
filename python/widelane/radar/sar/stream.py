"""Images of pulses as they arrive."""

import logging
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from widelane.errors import InputError
from widelane.radar.common.image import Image
from widelane.radar.common.provenance import NOMINAL_INTERVAL_S, OUTLINE_PULSES, Provenance, outline
from widelane.radar.common.values import COMPLEX64_BYTES
from widelane.radar.sar.imager import SarImager
from widelane.radar.sar.projection.grid import Grid
from widelane.radar.sar.projection.history import PhaseHistory
from widelane.radar.sar.projection.job import LEAST_PULSES_TO_FOCUS
from widelane.radar.sar.projection.memory import PULSE_BYTES, check_image_size, megabytes
from widelane.radar.sar.projection.settings import SarSettings
from widelane.radar.sar.projection.waveform import Waveform
from widelane.radar.sar.survey import Survey
from widelane.settings.sar import FRAME_PULSES, MEMORY, UPDATE_PULSES

_log = logging.getLogger("widelane")

# A pulse's "place" is a row of what PhaseHistory takes for it. Its receiver and time may be NaN.
POSITION, REFERENCE, TUNING = slice(0, 3), 3, slice(4, 6)
RECEIVER, VELOCITY, TIME = slice(6, 9), slice(9, 12), 12
# Of the memory cap, the pulses that wait have an eighth, and as much again while they are joined.
_HELD_SHARE, _IMAGER_SHARE = 0.125, 0.75
_NEVER = 1 << 62  # a count of pulses that no stream reaches


@dataclass(frozen=True)
class SarFrame:
    """The image of the first `pulses` pulses of frame number `frame`; `final` if that is all."""

    image: Image
    frame: int
    pulses: int
    final: bool


@dataclass
class _OpenFrame:
    """The frame that is being gathered.

    Attributes:
        pulses: How many it has so far.
        held: Runs of its samples and their places. Older runs are dropped when memory is short.
        held_bytes: Their size.
        holds_the_start: Whether none has been dropped yet, so that the image can be made afresh.
        total: The image so far, if any was needed.
        runs_in_total: How many of the held runs that image includes.
        survey: What the image is made by.
        surveyed_pulses: How many pulses the survey saw.
        outline: Each row is a pulse's number and its place. They thin out as the frame grows.
    """

    pulses: int = 0
    held: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    held_bytes: int = 0
    holds_the_start: bool = True
    total: np.ndarray | None = None
    runs_in_total: int = 0
    survey: Survey = field(default_factory=Survey)
    surveyed_pulses: int = 0
    outline: list[np.ndarray] = field(default_factory=list)


def _extend_outline(frame: _OpenFrame, places: np.ndarray) -> None:
    """Keep pulses at even strides, and the latest."""
    stride = 1 << ((frame.pulses + len(places)) // (2 * OUTLINE_PULSES)).bit_length()
    numbered = np.c_[frame.pulses + np.arange(len(places)), places]
    frame.outline = [row for row in frame.outline if row[0] % stride == 0]
    frame.outline += [*numbered[:-1][numbered[:-1, 0] % stride == 0], numbered[-1].copy()]


def _rising(times_s: np.ndarray) -> np.ndarray | None:
    return times_s if np.isfinite(times_s[0]) and (np.diff(times_s) > 0).all() else None


class SarStream:
    """Gathers pulses into frames, and images each frame.

    Autofocus, the pattern and the aperture window need a whole frame, which must then fit in
    `most_bytes`, an eighth of the memory cap; they apply to its final image. Otherwise a frame may
    be of any length, and its beam and the instrument's echo are found in as much of its start as
    fits there.

    Args:
        grid: The pixels.
        provenance: That of the pulses.
        frame_pulses: The pulses in a frame, or 0 for one frame of them all.
        update_pulses: Gives a running image each time that so many more have come, unless 0.
        **settings: The fields of SarSettings.
    """

    def __init__(
        self,
        grid: Grid,
        *,
        provenance: Provenance | None = None,
        frame_pulses: int = FRAME_PULSES.default,
        update_pulses: int = UPDATE_PULSES.default,
        **settings: Any,
    ) -> None:
        asked = SarSettings(**settings)
        self._grid, self._provenance = grid, provenance or Provenance()
        self._frame_pulses = FRAME_PULSES.check(frame_pulses) or _NEVER
        self._update_pulses = UPDATE_PULSES.check(update_pulses) or _NEVER
        if asked.autofocus and self._frame_pulses < LEAST_PULSES_TO_FOCUS:
            raise InputError(f"autofocus needs frames of {LEAST_PULSES_TO_FOCUS} pulses or more")
        self.most_bytes = _HELD_SHARE * asked.memory_bytes
        settings["memory_bytes"] = max(_IMAGER_SHARE * asked.memory_bytes, MEMORY.low)
        check_image_size(grid, settings["memory_bytes"])
        plain_settings = settings | {
            "autofocus": False,
            "aperture_window": "none",
            "pattern_deg": (),
        }
        self._plain_imager = SarImager(grid, **plain_settings)
        needs_whole_frames = asked.autofocus or asked.aperture_window != "none"
        needs_whole_frames |= len(asked.pattern_deg) > 0
        self._whole_frame_imager = SarImager(grid, **settings) if needs_whole_frames else None
        self._waveform: Waveform | None = None
        self._pulse_length = self._frame_number = 0
        self._open = _OpenFrame()

    def push(self, samples: np.ndarray, places: np.ndarray, waveform: Waveform) -> list[SarFrame]:
        """Take pulses [pulse, sample] and their places, and return the images that fall due.

        Another `waveform` object, or another length of pulse, ends the frame.
        """
        frames = []
        if waveform is not self._waveform or samples.shape[1] != self._pulse_length:
            frames += self.flush()
        self._waveform, self._pulse_length = waveform, int(samples.shape[1])
        pulse_bytes = COMPLEX64_BYTES * self._pulse_length + PULSE_BYTES
        while len(samples):
            room = self._make_room(pulse_bytes)
            frame = self._open
            until_end = self._frame_pulses - frame.pulses
            until_update = self._update_pulses - frame.pulses % self._update_pulses
            count = min(len(samples), room, until_end, until_update)
            frame.held.append((np.array(samples[:count], np.complex64), np.array(places[:count])))
            _extend_outline(frame, places[:count])
            frame.pulses += count
            frame.held_bytes += count * pulse_bytes
            samples, places = samples[count:], places[count:]
            if count == until_end:
                frames += self.flush()
            elif count == until_update:
                frames.append(self._running(self._add_held()))
        return frames

    def flush(self) -> list[SarFrame]:
        """End the frame, and return its image if it has any pulses."""
        if not self._open.pulses:
            return []
        ended = SarFrame(self._best_image(), self._frame_number, self._open.pulses, final=True)
        self._frame_number += 1
        self._open = _OpenFrame()
        return [ended]

    def so_far(self) -> list[SarFrame]:
        """What flush() would give, as a running image: more pulses may still join the frame."""
        return [self._running(self._best_image())] if self._open.pulses else []

    def _running(self, image: Image) -> SarFrame:
        snapshot = replace(image, values=image.values.copy())
        return SarFrame(snapshot, self._frame_number, self._open.pulses, final=False)

    def _make_room(self, pulse_bytes: int) -> int:
        """How many more pulses may be held. If none may, the held ones are imaged and dropped."""
        frame = self._open
        room = int(self.most_bytes - frame.held_bytes) // pulse_bytes
        if room > 0:
            return room
        if self._whole_frame_imager:
            raise InputError(
                f"a frame of over {frame.pulses} pulses does not fit in "
                f"{megabytes(self.most_bytes)}: autofocus, the pattern and the aperture window "
                "need shorter frames or a higher memory cap"
            )
        if frame.held:
            self._add_held(is_last_survey=True)
            frame.held, frame.held_bytes, frame.runs_in_total = [], 0, 0
            frame.holds_the_start = False
        return max(int(self.most_bytes) // pulse_bytes, 1)

    def _best_image(self) -> Image:
        if imager := self._whole_frame_imager:
            # A last frame that is too short to focus is still worth its plain image.
            is_too_short = imager.settings.autofocus and self._open.pulses < LEAST_PULSES_TO_FOCUS
            if not is_too_short:
                return imager.form(self._held_history())
        if self._open.total is None:
            return self._plain_imager.form(self._held_history())
        image = self._add_held(is_last_survey=True)
        if not image.values.any():
            _log.warning("the image is empty: the grid may lie outside the range swath")
        return image

    def _held_history(self, first_run: int = 0) -> PhaseHistory:
        assert self._waveform
        runs = self._open.held[first_run:]
        samples = np.concatenate([samples for samples, _ in runs])
        places = np.concatenate([places for _, places in runs])
        has_receiver = np.isfinite(places[:, RECEIVER])
        receivers_m = np.where(has_receiver, places[:, RECEIVER], places[:, POSITION])
        history = PhaseHistory(
            samples if samples.imag.any() else samples.real,  # Real samples come as complex ones.
            places[:, POSITION],
            self._waveform,
            reference_m=places[:, REFERENCE],
            tuning=places[:, TUNING],
            receivers_m=receivers_m if has_receiver.any() else None,
            velocities_mps=places[:, VELOCITY] if places[:, VELOCITY].any() else None,
            provenance=self._provenance,
        )
        history.times_s = _rising(places[:, TIME])  # set late, since a few would give no velocity
        return history

    def _add_held(self, *, is_last_survey: bool = False) -> Image:
        """Bring the frame's image up to date. The result shares its values with the frame.

        The survey is taken again whenever the pulses have doubled, and at the last chance before
        the frame's start is dropped. If it finds something new, the image starts afresh.
        """
        frame = self._open
        has_doubled = frame.pulses >= 2 * frame.surveyed_pulses
        if frame.holds_the_start and (has_doubled or is_last_survey):
            survey = self._plain_imager.survey(self._held_history(), is_a_start=not is_last_survey)
            if not survey.images_like(frame.survey):
                frame.total, frame.runs_in_total = None, 0
            frame.survey, frame.surveyed_pulses = survey, frame.pulses
        if frame.total is None:
            frame.total = np.zeros(self._grid.shape, np.complex64)
        if frame.runs_in_total < len(frame.held):
            new_pulses = self._held_history(first_run=frame.runs_in_total)
            self._plain_imager.add(new_pulses, frame.total, survey=frame.survey)
        frame.runs_in_total = len(frame.held)
        blank = self._plain_imager.blank(
            self._held_history(first_run=len(frame.held) - 1), survey=frame.survey
        )
        assert blank.collection
        rows = np.array(frame.outline)
        numbers, places = rows[:, 0], rows[:, 1:]
        times_s = _rising(places[:, TIME])
        if times_s is None:
            times_s = NOMINAL_INTERVAL_S * numbers
        times_s, positions_m = outline(times_s, places[:, POSITION])
        return replace(
            blank,
            values=frame.total,
            removed_echo=frame.survey.removed_echo,
            beam=frame.survey.measured_beam,
            collection=replace(
                blank.collection, times_s=times_s, positions_m=positions_m, beam=frame.survey.beam
            ),
        )

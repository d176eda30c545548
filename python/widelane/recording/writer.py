"""Writes recordings so that a failure leaves the old files as they were."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import numpy as np

from widelane.dsp.rows import Rows, Streams, as_rows
from widelane.errors import InputError
from widelane.files import holds_data, replacing
from widelane.recording.captures import CLOCK_OFFSET_KEY, Capture, format_time, unix_seconds
from widelane.settings.recording import RATE_HZ, RECORDED_FREQUENCY_HZ

_PROGRAM = "gr-widelane"
_UNKNOWN_GAP = "An unknown number of samples may be missing before this one."


def sigmf_paths(path: str | os.PathLike[str]) -> tuple[Path, Path]:
    """The metadata and the data of a recording that is named by either, or by their stem."""
    from sigmf import sigmffile

    if not Path(path).name:
        raise InputError("no output file is named")
    names = sigmffile.get_sigmf_filenames(Path(path))
    return names["meta_fn"], names["data_fn"]


def check_can_be_made_again(path: str | os.PathLike[str]) -> None:
    """Refuse to simulate over a recording, unless it is itself one of our simulations."""
    meta, data = sigmf_paths(path)
    if not holds_data(data):
        return
    try:
        fields = json.loads(meta.read_bytes())["global"]
        is_ours = fields["core:recorder"] == _PROGRAM
        is_simulated = is_ours and fields["core:description"].startswith("Simulated ")
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        is_simulated = False
    if not is_simulated:
        raise InputError(
            f"{data} may be a radio's recording: choose another name, or give --overwrite"
        )


def interleaved(rows: Rows) -> np.ndarray:
    """The rows as they lie in a file: [sample, channel], with an `sc16` pair as one int32."""
    return np.stack([row.view(np.int32)[:, 0] if row.ndim == 2 else row for row in rows], axis=1)


class Metadata:
    """What is written beside the samples.

    Args:
        rate_hz: The sample rate.
        frequency_hz: The radio frequency that lies at 0 Hz.
        description: Text for `core:description`.
        recorder: Text for `core:recorder`.

    Attributes:
        clock_offset_s: What the radio's clock shows less the date, once that is known.
    """

    def __init__(
        self, *, rate_hz: float, frequency_hz: float, description: str, recorder: str = _PROGRAM
    ) -> None:
        self.clock_offset_s: int | None = None
        self._rate_hz = RATE_HZ.check(rate_hz)
        self._frequency_hz = RECORDED_FREQUENCY_HZ.check(frequency_hz)
        self._description, self._recorder = description, recorder
        self._layout: tuple[str, int] | None = None  # the datatype and the channels
        self._captures: list[Capture] = []
        self._unknown_gaps: list[int] = []

    def check_layout(self, frames: np.ndarray) -> None:
        """Learn the datatype and the channels from interleaved() samples, and refuse a change."""
        datatype = "ci16_le" if frames.dtype == np.int32 else "cf32_le"
        layout = datatype, frames.shape[1]
        if self._layout not in (None, layout):
            raise InputError("the sample type or the number of channels changed in mid-stream")
        self._layout = layout

    def add_capture(self, sample: int, missing: int, unix_s: Fraction | None = None) -> None:
        """Start a capture at a sample of the file, before which `missing` samples were lost.

        Without `unix_s`, its time follows on from the last capture's.
        """
        last = self._captures[-1] if self._captures else Capture(0)
        if unix_s is None and last.unix_s is not None:
            unix_s = last.unix_s + (sample - last.sample + missing) / Fraction(self._rate_hz)
        if self._captures and sample == last.sample:  # the last capture has no samples
            self._captures.pop()
        self._captures.append(Capture(sample, sample + last.lost + missing, unix_s))

    def add_unknown_gap(self, sample: int) -> None:
        """SigMF cannot count such a gap, so its capture has no time, and an annotation says why."""
        self.add_capture(sample, missing=0)
        self._captures[-1] = replace(self._captures[-1], unix_s=None)
        self._unknown_gaps.append(sample)

    def dumps(self) -> bytes:
        """The content of the .sigmf-meta file."""
        from sigmf import sigmffile

        assert self._layout is not None
        datatype, channels = self._layout
        fields = {
            "core:datatype": datatype,
            "core:sample_rate": self._rate_hz,
            "core:num_channels": channels,
            "core:description": self._description,
            "core:recorder": self._recorder,
        }
        if self.clock_offset_s:
            fields["core:extensions"] = [{"name": "widelane", "version": "1.0.0", "optional": True}]
            fields[CLOCK_OFFSET_KEY] = self.clock_offset_s
        captures = [self._capture_fields(capture) for capture in self._captures]
        annotations = [
            {"core:sample_start": sample, "core:sample_count": 0, "core:comment": _UNKNOWN_GAP}
            for sample in self._unknown_gaps
        ]
        document = {"global": fields, "captures": captures, "annotations": annotations}
        return sigmffile.SigMFFile(metadata=document).dumps().encode() + b"\n"

    def _capture_fields(self, capture: Capture) -> dict[str, object]:
        fields: dict[str, object] = {
            "core:sample_start": capture.sample,
            "core:frequency": self._frequency_hz,
        }
        if capture.global_index or len(self._captures) > 1:
            fields["core:global_index"] = capture.global_index
        if capture.unix_s is not None:
            fields["core:datetime"] = format_time(capture.unix_s)
        return fields


def write_sigmf(
    path: str | os.PathLike[str],
    pieces: Iterable[Streams | int],
    *,
    rate_hz: float,
    frequency_hz: float,
    start: datetime | None = None,
    description: str = "",
) -> int:
    """Write an interleaved SigMF pair, and return the number of samples in each channel.

    Old files of that name are replaced only once the new ones are whole.

    Args:
        path: Either file of the pair, or their name without its ending.
        pieces: The samples in order, each piece as [channel, sample] of complex values or of int16
            pairs. A number among them is that many samples missing, and starts a new capture.
        rate_hz: The sample rate.
        frequency_hz: The radio frequency that lies at 0 Hz.
        start: The time of the first sample.
        description: Text for the metadata.
    """
    metadata = Metadata(rate_hz=rate_hz, frequency_hz=frequency_hz, description=description)
    metadata.add_capture(0, missing=0, unix_s=unix_seconds(start) if start else None)
    samples = missing = 0
    meta_path, data_path = sigmf_paths(path)
    with replacing(meta_path) as meta, replacing(data_path) as data:
        for piece in pieces:
            if isinstance(piece, int):
                missing += piece
                continue
            frames = interleaved(as_rows(piece))
            metadata.check_layout(frames)
            if missing and len(frames):
                metadata.add_capture(samples, missing)
                missing = 0
            data.write(frames.data)
            samples += len(frames)
        if not samples:
            raise InputError("there are no samples to write")
        meta.write(metadata.dumps())
        meta.flush()  # a full disk must show before the data file is replaced
    return samples

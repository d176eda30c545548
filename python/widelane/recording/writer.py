"""Writes recordings so that a failure leaves the old files as they were."""

import json
import os
from collections.abc import Iterable
from datetime import datetime
from fractions import Fraction
from pathlib import Path

import numpy as np

from widelane.dsp.rows import Rows, Streams, as_rows
from widelane.errors import InputError, check_range
from widelane.files import holds_data, replacing
from widelane.recording.captures import CLOCK_OFFSET_KEY, format_time, unix_seconds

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
    """[sample, channel], an `sc16` sample being one int32."""
    return np.stack([row.view(np.int32)[:, 0] if row.ndim == 2 else row for row in rows], axis=1)


class Metadata:
    """What is written beside the samples."""

    def __init__(
        self, rate_hz: float, frequency_hz: float, description: str, recorder: str = _PROGRAM
    ) -> None:
        self._rate_hz = check_range("the sample rate in Hz", rate_hz, 1, 1e11)
        self._frequency_hz = check_range("the frequency in Hz", frequency_hz, -1e12, 1e12)
        self._description, self._recorder = description, recorder
        self._unknown_gaps: list[int] = []
        self._layout: tuple[str, int] | None = None
        self._captures: list[tuple[int, int, Fraction | None]] = []  # sample, global index, time
        self.clock_offset_s: int | None = None

    def check_layout(self, frames: np.ndarray) -> None:
        layout = "ci16_le" if frames.dtype == np.int32 else "cf32_le", frames.shape[1]
        if self._layout not in (None, layout):
            raise InputError("the sample type or the number of channels changed in mid-stream")
        self._layout = layout

    def add_capture(self, sample: int, missing: int, unix_s: Fraction | None = None) -> None:
        """Without `unix_s`, the time follows on from the last capture's."""
        last, last_index, last_s = self._captures[-1] if self._captures else (0, 0, None)
        index = last_index + sample - last + missing
        if unix_s is None and last_s is not None:
            unix_s = last_s + (index - last_index) / Fraction(self._rate_hz)
        if self._captures and sample == last:
            self._captures.pop()
        self._captures.append((sample, index, unix_s))

    def add_unknown_gap(self, sample: int) -> None:
        """SigMF cannot count such a gap, so its capture has no time, and an annotation says why."""
        self.add_capture(sample, 0)
        _, index, _ = self._captures.pop()
        self._captures.append((sample, index, None))
        self._unknown_gaps.append(sample)

    def dumps(self) -> bytes:
        from sigmf import sigmffile

        assert self._layout is not None
        fields = {
            "core:datatype": self._layout[0],
            "core:sample_rate": self._rate_hz,
            "core:num_channels": self._layout[1],
            "core:description": self._description,
            "core:recorder": self._recorder,
        }
        if self.clock_offset_s:
            fields["core:extensions"] = [{"name": "widelane", "version": "1.0.0", "optional": True}]
            fields[CLOCK_OFFSET_KEY] = self.clock_offset_s
        captures = [
            {"core:sample_start": sample, "core:frequency": self._frequency_hz}
            | ({"core:global_index": index} if index or len(self._captures) > 1 else {})
            | ({} if unix_s is None else {"core:datetime": format_time(unix_s)})
            for sample, index, unix_s in self._captures
        ]
        annotations = [
            {"core:sample_start": sample, "core:sample_count": 0, "core:comment": _UNKNOWN_GAP}
            for sample in self._unknown_gaps
        ]
        document = {"global": fields, "captures": captures, "annotations": annotations}
        return sigmffile.SigMFFile(metadata=document).dumps().encode() + b"\n"


def write_sigmf(
    path: str | os.PathLike[str],
    pieces: Iterable[Streams | int],
    *,
    rate_hz: float,
    frequency_hz: float,
    start: datetime | None = None,
    description: str = "",
) -> int:
    """Write pieces of [channel, sample] as an interleaved SigMF pair; return the sample count.

    A number among the pieces is that many samples missing, and starts a new capture.
    """
    metadata = Metadata(rate_hz, frequency_hz, description)
    metadata.add_capture(0, 0, unix_seconds(start) if start else None)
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

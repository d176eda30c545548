"""Writes recordings so that a failure leaves the old files as they were."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import BinaryIO

import numpy as np

from widelane._errors import InputError
from widelane.dsp._rows import Streams, as_rows


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the body succeeds."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if path.exists() and not path.is_file():  # a pipe or a device is written, not replaced
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        file = partial.open("wb")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    try:
        with file:
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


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
    from sigmf import sigmffile

    names = sigmffile.get_sigmf_filenames(Path(path))
    samples = 0
    missing = {0: 0}  # in all, before the sample at which each capture starts
    with replacing(names["meta_fn"]) as meta, replacing(names["data_fn"]) as data:
        rows: list[np.ndarray] = []
        for piece in pieces:
            if isinstance(piece, int):
                if piece:
                    missing[samples] = max(missing.values()) + piece
                continue
            previous, rows = rows, as_rows(piece, len(rows) or None)
            if previous and previous[0].dtype != rows[0].dtype:
                raise InputError("the sample type changed between fc32 and sc16 in mid-stream")
            whole_samples = [row.view(np.int32)[:, 0] if row.ndim == 2 else row for row in rows]
            data.write(np.stack(whole_samples, axis=1).data)
            samples += len(rows[0])
        if not samples:
            raise InputError("there are no samples to write")
        described = sigmffile.SigMFFile(
            global_info={
                "core:datatype": "ci16_le" if rows[0].ndim == 2 else "cf32_le",
                "core:sample_rate": float(rate_hz),
                "core:num_channels": len(rows),
                "core:description": description,
                "core:recorder": "gr-widelane",
            }
        )
        for first, skipped in missing.items():
            capture: dict[str, object] = {"core:frequency": float(frequency_hz)}
            if any(missing.values()):
                capture["core:global_index"] = first + skipped
            if start:
                when = start.astimezone(UTC) + timedelta(seconds=(first + skipped) / rate_hz)
                capture["core:datetime"] = f"{when:%Y-%m-%dT%H:%M:%S.%fZ}"
            if first < samples:
                described.add_capture(first, capture)
        meta.write(described.dumps().encode() + b"\n")
        meta.flush()  # a full disk must show before the data file is replaced
    return samples

"""Opens a near-field scan in any of its formats."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.fft

from widelane.errors import InputError
from widelane.radar.common.files import FileName, with_npz
from widelane.radar.instruments.arrays import axis_names, in_order
from widelane.radar.instruments.opening import instrument_files, read_sweeps
from widelane.radar.mmwave.files import read_scan
from widelane.radar.scanners.order import check_frequency_is_last


def _analytic(beats: np.ndarray) -> np.ndarray:
    """The positive frequencies of real beats."""
    return 2 * scipy.fft.ifft(scipy.fft.rfft(beats), beats.shape[-1])


def _on_grid(sweeps: np.ndarray, points: Sequence[int], axes: str) -> np.ndarray:
    """[sweep, channel, frequency] as [x, y, channel, frequency]. Without `points` it is a line."""
    counts = {"x": points[0], "y": points[-1]} if len(points) else {"x": len(sweeps), "y": 1}
    if len(points) not in (0, 2) or min(counts.values()) < 1:
        raise InputError("give the points along x and y, as in 161,161")
    if counts["x"] * counts["y"] != len(sweeps):
        raise InputError(f"there are {len(sweeps)} sweeps, not {counts['x']} × {counts['y']}")
    names = axis_names(axes or "x,y", ("x", "y"))
    if len(names) != 2:
        raise InputError("the order of these sweeps is x,y or y,x, with the slower axis first")
    lines = sweeps.reshape(counts[names[0]], counts[names[1]], *sweeps.shape[1:])
    return lines if names[0] == "x" else lines.swapaxes(0, 1)


def _named(scan: np.ndarray, axes: str) -> np.ndarray:
    everything = "x", "y", "point", "channel", "frequency"
    names = axis_names(axes, everything)
    wanted = ["point"] if "point" in names else ["x", "y"]
    if "channel" in names:
        wanted.append("channel")
    return in_order(scan, axes, (*wanted, "frequency"))


def open_scan(
    paths: FileName | Sequence[FileName],
    *,
    variable: str = "",
    axes: str = "",
    points: Sequence[int] = (),
    config: FileName | None = None,
    channel: str = "",
) -> tuple[np.ndarray, dict[str, Any]]:
    """Read a scan as [x, y, frequency], and those of an imager's settings that its file gives.

    Several channels make an axis before the last. With `positions_m`, one axis may replace x and y.

    Args:
        paths: An .npy, .npz or .mat file, a DCA1000 capture, or Touchstone files or their folder.
        variable: The array's name, if the file has several.
        axes: The array's order, such as "frequency,y,x". For an instrument's sweeps it is "x,y" if
            y changes faster, which is the default, or "y,x".
        points: For an instrument's sweeps, how many lie along x and y. By default they are a line.
        config: mmWave Studio's .mmwave.json or .xml; by default the one beside the capture.
        channel: Reads only this one: a number from 0, or such as S21.
    """
    names = [Path(each) for each in (paths if isinstance(paths, list | tuple) else [paths])]
    if files := instrument_files(names):
        sweeps = read_sweeps(files, config=Path(config) if config else None, channel=channel)
        if sweeps.frequencies_hz is None:
            raise InputError("a WAV file is for SAR, and not a near-field scan")
        samples = sweeps.samples if np.iscomplexobj(sweeps.samples) else _analytic(sweeps.samples)
        scan = _on_grid(samples, points, axes)
        stored = {"frequencies_hz": sweeps.frequencies_hz, "conjugate": sweeps.rate_hz is not None}
        return scan[:, :, 0] if scan.shape[2] == 1 else scan, stored
    if len(names) != 1 or len(points) or channel:
        raise InputError("several files, points and a channel are only for an instrument's sweeps")
    scan, stored = read_scan(with_npz(names[0]), variable)
    if axes:
        return _named(scan, axes), stored
    if not {"frequencies_hz", "positions_m"} & stored.keys():
        check_frequency_is_last(scan)
    return scan, stored

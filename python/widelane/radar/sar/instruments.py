"""Phase histories from files that hold only sweeps, and leave their places to be told."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from widelane.errors import InputError, check_range
from widelane.radar.common.files import FileName, reading
from widelane.radar.common.frequencies import LIGHT_MPS, even_steps
from widelane.radar.common.provenance import Provenance
from widelane.radar.instruments.arrays import in_order, one_array, variables
from widelane.radar.instruments.opening import band_hz, instrument_files, read_sweeps
from widelane.radar.instruments.sweeps import Sweeps
from widelane.radar.sar.files.track import Track
from widelane.radar.sar.imager import SarImager
from widelane.radar.sar.projection.grid import Grid
from widelane.radar.sar.projection.history import PhaseHistory
from widelane.radar.sar.projection.waveform import Fmcw, SteppedFrequency

_log = logging.getLogger("widelane")

# The scene in which a sweep's direction is tried: so many range cells about the path, less the
# nearest, where the leakage is.
_TRIED_CELLS, _LEAKAGE_CELLS, _TRIED_PIXELS_PER_CELL = 100, 4, 3
_TRIED_PULSES = 1024


def _bare_sweeps(path: Path, variable: str, axes: str, sweep_s: float | None) -> Sweeps:
    with reading(path), variables(path) as (names, load):
        array = one_array(names, load, variable, may_be_real=True)
        samples = in_order(array, axes or "pulse,sample", ("pulse", "sample"))
    rate_hz = None
    if sweep_s is not None:
        rate_hz = (samples.shape[1] - 1) / check_range("the sweep's time", sweep_s, 1e-9, 1e3)
    elif not np.iscomplexobj(samples):
        raise InputError("real samples are an FMCW radar's beat, and need the sweep's time")
    return Sweeps(samples[:, None], rate_hz=rate_hz)


def _on_track(sweeps: Sweeps, track: Track, time_offset_s: float | None) -> PhaseHistory:
    if sweeps.times_s is None:
        times_s = track.times_s
        if len(times_s) != len(sweeps.samples):
            raise InputError(
                f"the {len(sweeps.samples)} sweeps have no times, so the track needs a row for "
                f"each, and has {len(times_s)}"
            )
    else:
        times_s = sweeps.times_s + (track.times_s[0] if time_offset_s is None else time_offset_s)
    is_covered = track.covers(times_s)
    if not is_covered.any():
        raise InputError(f"the track does not cover {times_s[0]:.3f} to {times_s[-1]:.3f} s")
    if not is_covered.all():
        _log.warning("%d sweeps lie outside the track, and are dropped", np.sum(~is_covered))
    times_s = times_s[is_covered]
    return PhaseHistory(
        sweeps.samples[is_covered, 0],
        track.at(times_s),
        _waveform(sweeps),
        times_s=times_s,
        velocities_mps=track.velocity_at(times_s),
        provenance=Provenance(track.origin),
    )


def _on_rail(sweeps: Sweeps, step_m: float) -> PhaseHistory:
    check_range("the size of the step in metres", abs(step_m), 1e-7, 1e4)
    x_m = step_m * (np.arange(len(sweeps.samples)) - (len(sweeps.samples) - 1) / 2)
    return PhaseHistory(sweeps.samples[:, 0], np.c_[x_m, 0 * x_m, 0 * x_m], _waveform(sweeps))


def _waveform(sweeps: Sweeps) -> SteppedFrequency | Fmcw:
    first_hz, step_hz = even_steps(np.asarray(sweeps.frequencies_hz))
    if sweeps.rate_hz is None:
        return SteppedFrequency(first_hz, step_hz)
    return Fmcw(first_hz, step_hz * sweeps.rate_hz, sweeps.rate_hz)


def _sharpness(history: PhaseHistory) -> float:
    assert isinstance(history.waveform, Fmcw)
    cell_m = LIGHT_MPS / (2 * abs(history.waveform.step_hz) * history.length)
    reach_m = cell_m * min(_TRIED_CELLS, history.length / 4)
    path_m, samples = history.positions_m[:_TRIED_PULSES], history.samples[:_TRIED_PULSES]
    middle_m = path_m.mean(axis=0)
    spans = [(at - reach_m, at + reach_m, cell_m / _TRIED_PIXELS_PER_CELL) for at in middle_m[:2]]
    grid = Grid(spans[0], spans[1], height_m=middle_m[2])
    image = np.zeros(grid.shape, np.complex64)
    varying = PhaseHistory(samples - samples.mean(axis=0), path_m, history.waveform)
    SarImager(grid, method="gbp", window="hann", device="cpu").add(varying, image)
    is_clear = (
        np.hypot(grid.x - middle_m[0], grid.y[:, None] - middle_m[1]) > _LEAKAGE_CELLS * cell_m
    )
    return float(np.sum(np.abs(image[is_clear]).astype(float) ** 4))


def open_sweeps(
    paths: FileName | Sequence[FileName],
    *,
    step_m: float | None = None,
    track: Track | None = None,
    time_offset_s: float | None = None,
    frequencies_hz: Sequence[float] = (),
    sweep_s: float | None = None,
    variable: str = "",
    axes: str = "",
    config: FileName | None = None,
    channel: str = "",
) -> PhaseHistory:
    """Read an instrument's own files, or a bare array, into memory as a phase history.

    Args:
        paths: A DCA1000 capture, Touchstone files or their folder, a WAV file, or a .mat, .npy or
            .npz file.
        step_m: For a rail along x, whose middle is the origin: the move between two stops.
        track: Or else, where the antenna was, by time.
        time_offset_s: The track's time at the start of the recording; by default its first.
        frequencies_hz: The first and the last of a sweep, where the file does not give them.
        sweep_s: For an array of FMCW beats, the time between those two.
        variable: The array's name, if the file has several.
        axes: Its order: "pulse,sample", or "sample,pulse".
        config: mmWave Studio's .mmwave.json or .xml; by default the one beside the capture.
        channel: Which to read: a number from 0, or such as S21.
    """
    names = [Path(each) for each in (paths if isinstance(paths, list | tuple) else [paths])]
    if (step_m is None) == (track is None):
        raise InputError("these sweeps need either a rail's step or a track")
    if files := instrument_files(names):
        setup = Path(config) if config else None
        sweeps = read_sweeps(files, config=setup, channel=channel, is_moving=track is not None)
    elif len(names) == 1:
        sweeps = _bare_sweeps(names[0], variable, axes, sweep_s)
    else:
        raise InputError("give one file of sweeps, or Touchstone files, or a capture's parts")
    if len(frequencies_hz):
        sweeps = replace(sweeps, frequencies_hz=band_hz(frequencies_hz, sweeps.samples.shape[2]))
    if sweeps.frequencies_hz is None:
        raise InputError("these sweeps need their first and last frequency")
    readings = [sweeps]
    if sweeps.may_be_reversed:
        readings.append(replace(sweeps, frequencies_hz=sweeps.frequencies_hz[::-1]))
    histories = [
        _on_track(each, track, time_offset_s) if track else _on_rail(each, step_m or 0.0)
        for each in readings
    ]
    if len(histories) == 1:
        return histories[0]
    best = int(np.argmax([_sharpness(history) for history in histories]))
    first_hz = np.asarray(readings[best].frequencies_hz)[0]
    _log.info("by the focus, the sweep starts at %.6g MHz when the sync rises", first_hz / 1e6)
    return histories[best]

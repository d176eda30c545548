"""Radar scenes, plain float64 references for their images, and the imaging commands."""

import io
import json
from contextlib import redirect_stdout

import numpy as np

from support import complex_noise
from widelane.radar import Grid, PhaseHistory, SarImager, SteppedFrequency
from widelane.radar.sar.simulator import straight_path
from widelane_cli.entry import widelane_command

LIGHT_MPS = 299_792_458.0
GOTCHA_SPAN = (-51.2, 51.2, 0.2)


def command_text(*arguments):
    """What a command prints. It runs in this process, which saves loading SciPy each time.

    So it raises its errors, which only a real process turns into an exit status.
    """
    with redirect_stdout(io.StringIO()) as printed:
        assert widelane_command.main(list(map(str, arguments)), standalone_mode=False) == 0
    return printed.getvalue()


def command_json(*arguments):
    return json.loads(command_text(*arguments, "--json"))


def ser_db(values, reference):
    """The signal-to-error ratio."""
    error = np.sum(np.abs(values - reference) ** 2, dtype=float)
    return 10 * np.log10(np.sum(np.abs(reference) ** 2, dtype=float) / max(error, 1e-100))


def form(history, grid=None, device="cpu", **settings):
    return SarImager(grid, device=device, **settings).form(history)


def clutter(positions_m, *, first_hz=9.3e9, step_hz=3e6, samples=100, centre=(0, 0, 0), seed=0):
    """White noise, which fills the band in both directions and so is the hardest to interpolate."""
    return PhaseHistory(
        complex_noise(seed, len(positions_m), samples),
        positions_m,
        SteppedFrequency.centred(first_hz, step_hz),
        reference_m=np.linalg.norm(positions_m - np.array(centre), axis=1),
    )


def side_looking(pulses, range_m=3000.0, step_m=0.4):
    return straight_path((-range_m, -step_m * pulses / 2, range_m / 2), (0, step_m, 0), pulses)


def matched_sum(history, points, gains=1.0):
    """The exact image of stepped frequencies at [point, 3], with `gains` [pulse, point].

    Over even frequencies, a pulse's sum is a polynomial in the phasor of one step.
    """
    ranges_m = np.linalg.norm(points - history.positions_m[:, None], axis=2)
    per_hz = 4j * np.pi / LIGHT_MPS * (ranges_m - history.reference_m[:, None])
    samples = history.read(0, history.pulses).astype(complex)
    steps = np.exp(per_hz * history.waveform.step_hz)
    sums = np.polynomial.polynomial.polyval(steps, samples.T[..., None], tensor=False)
    return np.sum(gains * sums * np.exp(per_hz * history.waveform.first_hz), axis=0)


def some_pixels(grid, count, seed=0):
    """Indices of random pixels and the four corners."""
    rng = np.random.default_rng(seed)
    rows, columns = (rng.integers(0, side, count) for side in grid.shape)
    return np.r_[rows, 0, 0, -1, -1], np.r_[columns, 0, -1, 0, -1]


def peak_near(history, x_m, y_m, reach_m, **settings):
    """The height and place of the peak, on a grid fine enough to find its top."""
    spans = ((c - reach_m, c + reach_m, reach_m / 20) for c in (x_m, y_m))
    image = form(history, Grid(*spans), method="gbp", **settings)
    return np.abs(image.values).max(), np.array([image.peak_m["x"], image.peak_m["y"]])


def brightest(values, x, y, count):
    """[count, (x, y)] of the highest peaks at least 3 m apart, refined by parabolas."""
    left, found = np.abs(values), []
    for _ in range(count):
        row, column = np.unravel_index(left.argmax(), left.shape)
        place = []
        for axis, index, (a, b, c) in (
            (x, column, left[row, column - 1 : column + 2]),
            (y, row, left[row - 1 : row + 2, column]),
        ):
            place.append(axis[index] + (axis[1] - axis[0]) * (c - a) / (2 * (2 * b - a - c)))
        found.append(place)
        left = np.where(np.hypot(x - x[column], (y - y[row])[:, None]) < 3, 0, left)
    return np.array(found)


def scatterer_errors_m(values, x, y, truth):
    expected = [(one["x_m"], one["y_m"]) for one in truth["brightest"][:3]]
    return np.linalg.norm(brightest(values, x, y, 3) - expected, axis=1)


def in_memory(history, samples=None, positions_m=None):
    return PhaseHistory(
        history.read(0, history.pulses) if samples is None else samples,
        history.positions_m if positions_m is None else positions_m,
        history.waveform,
        reference_m=history.reference_m,
        grid=history.grid,
    )


def corrected(history, correction):
    samples = history.read(0, history.pulses) * np.exp(1j * correction.phase_rad)[:, None]
    return in_memory(history, samples, history.positions_m + correction.path_m)


def point_scan(points, frequencies_hz, targets, step_m=1e-3):
    """[x, y, frequency] of targets (x, y, z), seen by an isotropic antenna."""
    x, y = ((np.arange(n) - (n - 1) / 2) * step_m for n in points)
    ranges_m = [np.sqrt((x[:, None] - a) ** 2 + (y - b) ** 2 + z**2) for a, b, z in targets]
    wavenumbers = 4 * np.pi / LIGHT_MPS * np.ravel(frequencies_hz)
    return sum(np.exp(-1j * wavenumbers * each[..., None]) for each in ranges_m).astype("F")


def plate_scan(frequencies_hz, half_m, depth_m, points=101):
    """[x, y, frequency], 1 mm apart, of a square plate with a hole of 11 mm at x = 10 mm."""
    axis, lateral = (np.arange(384) - 192) * 1e-3, np.fft.fftfreq(384, 1e-3) ** 2
    plate = np.outer(np.abs(axis) <= half_m, np.abs(axis) <= half_m).astype(float)
    plate[np.ix_(np.abs(axis - 0.01) <= 0.0051, np.abs(axis) <= 0.0051)] = 0
    spectrum, seen = np.fft.fft2(plate), slice(192 - points // 2, 193 + points // 2)
    layers = []
    for frequency_hz in np.ravel(frequencies_hz):
        along = np.sqrt((2 * frequency_hz / LIGHT_MPS) ** 2 - lateral[:, None] - lateral + 0j)
        layers.append(np.fft.ifft2(spectrum * np.exp(-2j * np.pi * along.conj() * depth_m)))
    return np.stack([layer[seen, seen] for layer in layers], axis=-1).astype("F")


def strip(beam_deg, targets, *, squint_deg=0.0, half_m=60, noise=0.0, steered=False, samples=128):
    """Pulses half an antenna apart along x, 50 m up, of targets (x, y, amplitude) near y = 100 m.

    The beam is a uniform antenna's. If `steered`, it lights every target all the time.
    """
    along = np.arange(-half_m, half_m, 0.886 * LIGHT_MPS / 9.6e9 / np.radians(beam_deg) / 2)
    positions_m, waveform = (
        np.c_[along, 0 * along, 0 * along + 50],
        SteppedFrequency(9.5e9, 1.5e6, 90),
    )
    wavenumbers = 4 * np.pi / LIGHT_MPS * (9.5e9 + 1.5e6 * np.arange(samples))
    pulses = noise * complex_noise(0, len(along), samples)
    for x_m, y_m, amplitude in targets:
        ranges_m = np.linalg.norm(positions_m - (x_m, y_m, 0), axis=1)
        off = (x_m - along) / ranges_m - np.sin(np.radians(squint_deg))
        gains = np.ones(len(along)) if steered else np.sinc(0.886 * off / np.radians(beam_deg)) ** 2
        pulses += amplitude * gains[:, None] * np.exp(-1j * np.outer(ranges_m, wavenumbers))
    return PhaseHistory(pulses, positions_m, waveform)


RAIL = straight_path((-0.3725, 0, 0), (0.005, 0, 0), 150)
RAIL_HZ = np.linspace(23.35e9, 24.65e9, 128)
RAIL_OBJECTS = (-0.24, 0.335, 1.0), (0.0, 0.355, 0.6), (0.25, 0.35, 0.2)


def rail(targets, *, beam_rad=0.3, echo=0.0, true_positions_m=RAIL):
    """A 24 GHz radar on 750 mm of rail, with targets (x, y, amplitude) and a constant `echo`."""
    pulses = np.zeros((len(RAIL), len(RAIL_HZ)), complex) + echo
    for x_m, y_m, amplitude in targets:
        rays = (x_m, y_m, 0) - true_positions_m
        ranges_m = np.linalg.norm(rays, axis=1)
        gains = amplitude * np.exp(-((np.arcsin(rays[:, 0] / ranges_m) / beam_rad) ** 2))
        pulses += gains[:, None] * np.exp(-4j * np.pi * np.outer(ranges_m, RAIL_HZ) / LIGHT_MPS)
    waveform = SteppedFrequency(RAIL_HZ[0], RAIL_HZ[1] - RAIL_HZ[0])
    return PhaseHistory(pulses.astype("F"), RAIL, waveform)


def broad_objects(seed, objects=RAIL_OBJECTS, half_m=0.02, count=6):
    """Each is a cloud of scatterers."""
    rng = np.random.default_rng(seed)
    return [
        (x_m + dx, y_m + dy, amplitude)
        for x_m, y_m, amplitude in objects
        for dx, dy in rng.uniform(-half_m, half_m, (count, 2))
    ]

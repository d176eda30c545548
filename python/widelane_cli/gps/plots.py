"""The pictures of the `gps` commands."""

from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from matplotlib.figure import Figure

from widelane.array import steering_vectors
from widelane.figure import png_figure
from widelane.gnss import (
    SIGNALS,
    Calibration,
    Detection,
    Fix,
    Jammer,
    Observation,
    Position,
    Satellite,
    Simulator,
    Spoofer,
)
from widelane.gnss.signals.signal import L1_HZ
from widelane.gnss.steering.priors import beam_gain_db
from widelane_cli.gps.common import label
from widelane_cli.gps.history import History

_ARRAY_COLOUR = "tab:blue"
_ELEMENT_COLOUR = "tab:orange"
_JAMMER_COLOUR = "tab:red"
_SPOOFER_COLOUR = "tab:purple"
_LEVEL_COLOUR = "tab:green"
_MOST_LEVEL_NAMES = 14  # of satellites, along an axis
_FEW_STATUSES = 5  # Fewer are drawn with dots, since their lines would hardly show.
_LOST_AFTER_S = 2  # A last fix this long before the end is marked as the loss of position.
_LOWEST_GAIN_DB = -35


def _sky_axes(figure: Figure, place: int, title: str) -> Any:
    """Polar axes whose angle is the azimuth, and whose radius is degrees from the zenith."""
    axes: Any = figure.add_subplot(place, projection="polar")
    axes.set_title(title, y=1.07)
    axes.set_theta_zero_location("N")
    axes.set_theta_direction(-1)
    axes.set_xticks(np.radians([0, 90, 180, 270]), ["N", "E", "S", "W"])
    axes.set_yticks([30, 60], ["60°", "30°"], color="grey", fontsize=8)
    axes.set_ylim(0, 90)
    return axes


def _mark_sources(
    axes: Any, satellites: Sequence[Any], jammers: Sequence[Any], spoofers: Sequence[Any]
) -> None:
    """Mark satellites and threats, true or measured, by their azimuth_deg and elevation_deg."""
    circle = {"boxstyle": "circle", "color": _ARRAY_COLOUR}
    for satellite in satellites:
        point = np.radians(satellite.azimuth_deg), 90 - satellite.elevation_deg
        name = satellite.satellite_id.label.zfill(2)
        axes.text(*point, name, ha="center", va="center", color="w", bbox=circle, size=9)
    for sources, name, colour in (
        (jammers, "jammer", _JAMMER_COLOUR),
        (spoofers, "spoofer", _SPOOFER_COLOUR),
    ):
        for source in sources:
            point = np.radians(source.azimuth_deg), 90 - max(source.elevation_deg, 0)
            axes.plot(*point, "X", color=colour, markeredgecolor="w", markersize=13, clip_on=False)
            axes.annotate(name, point, (10, 6), textcoords="offset points", color=colour)


def draw_simulation(file: BinaryIO, simulator: Simulator) -> None:
    """Write a PNG of where the simulated satellites, jammers and spoofers are."""
    with png_figure(file, 6, 6) as figure:
        axes = _sky_axes(figure, 111, "Simulated sky")
        _mark_sources(axes, simulator.satellites, simulator.jammers, simulator.spoofers)


def draw_detections(file: BinaryIO, detections: Sequence[Detection]) -> None:
    """Write a PNG of the C/N0 and Doppler of each satellite that was found."""
    with png_figure(file, 9, 4) as figure:
        axes = figure.add_subplot(title="Satellites found", xlabel="PRN", ylabel="C/N0 (dB-Hz)")
        bars = axes.bar([label(d) for d in detections], [d.cn0_dbhz for d in detections])
        axes.bar_label(bars, [f"{d.doppler_hz:.0f} Hz" for d in detections], fontsize=8)
        axes.set_ylim(bottom=25)
        _fit_names(axes, len(detections))


def draw_reception(
    file: BinaryIO,
    history: History,
    *,
    positions_m: np.ndarray | None = None,
    carrier_hz: float = L1_HZ,
    truth: Position | None = None,
    jammers: Sequence[Jammer] = (),
    spoofers: Sequence[Spoofer] = (),
    one_antenna: History | None = None,
) -> None:
    """Write a PNG of the sky, C/N0 over time, a beam's pattern and the position's error.

    The last C/N0 of each satellite takes the place of what cannot be drawn.

    Args:
        file: Where the picture goes.
        history: The receiver's events.
        positions_m: The elements' positions, which the pattern needs.
        carrier_hz: The band whose beam is drawn.
        truth: The true position. Without it, errors are from the median of the fixes.
        jammers: The true jammers. Without them, those that the receiver located are shown.
        spoofers: The true spoofers, likewise.
        one_antenna: The events of a single antenna, to compare the errors with.
    """
    with png_figure(file, 12, 8.5) as figure:
        status = history.statuses[-1]
        observations = history.fixes[-1].observations if history.fixes else []
        if not observations:
            _draw_last_cn0(figure.add_subplot(211), status.satellites)
            _draw_cn0_over_time(figure.add_subplot(212), history, jammers)
            return

        threats = jammers or _located(status.jammers), spoofers or _located(status.spoofers)
        sky = _sky_axes(figure, 221, "Satellites in the last fix")
        _mark_sources(sky, observations, *threats)
        _draw_cn0_over_time(figure.add_subplot(222), history, jammers)
        if positions_m is None:
            _draw_last_cn0(figure.add_subplot(223), status.satellites)
        else:
            in_band = [
                each for each in observations if SIGNALS[each.signal].carrier_hz == carrier_hz
            ]
            strongest = max(in_band or observations, key=lambda observation: observation.cn0_dbhz)
            weights = _last_weights(history, strongest)
            axes = _sky_axes(figure, 223, f"Beam towards PRN {strongest.satellite_id.label}")
            _draw_pattern(axes, weights, status.calibration, positions_m, carrier_hz)
            still_on = [each for each in jammers if each.stop_s >= status.time_s]
            _mark_sources(axes, [strongest], still_on or _located(status.jammers), threats[1])
        _draw_errors(figure.add_subplot(224), history, one_antenna, truth, jammers)


def _fit_names(axes: Any, count: int) -> None:
    if count > _MOST_LEVEL_NAMES:
        axes.tick_params(axis="x", labelrotation=90, labelsize=7)


def _located(reports: Sequence[Any]) -> list[Any]:
    return [each for each in reports if each.azimuth_deg is not None]


def _last_weights(history: History, seen: Observation) -> np.ndarray:
    """A channel that has proved false is in no later status."""
    satellites = [each for status in history.statuses for each in status.satellites]
    own = [s for s in satellites if (s.satellite_id, s.signal) == (seen.satellite_id, seen.signal)]
    return (own or satellites)[-1].weights


def _finish_time_axes(axes: Any, history: History, jammers: Sequence[Jammer]) -> None:
    """Label the time, and shade when each jammer is on, and when a spoofer is reported."""
    end_s = history.statuses[-1].time_s or 1  # An axis cannot have no length.
    if any(is_spoofed := [bool(status.spoofers) for status in history.statuses]):
        axes.fill_between(
            [status.time_s for status in history.statuses],
            *(0, 1),
            where=is_spoofed,
            transform=axes.get_xaxis_transform(),
            color=_SPOOFER_COLOUR,
            alpha=0.12,
            label="spoofer reported",
        )
    for jammer in jammers:
        label = f"{jammer.js_db:g} dB J/S {jammer.kind} jammer"
        stop_s = min(jammer.stop_s, end_s)
        axes.axvspan(jammer.start_s, stop_s, color=_JAMMER_COLOUR, alpha=0.08, label=label)
    axes.set(xlabel="Time (s)", xlim=(0, end_s * 1.01))
    axes.grid(alpha=0.3)


def _mark_withheld(axes: Any, history: History, colour: str, label: str) -> None:
    """Put a cross along the top for each."""
    if times_s := [each.time_s for each in history.withheld]:
        along_top = {"transform": axes.get_xaxis_transform(), "color": colour, "label": label}
        axes.plot(times_s, [0.97] * len(times_s), "x", **along_top)


def _draw_last_cn0(axes: Any, satellites: Sequence[Satellite]) -> None:
    names = [label(satellite) for satellite in satellites]
    axes.bar(names, [s.cn0_dbhz for s in satellites], color=_ARRAY_COLOUR, label="beam")
    by_element = zip(*(satellite.element_cn0_dbhz for satellite in satellites))
    for element, cn0_dbhz in enumerate(by_element):
        entry = "elements" if element == 0 else None  # The legend names them all once.
        axes.plot(names, cn0_dbhz, "o", color=_ELEMENT_COLOUR, label=entry)
    _fit_names(axes, len(names))
    axes.set(title="C/N0 at the end", xlabel="PRN", ylabel="dB-Hz", ylim=(0, 66))
    axes.legend(ncols=2, loc="upper right")


def _draw_cn0_over_time(axes: Any, history: History, jammers: Sequence[Jammer]) -> None:
    tracks: dict[str, list[tuple[float, Satellite]]] = {}
    for status in history.statuses:
        for satellite in status.satellites:
            tracks.setdefault(label(satellite), []).append((status.time_s, satellite))
    marker = "." if len(history.statuses) < _FEW_STATUSES else None
    for track in tracks.values():
        times_s = [time_s for time_s, _ in track]
        elements = [satellite.element_cn0_dbhz for _, satellite in track]
        beam = [satellite.cn0_dbhz for _, satellite in track]
        axes.plot(times_s, elements, color=_ELEMENT_COLOUR, linewidth=0.6, alpha=0.5, marker=marker)
        axes.plot(times_s, beam, color=_ARRAY_COLOUR, linewidth=1, marker=marker)
    # Two empty lines give the legend one entry for each colour.
    axes.plot([], color=_ARRAY_COLOUR, label="each beam")
    axes.plot([], color=_ELEMENT_COLOUR, label="each element")
    _mark_withheld(axes, history, _ARRAY_COLOUR, "withheld fixes")
    _finish_time_axes(axes, history, jammers)
    axes.set(title="C/N0 of every satellite", ylabel="dB-Hz", ylim=(0, 60))
    axes.legend(loc="lower left")


def _draw_pattern(
    axes: Any,
    weights: np.ndarray,
    calibration: Calibration | None,
    positions_m: np.ndarray,
    carrier_hz: float,
) -> None:
    # The grid has a point every 1.5 degrees.
    azimuth_deg, elevation_deg = np.meshgrid(np.linspace(0, 360, 241), np.linspace(0, 90, 61))
    response = steering_vectors(positions_m, azimuth_deg, elevation_deg, carrier_hz=carrier_hz)
    gain_db = beam_gain_db(weights, response, calibration)
    axes.grid(False)
    mesh = axes.pcolormesh(
        np.radians(azimuth_deg),
        90 - elevation_deg,
        gain_db,
        vmin=_LOWEST_GAIN_DB,
        shading="gouraud",
    )
    axes.figure.colorbar(mesh, ax=axes, label="Gain over one element (dB)", shrink=0.8)


def _draw_errors(
    axes: Any,
    history: History,
    one_antenna: History | None,
    truth: Position | None,
    jammers: Sequence[Jammer],
) -> None:
    if truth:
        reference, title = truth, "Position error"
    else:
        median_m = np.median([fix.position.ecef_m() for fix in history.fixes], axis=0)
        reference, title = Position.from_ecef(median_m), "Distance from the median position"
    end_s = history.statuses[-1].time_s

    def draw(fixes: Sequence[Fix], colour: str, label: str) -> None:
        times_s = [fix.time_s for fix in fixes]
        errors_m = [np.linalg.norm(reference.offset_enu_m(fix.position)) for fix in fixes]
        axes.plot(times_s, errors_m, ".-", color=colour, label=label)
        if times_s[-1] < end_s - _LOST_AFTER_S:
            axes.annotate(
                "position lost",
                xy=(times_s[-1], errors_m[-1]),
                xytext=(20, 70),
                textcoords="offset points",
                color=colour,
                arrowprops={"arrowstyle": "->", "color": colour},
            )

    if one_antenna and one_antenna.fixes:
        draw(one_antenna.fixes, _ELEMENT_COLOUR, "one antenna")
        _mark_withheld(axes, one_antenna, _ELEMENT_COLOUR, "withheld on one antenna")
    draw(history.fixes, _ARRAY_COLOUR, "array")
    _mark_withheld(axes, history, _ARRAY_COLOUR, "withheld")
    levels_m = np.array([fix.protection_m or (np.nan, np.nan) for fix in history.fixes])
    for level_m, name, style in zip(levels_m.T, ("horizontal", "vertical"), ("-", "--")):
        times_s = [fix.time_s for fix in history.fixes]
        axes.plot(times_s, level_m, style, color=_LEVEL_COLOUR, label=f"{name} protection level")
    _finish_time_axes(axes, history, jammers)
    axes.set_yscale("symlog", linthresh=2, linscale=1.5)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(title=title, ylabel="3-D (m)", ylim=(0, 2 * axes.get_ylim()[1]))
    axes.legend(loc="lower left", fontsize=8)

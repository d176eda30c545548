"""The pictures of the `gps` commands."""

from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from matplotlib.figure import Figure

from widelane.array import steering_vectors
from widelane.figure import png_figure
from widelane.gnss import (
    L1CA,
    Calibration,
    Detection,
    Jammer,
    Position,
    Satellite,
    Signal,
    Simulator,
)
from widelane.gnss.steering.priors import beam_gain_db
from widelane_cli.gps.history import History

_ARRAY, _ELEMENT, _JAMMER = "tab:blue", "tab:orange", "tab:red"


def _sky_axes(figure: Figure, place: int, title: str) -> Any:
    axes: Any = figure.add_subplot(place, projection="polar")
    axes.set_title(title, y=1.07)
    axes.set_theta_zero_location("N")
    axes.set_theta_direction(-1)
    axes.set_xticks(np.radians([0, 90, 180, 270]), ["N", "E", "S", "W"])
    axes.set_yticks([30, 60], ["60°", "30°"], color="grey", fontsize=8)
    axes.set_ylim(0, 90)
    return axes


def _mark(axes: Any, satellites: Sequence[Any], jammers: Sequence[Any]) -> None:
    """Both have azimuth_deg and elevation_deg."""
    for satellite in satellites:
        spot = np.radians(satellite.azimuth_deg), 90 - satellite.elevation_deg
        box = {"boxstyle": "circle", "color": _ARRAY}
        axes.text(
            *spot, f"{satellite.prn:02d}", ha="center", va="center", color="w", bbox=box, size=9
        )
    for jammer in jammers:
        spot = np.radians(jammer.azimuth_deg), 90 - max(jammer.elevation_deg, 0)
        axes.plot(*spot, "X", color=_JAMMER, markeredgecolor="w", markersize=13, clip_on=False)
        axes.annotate("jammer", spot, (10, 6), textcoords="offset points", color=_JAMMER)


def draw_simulation(file: BinaryIO, simulator: Simulator) -> None:
    with png_figure(file, 6, 6) as figure:
        _mark(_sky_axes(figure, 111, "Simulated sky"), simulator.satellites, simulator.jammers)


def draw_detections(file: BinaryIO, detections: Sequence[Detection]) -> None:
    with png_figure(file, 9, 4) as figure:
        axes = figure.add_subplot(title="Satellites found", xlabel="PRN", ylabel="C/N0 (dB-Hz)")
        bars = axes.bar([str(d.prn) for d in detections], [d.cn0_dbhz for d in detections])
        axes.bar_label(bars, [f"{d.doppler_hz:.0f} Hz" for d in detections], fontsize=8)
        axes.set_ylim(bottom=25)


def draw_reception(
    file: BinaryIO,
    history: History,
    *,
    positions_m: np.ndarray | None = None,
    signal: Signal = L1CA,
    truth: Position | None = None,
    jammers: Sequence[Jammer] = (),
    one_antenna: History | None = None,
) -> None:
    """Sky, C/N0 over time, beam pattern and position error; the last C/N0 where data is lacking."""
    with png_figure(file, 12, 8.5) as figure:
        last = history.statuses[-1].satellites
        seen = history.fixes[-1].observations if history.fixes else []
        if not seen:
            _draw_bars(figure.add_subplot(211), last)
            _draw_cn0(figure.add_subplot(212), history, jammers)
            return
        reported = [j for j in history.statuses[-1].jammers if j.azimuth_deg is not None]
        located: Sequence[Any] = list(jammers) or reported
        _mark(_sky_axes(figure, 221, "Satellites in the last fix"), seen, located)
        _draw_cn0(figure.add_subplot(222), history, jammers)
        if positions_m is None:
            _draw_bars(figure.add_subplot(223), last)
        else:
            target = max(seen, key=lambda observation: observation.cn0_dbhz)
            axes = _sky_axes(figure, 223, f"Beam towards PRN {target.prn}")
            weights = next(s.weights for s in last if s.prn == target.prn)
            _draw_pattern(axes, weights, history.statuses[-1].calibration, positions_m, signal)
            _mark(axes, [target], located)
        _draw_errors(figure.add_subplot(224), history, one_antenna, truth, jammers)


def _time_axes(axes: Any, end_s: float, jammers: Sequence[Jammer]) -> None:
    for jammer in jammers:
        label = f"{jammer.js_db:g} dB J/S {jammer.kind} jammer"
        axes.axvspan(
            jammer.start_s, min(jammer.stop_s, end_s), color=_JAMMER, alpha=0.08, label=label
        )
    axes.set(xlabel="Time (s)", xlim=(0, end_s * 1.01))
    axes.grid(alpha=0.3)


def _draw_bars(axes: Any, satellites: Sequence[Satellite]) -> None:
    names = [str(s.prn) for s in satellites]
    axes.bar(names, [s.cn0_dbhz for s in satellites], color=_ARRAY, label="beam")
    for index, column in enumerate(zip(*(s.element_cn0_dbhz for s in satellites))):
        axes.plot(names, column, "o", color=_ELEMENT, label=None if index else "elements")
    axes.set(title="C/N0 at the end", xlabel="PRN", ylabel="dB-Hz", ylim=(0, 66))
    axes.legend(ncols=2, loc="upper right")


def _draw_cn0(axes: Any, history: History, jammers: Sequence[Jammer]) -> None:
    series: dict[int, list[list[float]]] = {}
    for status in history.statuses:
        for s in status.satellites:
            row = [s.cn0_dbhz, *s.element_cn0_dbhz]
            series.setdefault(s.prn, []).append([status.time_s, *row])
    marker = "." if len(history.statuses) < 5 else None
    for rows in map(np.array, series.values()):
        axes.plot(rows[:, 0], rows[:, 2:], color=_ELEMENT, linewidth=0.6, alpha=0.5, marker=marker)
        axes.plot(rows[:, 0], rows[:, 1], color=_ARRAY, linewidth=1, marker=marker)
    axes.plot([], color=_ARRAY, label="each beam")
    axes.plot([], color=_ELEMENT, label="each element")
    _time_axes(axes, history.statuses[-1].time_s or 1, jammers)
    axes.set(title="C/N0 of every satellite", ylabel="dB-Hz", ylim=(0, 60))
    axes.legend(loc="lower left")


def _draw_pattern(
    axes: Any,
    weights: np.ndarray,
    calibration: Calibration | None,
    positions_m: np.ndarray,
    signal: Signal,
) -> None:
    azimuth, elevation = np.meshgrid(np.linspace(0, 360, 241), np.linspace(0, 90, 61))
    response = steering_vectors(positions_m, azimuth, elevation, carrier_hz=signal.carrier_hz)
    gain_db = beam_gain_db(weights, response, calibration)
    axes.grid(False)
    mesh = axes.pcolormesh(
        np.radians(azimuth), 90 - elevation, gain_db, vmin=-35, shading="gouraud"
    )
    axes.figure.colorbar(mesh, ax=axes, label="Gain over one element (dB)", shrink=0.8)


def _draw_errors(
    axes: Any,
    history: History,
    one_antenna: History | None,
    truth: Position | None,
    jammers: Sequence[Jammer],
) -> None:
    centre = truth or Position.from_ecef(np.median([f.position.ecef_m() for f in history.fixes], 0))
    end_s = history.statuses[-1].time_s
    for each, colour, label in ((one_antenna, _ELEMENT, "one antenna"), (history, _ARRAY, "array")):
        if each and each.fixes:
            errors_m = [np.linalg.norm(centre.offset_enu_m(fix.position)) for fix in each.fixes]
            times_s = [fix.time_s for fix in each.fixes]
            axes.plot(times_s, errors_m, ".-", color=colour, label=label)
            if times_s[-1] < end_s - 2:
                axes.annotate(
                    "position lost",
                    (times_s[-1], errors_m[-1]),
                    (20, 70),
                    textcoords="offset points",
                    color=colour,
                    arrowprops={"arrowstyle": "->", "color": colour},
                )
    _time_axes(axes, end_s, jammers)
    axes.set(
        title="Position error" if truth else "Distance from the median position", ylabel="3-D (m)"
    )
    axes.set_ylim(bottom=0)
    axes.legend(loc="lower left")

"""The options of the `mmwave` commands."""

from pathlib import Path
from typing import Any

import click

from widelane_cli.common.options import (
    FILE,
    NUMBER,
    NUMBERS,
    WINDOW,
    Parsed,
    choice,
    common_options,
    frequency,
    range_db_option,
    span,
)


def _band(text: str) -> list[float]:
    if text.count(":") > 1:
        raise ValueError("give the first and last frequency, such as 75G:110G, or the only one")
    return [frequency(part) for part in text.split(":")]


@click.group()
def mmwave() -> None:
    """Near-field imaging from a planar scan."""


@mmwave.command()
@click.argument("input", type=FILE)
@click.option("-o", "--output", type=FILE, metavar="OUT.npz", required=True, help="The volume.")
@click.option(
    "--step", "step_m", type=NUMBERS, metavar="DX[,DY]", help="Between points, in metres."
)
@click.option("--frequencies", type=Parsed("F0[:F1]", _band), help="The first and the last.")
@click.option(
    "--distance", "distance_m", type=NUMBER, help="To the middle of the scene, in metres."
)
@click.option("--depths", "depths_m", type=Parsed("Z0:Z1:DZ", span), help="Metres; Z1 excluded.")
@click.option("--variable", default="", help="The array's name, if the file has several.")
@click.option("--conjugate", is_flag=True, help="The samples follow exp(+j2kR), as FMCW's do.")
@click.option("--delay-ns", type=NUMBER, default=0.0, help="The instrument's, there and back.")
@click.option(
    "--background",
    metavar="FILE|auto|mean|none",
    default="auto",
    help="To subtract (auto: the instrument's own echo).",
)
@click.option("--calibration", type=FILE, help="The instrument's response at each frequency.")
@click.option(
    "--serpentine",
    type=choice("auto", "none", "x", "y"),
    default="auto",
    help="The axis along which every other line runs backwards (auto).",
)
@click.option("--window", type=WINDOW, default="none", help="Across the band (none).")
@click.option("--aperture-window", type=WINDOW, default="none", help="Across x and y (none).")
@click.option("--padding", type=NUMBER, default=0.0, help="Times the aperture (as needed).")
@range_db_option(30)
@common_options
def form(**options: Any) -> int:
    """Form a volume from a complex [x, y, frequency] array in an .npy, .npz or .mat file."""
    from widelane_cli.mmwave.run import form

    return form(options)


@mmwave.command()
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--target", type=NUMBERS, metavar="X,Y,Z[,A]", multiple=True, help="Metres (0,0,0.3)."
)
@click.option("--beamwidth", type=NUMBER, default=30.0, help="Degrees (30); 0 is isotropic.")
@click.option("--noise", type=NUMBER, default=0.0, help="RMS, where a target's echo is 1 (0).")
@click.option("--seed", type=int, default=0, help="For the noise.")
@common_options
def simulate(**options: Any) -> int:
    """Write a scan of 161 × 161 points 1.5 mm apart, at 201 frequencies from 75 to 110 GHz."""
    from widelane_cli.mmwave.run import simulate

    return simulate(options)

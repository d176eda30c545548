"""The options of the `mmwave` commands."""

from typing import Any

import click

from widelane.settings import mmwave as declared
from widelane_cli.common.imaging_options import (
    automatic_option,
    instrument_options,
    noise_options,
    window_options,
)
from widelane_cli.common.options import (
    FILE,
    NUMBERS,
    Parsed,
    common_options,
    frequency,
    setting_option,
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
@setting_option("--distance", declared.DISTANCE)
@click.option("--depths", "depths_m", type=Parsed("Z0:Z1:DZ", span), help="Metres; Z1 excluded.")
@click.option("--variable", default="", help="The array's name, if the file has several.")
@click.option("--conjugate", is_flag=True, help="The samples follow exp(+j2kR), as FMCW's do.")
@instrument_options
@click.option("--calibration", type=FILE, help="The instrument's response at each frequency.")
@setting_option("--serpentine", declared.SERPENTINE)
@window_options
@automatic_option("--padding", declared.PADDING)
@setting_option("--range-db", declared.VOLUME_RANGE_DB)
@common_options
def form(**options: Any) -> int:
    """Form a volume from a complex [x, y, frequency] array in an .npy, .npz or .mat file."""
    from widelane_cli.mmwave.form import run

    return run(options)


@mmwave.command()
@click.argument("out", type=FILE)
@click.option(
    "--target",
    type=NUMBERS,
    metavar="X,Y,Z[,A]",
    multiple=True,
    help=f"Metres (0,0,{declared.SIMULATED_DISTANCE.default}).",
)
@setting_option("--beamwidth", declared.ANTENNA_BEAMWIDTH)
@noise_options
@common_options
def simulate(**options: Any) -> int:
    """Write a scan of 161 × 161 points 1.5 mm apart, at 201 frequencies from 75 to 110 GHz."""
    from widelane_cli.mmwave.simulate import run

    return run(options)

"""The options of the `mmwave` commands."""

from typing import Any

import click

from widelane.settings import mmwave as declared
from widelane_cli.common.imaging_options import (
    automatic_option,
    counts,
    input_options,
    instrument_options,
    medium_options,
    noise_options,
    output_options,
    window_options,
)
from widelane_cli.common.options import (
    FILE,
    NUMBERS,
    Parsed,
    common_options,
    setting_option,
    span,
)


@click.group()
def mmwave() -> None:
    """Near-field imaging from a planar scan."""


@mmwave.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@output_options
@input_options
@click.option("--points", type=Parsed("NX,NY", counts), help="Of an instrument's sweeps.")
@click.option(
    "--step", "step_m", type=NUMBERS, metavar="DX[,DY]", help="Between points, in metres."
)
@setting_option("--distance", declared.DISTANCE)
@click.option("--depths", "depths_m", type=Parsed("Z0:Z1:DZ", span), help="Metres; Z1 excluded.")
@click.option(
    "--tx", type=NUMBERS, metavar="X,Y[,Z]", multiple=True, help="A transmitter's offset."
)
@click.option("--rx", type=NUMBERS, metavar="X,Y[,Z]", multiple=True, help="A receiver's offset.")
@click.option(
    "--conjugate/--no-conjugate",
    default=None,
    help="The samples follow exp(+j2kR), as FMCW's do. By default the file or the focus tells.",
)
@medium_options
@setting_option("--pattern", declared.PATTERN)
@instrument_options
@click.option("--calibration", type=FILE, help="The instrument's response by frequency or channel.")
@setting_option("--serpentine", declared.SERPENTINE)
@window_options
@automatic_option("--padding", declared.PADDING)
@setting_option("--range-db", declared.VOLUME_RANGE_DB)
@common_options
def form(**options: Any) -> int:
    """Form a volume from an .npy, .npz or .mat file, a DCA1000 capture or Touchstone files."""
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

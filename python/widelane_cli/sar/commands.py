"""The options of the `sar` commands."""

import re
from pathlib import Path
from typing import Any

import click

from widelane_cli.common.options import (
    FILE,
    NUMBER,
    WINDOW,
    Parsed,
    choice,
    common_options,
    number,
    range_db_option,
    span,
)

_BYTES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}


def _grid(text: str) -> tuple[tuple[float, ...], ...]:
    if text.count(",") != 1:
        raise ValueError("give X0:X1:DX,Y0:Y1:DY in metres, such as -50:50:0.2,-50:50:0.2")
    return tuple(span(part) for part in text.split(","))


def _size(text: str) -> float:
    match = re.fullmatch(r"([\d.e+]+)\s*([kmgt]?)(i?)b?", text.strip().lower())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 500M, 4G or 4GiB")
    unit = 1024 ** list(_BYTES).index(match[2]) if match[3] else _BYTES[match[2]]
    return number(match[1]) * unit


@click.group()
def sar() -> None:
    """Synthetic-aperture radar."""


@sar.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option("-o", "--output", type=FILE, metavar="OUT.npz", required=True, help="The image.")
@click.option("--grid", type=Parsed("X0:X1:DX,Y0:Y1:DY", _grid), help="Metres; X1, Y1 excluded.")
@click.option("--height", type=NUMBER, help="The z of level ground in metres (0).")
@click.option("--heights", type=FILE, help="A height map, as .npy or .npz.")
@click.option("--method", type=choice("ffbp", "gbp"), default="ffbp", help="Fast or global (ffbp).")
@click.option(
    "--merge-base", type=int, default=4, help="Subapertures that FFBP merges at once (4)."
)
@click.option(
    "--interpolation",
    type=choice("sinc", "cubic", "linear", "nearest"),
    default="sinc",
    help="FFBP's (sinc); the last two are coarse.",
)
@click.option("--autofocus", is_flag=True, help="Find and correct errors of path and phase.")
@click.option("--window", type=WINDOW, default="none", help="Across the band (none).")
@click.option("--aperture-window", type=WINDOW, default="none", help="Across the pulses (none).")
@click.option(
    "--beamwidth",
    "beamwidth_deg",
    type=NUMBER,
    default=0.0,
    help="A stripmap's, in degrees (found); 180 takes all pulses.",
)
@click.option(
    "--squint", "squint_deg", type=NUMBER, default=0.0, help="Degrees ahead of broadside."
)
@click.option(
    "--background",
    metavar="FILE|auto|mean|none",
    default="auto",
    help="To subtract (auto: the instrument's own echo).",
)
@click.option("--delay-ns", type=NUMBER, default=0.0, help="The instrument's, there and back.")
@click.option("--conjugate", is_flag=True, help="The radar has the opposite sign of phase.")
@click.option("--channel", default="", help="Of a CPHD file (its reference channel).")
@click.option(
    "--memory", "memory_bytes", type=Parsed("SIZE", _size), default="4G", help="The cap (4G)."
)
@click.option("--tile", "tile_pixels", type=int, default=0, help="Pixels a side (1024; GPU 4096).")
@click.option(
    "--scheduler", metavar="ADDRESS", default="", help="Form the tiles on a Dask cluster."
)
@range_db_option(50)
@common_options
def form(**options: Any) -> int:
    """Form an image from an .npz or CPHD file, or from Gotcha .mat files."""
    from widelane_cli.sar.form import run

    return run(options)


@sar.command()
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--path-error", type=NUMBER, default=0.0, help="Metres off the recorded path, at most."
)
@click.option("--noise", type=NUMBER, default=0.0, help="RMS, where a target's echo is 1 (0).")
@click.option("--seed", type=int, default=0, help="For the path error and the noise.")
@common_options
def simulate(**options: Any) -> int:
    """Write six point targets, as 1024 pulses of 1001 range bins, to an .npz file."""
    from widelane_cli.sar.simulate import run

    return run(options)

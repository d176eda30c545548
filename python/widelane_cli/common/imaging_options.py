"""The options that `sar` and `mmwave` share."""

from collections.abc import Callable
from typing import Any

import click

from widelane.settings.kinds import Count, Number
from widelane.settings.radar import (
    APERTURE_WINDOW,
    BACKGROUND,
    DELAY,
    NOISE,
    PERMITTIVITY,
    SEED,
    WINDOW,
)
from widelane_cli.common.options import (
    FILE,
    NUMBER,
    Parsed,
    frequency,
    grouped,
    number,
    numbers,
    setting_option,
)


def _band(text: str) -> list[float]:
    if text.count(":") > 1:
        raise ValueError("give the first and last frequency, such as 75G:110G, or the only one")
    return [frequency(part) for part in text.split(":")]


def counts(text: str) -> list[int]:
    values = numbers(text)
    if len(values) > 2 or not all(value >= 1 and value % 1 == 0 for value in values):
        raise ValueError("give whole numbers for x and y, such as 4,2")
    return [int(value) for value in values]


def _delay_s(nanoseconds: str) -> float:
    return DELAY.check(number(nanoseconds) * 1e-9)


def automatic_option(flag: str, setting: Count | Number) -> Callable[[Any], Any]:
    """The option for a setting whose default lies outside its range, and means "automatic"."""

    def read(text: str) -> float:
        value = number(text)
        return setting.default if value == setting.default else setting.check(value)

    return setting_option(flag, setting, type=Parsed("N", read))


window_options = grouped(
    setting_option("--window", WINDOW),
    setting_option("--aperture-window", APERTURE_WINDOW),
)
instrument_options = grouped(
    setting_option(
        "--background", BACKGROUND, type=str, metavar="|".join(("FILE", *BACKGROUND.choices))
    ),
    setting_option("--delay-ns", DELAY, type=Parsed("NS", _delay_s)),
)
noise_options = grouped(setting_option("--noise", NOISE), setting_option("--seed", SEED))
input_options = grouped(
    click.option("--frequencies", type=Parsed("F0[:F1]", _band), help="The first and the last."),
    click.option("--variable", default="", help="The array's name, if the file has several."),
    click.option("--axes", default="", metavar="A,B...", help="Their order, slowest first."),
    click.option("--config", type=FILE, help="mmWave Studio's, for a DCA1000 capture."),
    click.option("--channel", default="", help="Which to read, such as 0, S21 or HH."),
)
medium_options = grouped(
    setting_option("--permittivity", PERMITTIVITY),
    click.option("--surface", "surface_m", type=NUMBER, help="The z at which that medium begins."),
)
output_options = grouped(
    click.option(
        "-o",
        "--output",
        type=FILE,
        metavar="OUT",
        required=True,
        help="The image: .npz, .tif, .vti or .nitf.",
    ),
    click.option(
        "--looks",
        type=Parsed("N[,M]", counts),
        default="1",
        help="Pixels along x and y to average.",
    ),
)

"""Option types, and the groups of options that several commands take."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from widelane.address import as_address
from widelane.settings.common import DEVICE, THREADS
from widelane.settings.kinds import Choice, Choices, Count, Number, Setting
from widelane.settings.recording import FILE_CHANNELS, IF_HZ, RATE_HZ, SKIP_BYTES
from widelane.utc import parse_utc

if TYPE_CHECKING:
    from widelane.recording import Recording

_POWERS_OF_TEN = {"": 0, "k": 3, "m": 6, "g": 9}
FILE = click.Path(dir_okay=False, path_type=Path)
STREAM = click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path)


class Parsed(click.ParamType):
    """An option's type, made from a function that reads its text.

    Args:
        name: What the help shows in place of the value.
        parse: Returns the value, or raises ValueError with a sentence for the user.
    """

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


def number(text: str) -> float:
    """A finite number. It may have a typeset minus sign, as when it is copied from a page."""
    try:
        value = float(text.replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{text.strip()!r} is not a number")
    return value


def _whole(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"{text.strip()!r} is not a whole number") from None


def numbers(text: str) -> list[float]:
    """Numbers with commas between them."""
    return [number(part) for part in text.split(",")]


def span(text: str) -> tuple[float, ...]:
    """The three numbers of START:STOP:STEP."""
    if text.count(":") != 2:
        raise ValueError(f"{text.strip()!r} is not START:STOP:STEP")
    return tuple(number(part) for part in text.split(":"))


def frequency(text: str) -> float:
    """Hertz, from text such as 20e6, 20M, 20 MHz or 20 Msps."""
    match = re.fullmatch(r"(.*?)\s*([kmg]?)(?:hz|sps|s/s)?", text.strip().lower())
    try:
        if not match:
            return number(text)
        digits, prefix = match.groups()
        # The scaling is done in decimal, since in binary 2.046 times a million is not 2046000.
        hertz = Decimal(repr(number(digits))).scaleb(_POWERS_OF_TEN[prefix])
        return number(str(hertz))
    except ValueError:
        raise ValueError(f"{text!r} is not a frequency such as 20e6, 20M or 20000000") from None


def _position(text: str) -> Any:
    from widelane.gnss import Position

    if len(values := numbers(text)) != 3:
        raise ValueError("give latitude, longitude and height, such as -33.9,151.2,40")
    return Position(*values).checked()


NUMBER = Parsed("NUMBER", number)
NUMBERS = Parsed("X[,X...]", numbers)
FREQUENCY = Parsed("HZ", frequency)
POSITION = Parsed("LAT,LON,H", _position)
# A stream, or an address to listen on.
DESTINATION = Parsed("FILE|tcp://:PORT", lambda text: as_address(text) or STREAM(text))
TIME = Parsed("ISO", parse_utc)


def choice(*names: str) -> click.Choice:
    """The type of an option that takes one of these names, in either case."""
    return click.Choice(names, case_sensitive=False)


def setting_option(flag: str, setting: Setting, **overrides: Any) -> Callable[[Any], Any]:
    """The option `flag`, with the type, default and help of a declared setting.

    The command receives its value under the setting's name. `overrides` go to click.option.
    """
    attributes: dict[str, Any] = {"help": setting.description}
    if isinstance(setting, Choice):
        attributes["type"] = choice(*setting.choices)
    elif isinstance(setting, Choices):
        attributes["type"] = Parsed("LIST", setting.check)
    elif isinstance(setting, Count):
        attributes["type"] = Parsed("N", lambda text: setting.check(_whole(text)))
    elif isinstance(setting, Number):
        read = frequency if setting.unit == "Hz" else number
        metavar = setting.unit.upper() or "NUMBER"
        attributes["type"] = Parsed(metavar, lambda text: setting.check(read(text)))
    if setting.default is not None:
        attributes |= {"default": setting.default, "show_default": True}
    return click.option(flag, setting.name, **(attributes | overrides))


def grouped(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Join several options into one decorator. The help lists them in this order."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace even what may not be possible to make again."
)
device_option = setting_option("--device", DEVICE)
common_options = grouped(
    json_option,
    click.option("--jsonl", is_flag=True, help="Stream events as JSON, one a line."),
    device_option,
    setting_option("--threads", THREADS),
    click.option("--plot", type=FILE, metavar="FILE.png", help="Draw the result."),
)
sample_options = grouped(
    click.argument("inputs", metavar="INPUT...", nargs=-1, required=True),
    click.option("--format", "sample_format", metavar="NAME", help="Such as cf32_le, sc16 or ri8."),
    setting_option("--rate", RATE_HZ),
    setting_option("--channels", FILE_CHANNELS),
    setting_option("--if", IF_HZ),
    click.option("--conjugate", is_flag=True, help="Invert the spectrum."),
    setting_option("--skip-bytes", SKIP_BYTES),
)


def open_input(options: dict[str, Any], *, carrier_hz: float | None) -> "Recording":
    """The recording that sample_options describe."""
    from widelane.recording import open_recording

    names = ("sample_format", "rate_hz", "channels", "if_hz", "conjugate", "skip_bytes")
    settings = {name: options[name] for name in names}
    return open_recording(options["inputs"], carrier_hz=carrier_hz, **settings)

"""The options that `sar` and `mmwave` share."""

from collections.abc import Callable
from typing import Any

from widelane.settings.kinds import Count, Number
from widelane.settings.radar import APERTURE_WINDOW, BACKGROUND, DELAY, NOISE, SEED, WINDOW
from widelane_cli.common.options import Parsed, grouped, number, setting_option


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
